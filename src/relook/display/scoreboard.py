"""A run's results as a few lines for the terminal."""

from collections.abc import Iterator

from relook.display.verdict import Figures, findings, notes, percent


def score_table(run: Figures, tuning: Figures | None) -> str:
    lines = [*_table(run["metrics"], is_trained=bool(tuning))]
    lines += [*map(" ".join, findings(run, tuning)), *notes(run, tuning)]
    # A terminal would obey the control characters in a label.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _table(metrics: Figures, *, is_trained: bool) -> Iterator[str]:
    if not metrics:
        return
    wanted = ("control", "base", "final") if is_trained else ("final",)
    sides = [side for side in wanted if side in next(iter(metrics.values()))]
    yield _line("", [*(f"{side} F1" for side in sides), "precision", "recall", "in gold"])
    for split, scores in metrics.items():
        rows = {split: [scores[side] for side in sides]}
        if "relations" in scores["final"]:
            rows["  relations"] = [side["relations"] for side in rows[split]]
        for title, (*earlier, final) in rows.items():
            shares = [
                *(side["f1"] for side in earlier),
                final["f1"],
                final["precision"],
                final["recall"],
            ]
            yield _line(title, [*map(percent, shares), f"{final['gold']:,}"])
    yield ""


def _line(title: str, cells: list[str]) -> str:
    return f"{title:12}" + "".join(f"{cell:>11}" for cell in cells)
