"""Predictions as tasks that annotation tools import."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from xml.etree import ElementTree

from relook.corpus.annotations import Mention
from relook.corpus.unreviewed import GUESS_KEY, fingerprint
from relook.document import Document, Entity

# What the user's input held beside its text.
Extras = dict[str, Any]
Span = TypeVar("Span", Mention, Entity)


def label_studio_task(document: Document, extras: Extras) -> dict[str, Any]:
    """Label Studio counts code points. The names match `label_studio_config`."""
    regions = [
        {
            "id": f"e{number}",
            "type": "labels",
            "from_name": "label",
            "to_name": "text",
            "score": e.score,
            "value": {"start": e.start, "end": e.end, "text": e.text, "labels": [e.label]},
        }
        for number, e in enumerate(document.entities)
    ]
    # It keeps one relation for a pair of regions, with any number of labels.
    labels: dict[tuple[int, int], list[str]] = {}
    for link in document.relations:
        labels.setdefault((link.head, link.tail), []).append(link.label)
    links = [
        {
            "type": "relation",
            "from_id": f"e{head}",
            "to_id": f"e{tail}",
            "direction": "right",
            "labels": names,
        }
        for (head, tail), names in labels.items()
    ]
    return {
        "data": _data(document, extras),
        "predictions": [{"model_version": "relook", "result": [*regions, *links]}],
    }


def label_studio_config(labels: Iterable[str], relations: Iterable[str]) -> str:
    view = ElementTree.Element("View")
    if names := list(relations):
        group = ElementTree.SubElement(view, "Relations")
        group.extend(ElementTree.Element("Relation", value=name) for name in names)
    group = ElementTree.SubElement(view, "Labels", name="label", toName="text")
    group.extend(ElementTree.Element("Label", value=label) for label in labels)
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    return ElementTree.tostring(view, "unicode")


def doccano_task(document: Document, extras: Extras, *, relations: bool) -> dict[str, Any]:
    """doccano counts UTF-16 units. Projects with and without relations import different shapes."""
    wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", document.text)]
    spans = [
        Mention(e.start + bisect_left(wide, e.start), e.end + bisect_left(wide, e.end), e.label)
        for e in document.entities
    ]
    links = document.relations if relations else []
    guesses = [fingerprint(spans, links)]
    if len(kept := _without_overlaps(spans)) < len(spans):
        guesses.append(fingerprint(kept, []))
    # Its import fails on a key that only some rows have.
    task = {"text": document.text, "meta": {}} | _data(document, extras)
    task[GUESS_KEY] = " ".join(guesses)
    if not relations:
        return task | {"label": [span[:3] for span in spans]}
    return task | {
        "entities": [
            {"id": number, "start_offset": span.start, "end_offset": span.end, "label": span.label}
            for number, span in enumerate(spans)
        ],
        "relations": [
            {"from_id": link.head, "to_id": link.tail, "type": link.label} for link in links
        ],
    }


def doccano_advice(documents: Iterable[Document], *, relations: bool) -> str:
    """How to set a project up for these tasks."""
    nested = any(len(_without_overlaps(d.entities)) < len(d.entities) for d in documents)
    return (
        f"Import them as {'JSONL(Relation)' if relations else 'JSONL'} into a sequence labelling "
        "project. "
        + 'Turn on "Allow overlapping spans" first: some of these spans are nested. ' * nested
        + 'When you export, tick "Export only approved documents".'
    )


def _without_overlaps(spans: Sequence[Span]) -> list[Span]:
    """What doccano's import keeps, unless the project allows overlapping spans."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
    return kept


def _data(document: Document, extras: Extras) -> dict[str, Any]:
    """Under `meta`, an input's old labels cannot pass for the corrected ones in an export."""
    # Python reads NaN and Infinity, which are not JSON.
    meta = json.loads(json.dumps(extras), parse_constant=lambda _: None)
    return {"text": document.text, **({"meta": meta} if meta else {})}
