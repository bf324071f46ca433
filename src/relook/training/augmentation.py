"""Mention replacement: more labelled texts, made by putting other names in the training texts."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from relook.document import Document, Entity
from relook.knowledge.source import KnowledgeSource
from relook.models.model import teachable
from relook.models.schema import Schema, find_schema
from relook.models.spans import Span
from relook.settings import Settings
from relook.tokenization import Splitter, TokenBatch
from relook.training.substitutes import substitutes

# Tokens on each side of the name, so that a long text costs no more than a short one.
_CONTEXT = 12
# Names of this many tokens or more count as equally long.
_LONG = 7
_NEIGHBOURS_REPLACED = 0.7


def augmented_corpus(
    corpus: Sequence[Document],
    splitter: Splitter,
    source: KnowledgeSource | None,
    settings: Settings,
    copies: int,
) -> list[Document]:
    """Without retrieval there are as many texts, and none of the knowledge's names."""
    if not copies or settings.task != "tagger":
        return []
    names = substitutes(corpus, source if settings.fusion.retrieval else None, settings.seed)
    return list(replaced_mentions(corpus, splitter, names, copies, settings.seed))


def replaced_mentions(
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
        for name, size in zip(names, np.diff(splitter.split(names).text_offset), strict=True):
            alike[label, min(int(size), _LONG)].append(name)

    def substitute(span: Span) -> str | None:
        names = alike[span.label, min(span.end - span.start, _LONG)]
        return chance.choice(names) if names else None

    tokens, flat = splitter.split([one.text for one in corpus]), Schema(find_schema(corpus).labels)
    table = teachable(corpus, tokens, flat)
    spans, texts = table.rows(flat.labels), tokens.text[table.start]
    places = defaultdict[tuple[str, str], list[tuple[list[Span], Span]]](list)
    for number, name in enumerate(tokens.strings(table.start, table.end)):
        around = range(max(number - _CONTEXT, 0), min(number + _CONTEXT + 1, len(spans)))
        near = [spans[other] for other in around if texts[other] == texts[number]]
        places[name, spans[number].label].append((near, spans[number]))
    for each_place in places.values():
        for near, span in chance.choices(each_place, k=copies):
            chosen = [s for s in near if s == span or chance.random() < _NEIGHBOURS_REPLACED]
            yield _excerpt(tokens, near, span, {s: substitute(s) for s in chosen})


def _excerpt(
    tokens: TokenBatch, near: Sequence[Span], middle: Span, new_names: Mapping[Span, str | None]
) -> Document:
    """It grows so as to cut no entity."""
    number = tokens.text[middle.start]
    whole, (first, last) = tokens.texts[number], tokens.text_offset[number : number + 2]
    first, last = max(middle.start - _CONTEXT, first), min(middle.end + _CONTEXT, last)
    spans = [span for span in near if span.start < last and span.end > first]
    done, text, entities = tokens.start[min(first, spans[0].start)], "", []
    for span in spans:
        old_start, old_end = tokens.start[span.start], tokens.end[span.end - 1]
        text += whole[done:old_start]
        name = new_names.get(span) or whole[old_start:old_end]
        entities.append(Entity(len(text), len(text) + len(name), span.label, name))
        text, done = text + name, old_end
    return Document(text + whole[done : tokens.end[max(last, spans[-1].end) - 1]], entities)
