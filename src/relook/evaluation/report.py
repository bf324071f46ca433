"""A run's results for people: a page, and a few lines for the terminal."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def render_page(run: dict[str, Any]) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["percent"] = lambda value: f"{100 * value:.1f}"
    return templates.get_template("report.html").render(**run, verdict=verdict(run))


def score_table(run: dict[str, Any]) -> str:
    lines = [f"{'':6}{'base F1':>9}{'final F1':>10}{'fixed':>7}{'broken':>8}{'looked up':>11}"]
    lines += [
        f"{split:6}{100 * m['base']['f1']:9.1f}{100 * m['final']['f1']:10.1f}"
        f"{m['fixed']:7}{m['broken']:8}{m['lookup_rate']:11.0%}"
        for split, m in run["metrics"].items()
    ]
    return "\n".join([*lines, verdict(run)])


def verdict(run: dict[str, Any]) -> str:
    tuned = run["tuning"]
    if not tuned["blend"]:
        return "The second look did not help on dev, so the model is the base alone."
    return f"Chosen on dev: look-up threshold {tuned['threshold']}, blend {tuned['blend']}."
