"""Writes docs/results.md from benchmarks/results: `python benchmarks/page.py`."""

import json
from pathlib import Path
from statistics import fmean

from jinja2 import Environment, FileSystemLoader, StrictUndefined

HERE = Path(__file__).parent


def render() -> str:
    files = sorted(HERE.glob("results/*.json"))
    results = {file.stem: json.loads(file.read_text(encoding="utf-8")) for file in files}
    templates = Environment(
        loader=FileSystemLoader(HERE),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["percent"] = lambda share: f"{100 * share:.1f}"
    templates.filters["thousands"] = lambda number: f"{int(number):,}"
    templates.filters["points"] = lambda share: f"{100 * share:+z.1f}"
    templates.filters["mean"] = fmean
    return templates.get_template("results.md.jinja").render(results=results)


if __name__ == "__main__":
    (HERE.parent / "docs" / "results.md").write_text(render(), encoding="utf-8")
