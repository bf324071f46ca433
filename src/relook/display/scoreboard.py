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
    if not run["params"]["folds"]:
        return "With no folds, the model is the base alone."
    if not tuned["blend"]:
        return "The second look did not help on dev, so the model is the base alone."
    return f"Chosen on dev: look-up threshold {tuned['threshold']}, blend {tuned['blend']}."


def _f1s(base: dict[str, Any], final: dict[str, Any]) -> str:
    return f"{100 * base['f1']:9.1f}{100 * final['f1']:10.1f}"
