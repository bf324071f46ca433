"""A run's curves: as rows for `dvc plots`, and as pictures for the report."""

import base64
import io
from collections import defaultdict
from typing import Any, NamedTuple

Rows = list[dict[str, Any]]

# For `dvc plots`, whose own templates draw all of a file's rows as one line. DVC fills it in.
LINES_TEMPLATE = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "width": 300,
    "height": 300,
    "mark": {"type": "line", "point": True, "tooltip": True},
    "encoding": {
        "x": {"field": "<DVC_METRIC_X>", "type": "quantitative"},
        "y": {"field": "<DVC_METRIC_Y>", "type": "quantitative", "scale": {"zero": False}},
        "color": {"field": "series", "type": "nominal"},
        "strokeDash": {"field": "rev", "type": "nominal"},
    },
}


class Chart(NamedTuple):
    """`x` and `y` are keys of the rows. Each value of their `series` is one line."""

    title: str
    x: str
    y: str
    rows: Rows


def run_charts(
    run: dict[str, Any], tuning: dict[str, Any] | None, details: dict[str, Any]
) -> dict[str, Chart]:
    """By the name of each one's file. dvc.yaml lists the same names and keys."""
    tuning = tuning or {"trials": [], "precision_curve": []}
    tried = [
        {**trial, "series": _trial_series(trial)}
        for trial in sorted(tuning["trials"], key=lambda trial: trial["lookup_rate"])
    ]
    cuts = [{**point, "series": "dev"} for point in tuning["precision_curve"]]
    bins = [{**one, "series": split} for split, s in details.items() for one in s["reliability"]]
    epochs = [
        {"series": name, "epoch": epoch, "loss": loss, "dev_f1": f1}
        for name, stage in run["stages"].items()
        if (curves := stage["curves"])
        for epoch, (loss, f1) in enumerate(zip(curves["loss"], curves["dev_f1"], strict=True), 1)
    ]
    return {
        "lookups": Chart("Dev F1 against the share looked up", "lookup_rate", "f1", tried),
        "precision": Chart("Dev precision as low scores are dropped", "recall", "precision", cuts),
        "reliability": Chart("Precision against score", "score", "precision", bins),
        "dev_f1": Chart("Dev F1 in training", "epoch", "dev_f1", epochs),
        "loss": Chart("Loss in training", "epoch", "loss", epochs),
    }


def _trial_series(trial: dict[str, float]) -> str:
    if not trial["blend"]:
        return "no second look"
    return f"{'full-size model' if trial['by_base'] else 'second look'}, weight {trial['blend']}"


def picture(chart: Chart) -> str:
    """An SVG, as the address of an image."""
    from matplotlib import rc_context  # Slow to import.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.8, 3.1), layout="constrained")
    axes = figure.subplots()
    lines = defaultdict(list)
    for row in chart.rows:
        lines[row["series"]].append((row[chart.x], row[chart.y]))
    for name, points in lines.items():
        axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=name)
    if chart.x == "score":
        axes.plot([0, 1], [0, 1], ":", color="grey", label="calibrated")
    if chart.x == "epoch":
        axes.locator_params("x", integer=True)
    axes.set(title=chart.title, xlabel=chart.x.replace("_", " "), ylabel=chart.y.replace("_", " "))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    drawn = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "relook"}):
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
