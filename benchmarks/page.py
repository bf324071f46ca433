"""Writes docs/results.md from benchmarks/results: `python benchmarks/page.py`."""

from pathlib import Path
from statistics import fmean

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from study.comparison import interval

from relook.io import read_json

HERE = Path(__file__).parent


def render() -> str:
    files = sorted(HERE.glob("results/*.json"))
    results = {file.stem.replace("-", "_"): read_json(file) for file in files}
    templates = Environment(
        loader=FileSystemLoader(HERE),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["percent"] = lambda share: f"{100 * share:.1f}"
    templates.filters["thousands"] = lambda number: f"{int(number):,}"
    templates.filters["times"] = lambda theirs, ours: f"{theirs / ours:.2f}×"
    templates.filters["mean"] = fmean
    templates.filters["by_position"] = lambda lists: zip(*lists, strict=True)
    templates.filters["interval"] = interval
    return templates.get_template("results.md.jinja").render(results, results=results)


if __name__ == "__main__":
    (HERE.parent / "docs" / "results.md").write_text(render(), encoding="utf-8")
