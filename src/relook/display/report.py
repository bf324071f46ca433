"""A run's results as one self-contained page."""

from collections.abc import Iterable
from typing import Any

from relook.display.charts import Chart, picture
from relook.display.markup import render
from relook.display.scoreboard import verdict
from relook.storage import document_from


def render_report(run: dict[str, Any], details: dict[str, Any], charts: Iterable[Chart]) -> str:
    examples = [
        {**example, "split": split, **{k: document_from(d) for k, d in example["views"].items()}}
        for split, study in details["splits"].items()
        for example in study["examples"]
    ]
    return render(
        "report.html",
        **run,
        **details,
        verdict=verdict(run),
        charts={chart.title: picture(chart) for chart in charts},
        examples=examples,
    )
