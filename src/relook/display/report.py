"""A run's results as one self-contained page."""

from typing import Any

from relook.display.charts import picture, run_charts
from relook.display.markup import render
from relook.display.verdict import Figures, findings, later_steps, notes
from relook.io import document_from
from relook.metrics import entity_items

_PICTURES = ("reliability", "dev_f1", "loss")  # The other curves are tables here.


def render_report(run: Figures, tuning: Figures | None, details: Figures, choices: Figures) -> str:
    """A model of lists alone has no `tuning`, and no `choices`."""
    examples = [
        _with_documents(example) | {"split": split}
        for split, study in details["splits"].items()
        for example in study["examples"]
    ]
    charts = map(run_charts(run, tuning, details["splits"]).__getitem__, _PICTURES)
    return render(
        "report.html",
        (label for scores in run["metrics"].values() for label in scores["final"]["labels"]),
        **{key: run[key] for key in ("metrics", "params", "stages")},
        **details,
        tuning=tuning,
        findings=findings(run, tuning),
        notes=notes(run, tuning),
        has_later_steps=tuning and later_steps(run, tuning),
        choices=choices,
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
    changed = entity_items(views["first"]) != entity_items(views["final"])
    return {**example, **views, "changed": changed, "words": " ".join(dict.fromkeys(words))}
