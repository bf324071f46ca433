"""A run's results as a few lines for the terminal."""

from typing import Any


def score_table(run: dict[str, Any]) -> str:
    heads = f"{'base F1':>9}{'final F1':>10}{'in gold':>9}{'base found':>12}{'final found':>13}"
    lines = [f"{'':12}{heads}{'looked up':>11}"]
    for split, m in run["metrics"].items():
        lines.append(f"{split:12}{_cells(m['base'], m['final'])}{m['lookup_rate']:11.0%}")
        if "relations" in m["final"]:
            cells = _cells(m["base"]["relations"], m["final"]["relations"])
            lines.append(f"{'  relations':12}{cells}")
    return "\n".join([*lines, verdict(run)])


def verdict(run: dict[str, Any]) -> str:
    tuned = run["tuning"]
    choice = f"Chosen on dev: look-up threshold {tuned['threshold']}, blend {tuned['blend']}."
    if run["params"]["profile"] == "fast":
        choice = _fast_choice(tuned)
    elif not run["params"]["folds"]:
        choice = "With no folds, the model is the base alone."
    elif not tuned["lookup_rate"]:
        budget = " within the budget" if run["params"]["tune"]["max_lookup_rate"] < 1 else ""
        choice = f"The second look did not help on dev{budget}, so the model is the base alone."
    if tuned["min_score"]:
        choice += (
            f" Entities that score under {tuned['min_score']:.3f} are dropped, which on dev gives "
            f"precision {100 * tuned['precision']:.1f} and recall {100 * tuned['recall']:.1f}."
        )
    if check := run["int8"]:
        change = f"dev F1 {100 * check['int8_f1']:.1f}, against {100 * check['fp32_f1']:.1f}"
        choice += (
            f" A CPU predicts in int8 ({change} in fp32)."
            if check["kept"]
            else f" A CPU predicts in fp32: int8 did not keep F1, budget and precision ({change})."
            " For its speed all the same, set package.precision to int8."
        )
    else:
        choice += " A CPU predicts in fp32."
    return choice


def _fast_choice(tuned: dict[str, float]) -> str:
    reader = "the full-size base" if tuned["by_base"] else "the fusion model"
    handing = f"It hands doubts over {tuned['threshold']} to {reader}, with blend {tuned['blend']}."
    return (
        "The first look is the fast profile's student; the full-size base has dev F1 "
        f"{100 * tuned['full_size_base_f1']:.1f}. "
        + (handing if tuned["blend"] else "It predicts without a second encoder.")
    )


def _cells(base: dict[str, Any], final: dict[str, Any]) -> str:
    f1s = f"{100 * base['f1']:9.1f}{100 * final['f1']:10.1f}"
    return f"{f1s}{final['gold']:9}{base['correct']:12}{final['correct']:13}"
