"""A run's results as one self-contained page."""

from collections.abc import Iterable
from typing import Any

from relook.display.charts import Chart, picture
from relook.display.markup import render
from relook.display.scoreboard import verdict
from relook.io import document_from


def render_report(run: dict[str, Any], details: dict[str, Any], charts: Iterable[Chart]) -> str:
    examples = [
        _with_documents(example) | {"split": split}
        for split, study in details["splits"].items()
        for example in study["examples"]
    ]
    return render(
        "report.html",
        **run,
        **details,
        verdict=verdict(run),
        charts={chart.title: picture(chart) for chart in charts if len(chart.rows) > 1},
        examples=examples,
    )


def _with_documents(example: dict[str, Any]) -> dict[str, Any]:
    """`words` is what the search box looks in: the data, and not the page's own headings."""
    views = {name: document_from(view) for name, view in example["views"].items()}
    words = [views["gold"].text]
    for view in views.values():
        words += [entity.label for entity in view.entities] + [r.label for r in view.relations]
        words += [part for entity in view.entities for part in (entity.id, entity.name) if part]
        words += [f"{hit.title} {hit.text}" for why in view.explanations or [] for hit in why.facts]
        words += [why.rule for why in view.explanations or [] if why.rule]
    return {**example, **views, "words": " ".join(dict.fromkeys(words))}
