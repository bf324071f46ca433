"""A run's results as a few lines for the terminal."""

from typing import Any


def score_table(run: dict[str, Any]) -> str:
    lines = [f"{'':15}{'base F1':>9}{'final F1':>10}{'fixed':>7}{'broken':>8}{'looked up':>11}"]
    for split, m in run["metrics"].items():
        counts = f"{m['fixed']:7}{m['broken']:8}{m['lookup_rate']:11.0%}"
        lines.append(f"{split:15}{_f1s(m['base'], m['final'])}{counts}")
        if "relations" in m["final"]:
            lines.append(
                f"{'  relations':15}{_f1s(m['base']['relations'], m['final']['relations'])}"
            )
    return "\n".join([*lines, verdict(run)])


def verdict(run: dict[str, Any]) -> str:
    tuned = run["tuning"]
    choice = f"Chosen on dev: look-up threshold {tuned['threshold']}, blend {tuned['blend']}."
    if not run["params"]["folds"]:
        choice = "With no folds, the model is the base alone."
    elif not tuned["lookup_rate"]:
        budget = " within the budget" if run["params"]["tune"]["max_lookup_rate"] < 1 else ""
        choice = f"The second look did not help on dev{budget}, so the model is the base alone."
    if tuned["min_score"]:
        choice += (
            f" Entities that score under {tuned['min_score']:.3f} are dropped, which on dev gives "
            f"precision {100 * tuned['precision']:.1f} and recall {100 * tuned['recall']:.1f}."
        )
    return choice


def _f1s(base: dict[str, Any], final: dict[str, Any]) -> str:
    return f"{100 * base['f1']:9.1f}{100 * final['f1']:10.1f}"
