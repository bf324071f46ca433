"""More labelled texts, made by putting other names in the training texts."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from relook.document import Document, Entity
from relook.knowledge.source import KnowledgeSource
from relook.models.alignment import align
from relook.models.tags import Span
from relook.settings import Settings
from relook.swapping.substitutes import substitutes
from relook.text.units import Splitter, Units

# Units on each side of the name, so that a long text costs no more than a short one.
_CONTEXT = 12
# Names of this many units or more count as equally long.
_LONG = 7
_NEIGHBOURS_SWAPPED = 0.7


def swapped_corpus(
    corpus: Sequence[Document],
    splitter: Splitter,
    source: KnowledgeSource | None,
    settings: Settings,
    copies: int,
) -> list[Document]:
    """The no-knowledge control gets as many texts, and none of the knowledge's names."""
    if not copies or settings.task != "tagger":
        return []
    names = substitutes(corpus, source if settings.fusion.retrieval else None, settings.seed)
    return list(swapped_texts(corpus, splitter, names, copies, settings.seed))


def swapped_texts(
    corpus: Sequence[Document],
    splitter: Splitter,
    names_by_label: Mapping[str, Sequence[str]],
    copies: int,
    seed: int,
) -> Iterator[Document]:
    """`copies` excerpts for each distinct mention, with a name of like length in its place."""
    chance = random.Random(seed)
    alike = defaultdict[tuple[str, int], list[str]](list)
    for label, names in names_by_label.items():
        for name in names:
            alike[label, min(len(splitter.split(name)), _LONG)].append(name)

    def substitute(span: Span) -> str | None:
        names = alike[span.label, min(span.end - span.start, _LONG)]
        return chance.choice(names) if names else None

    places = defaultdict[tuple[str, str], list[tuple[Units, list[Span], Span]]](list)
    for document in (document for document in corpus if document.entities):
        units = splitter.split(document.text)
        spans = align(document.entities, units).spans
        for number, span in enumerate(spans):
            near = spans[max(number - _CONTEXT, 0) : number + _CONTEXT + 1]
            places[_text(span, units), span.label].append((units, near, span))
    for each_place in places.values():
        for units, near, span in chance.choices(each_place, k=copies):
            chosen = [s for s in near if s == span or chance.random() < _NEIGHBOURS_SWAPPED]
            yield _excerpt(units, near, span, {s: substitute(s) for s in chosen})


def _excerpt(
    units: Units, near: Sequence[Span], middle: Span, new_names: Mapping[Span, str | None]
) -> Document:
    """It grows so as to cut no entity."""
    first, last = max(middle.start - _CONTEXT, 0), min(middle.end + _CONTEXT, len(units))
    spans = [span for span in near if span.start < last and span.end > first]
    done, end = units.offsets(min(first, spans[0].start), max(last, spans[-1].end))
    text, entities = "", []
    for span in spans:
        old_start, old_end = units.offsets(span.start, span.end)
        text += units.text[done:old_start]
        name = new_names.get(span) or _text(span, units)
        entities.append(Entity(len(text), len(text) + len(name), span.label, name))
        text, done = text + name, old_end
    return Document(text + units.text[done:end], entities)


def _text(span: Span, units: Units) -> str:
    return units.text[slice(*units.offsets(span.start, span.end))]
