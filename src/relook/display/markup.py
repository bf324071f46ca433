"""HTML from the templates. Everything that goes into them is escaped."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from relook.display.layout import diagram, highlights
from relook.display.palette import Palette
from relook.display.verdict import percent
from relook.document import Document

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "percent": percent,
    "highlights": highlights,
    "diagram": diagram,
}


def render(template: str, labels: Iterable[str] = (), **values: Any) -> str:
    """The same `labels` get the same colours on every page."""
    page = _TEMPLATES.get_template(template).render(palette=Palette(labels), **values)
    return page.encode("utf-8", "replace").decode()  # UTF-8 cannot hold a lone surrogate.


def document_html(document: Document) -> str:
    return render("notebook.html", document=document)
