"""The second stage: each entity, as a subject, is asked for the objects of its relations."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, cast

import numpy as np

from relook.document import Document, Relation
from relook.models.alignment import Outcome, align_nested
from relook.models.model import Model
from relook.models.paths import Scores
from relook.models.rows import FIRST_TAG_HINT, MASK_HINT, NO_HINT, Example
from relook.models.span.extractor import Answers, SpanExtractor
from relook.models.span.grid import SpanGrid, probabilities
from relook.models.span.prompts import PromptedRow
from relook.models.tags import OUTSIDE, Span
from relook.text.units import Units
from relook.text.windows import range_around

_SUBJECTS_AT_ONCE = 256


class Subject(NamedTuple):
    """An entity, and the others near it that might be its objects, by their numbers."""

    number: int
    span: Span
    relations: list[str]
    row: PromptedRow
    first_unit: int
    others: dict[int, Span]


def link(
    model: Model, texts: Sequence[Units], firsts: Sequence[Outcome], documents: Sequence[Document]
) -> list[Document]:
    """The documents, with the relations between their entities. `firsts` are the model's own."""
    if not isinstance(model, SpanExtractor):
        return list(documents)
    found: list[list[Relation]] = [[] for _ in documents]
    screened = map(partial(_screened_subjects, model), texts, firsts, documents)
    for number, subject, scores in _asked(model, screened):
        found[number] += _relations(model, documents[number], subject, scores)
    return [replace(d, relations=sorted(links)) for d, links in zip(documents, found, strict=True)]


def prompted_objects(
    model: SpanExtractor, texts: Sequence[Units], documents: Sequence[Document]
) -> list[set[tuple[str, int, int, int]]]:
    """Every span that answers a prompt, entity or not: relation, subject's number and offsets."""
    found: list[set[tuple[str, int, int, int]]] = [set() for _ in documents]
    for number, subject, scores in _asked(model, map(partial(_subjects, model), texts, documents)):
        for unit, prompt, extra in np.argwhere(scores > 0).tolist():
            start = subject.first_unit + unit
            offsets = texts[number].offsets(start, start + extra + 1)
            found[number].add((subject.relations[prompt], subject.number, *offsets))
    return found


def relation_examples(model: Model, units: Units, document: Document) -> Iterator[Example]:
    """One for each subject that could have an object, whether or not it has."""
    if not isinstance(model, SpanExtractor):
        return
    links = defaultdict(list)
    for relation in document.relations:
        links[relation.head].append(relation)
    for subject in _subjects(model, units, document):
        answers: list[Answers] = [[] for _ in subject.row.positions]
        for relation in links[subject.number]:
            if span := subject.others.get(relation.tail):
                prompt = subject.relations.index(relation.label)
                answers[span.start - subject.first_unit].append((prompt, span.end - span.start))
        yield Example(subject.row, answers, [1.0] * len(answers))


def add_subjects(model: Model, units: Units, document: Document, targets: list[Answers]) -> None:
    """Where the entity pass asks which entities head a relation, these are its answers."""
    if isinstance(model, SpanExtractor) and model.prompts.screens:
        heads = [document.entities[relation.head] for relation in document.relations]
        for start, end, _ in align_nested(heads, units, model.settings.max_length).spans:
            targets[start].append((len(model.schema.labels), end - start))


def _screened_subjects(
    model: SpanExtractor, units: Units, first: Outcome, document: Document
) -> Iterable[Subject]:
    """The entity pass rules subjects out only if it saw the whole text, and all these entities."""
    grid, subjects = cast(SpanGrid, first), _subjects(model, units, document)
    if (
        model.prompts.screens
        and len(model.windows(units)) == 1
        and set(_spans(units, document)) <= set(grid.best)
    ):
        floor = model.settings.subject_floor
        return (one for one in subjects if grid.subject_probability(one.span) >= floor)
    return subjects


def _spans(units: Units, document: Document) -> list[Span]:
    return [Span(*units.covering(e.start, e.end), e.label) for e in document.entities]


def _asked(
    model: SpanExtractor, by_text: Iterable[Iterable[Subject]]
) -> Iterator[tuple[int, Subject, Scores]]:
    waiting = ((number, subject) for number, subjects in enumerate(by_text) for subject in subjects)
    while batch := list(islice(waiting, _SUBJECTS_AT_ONCE)):
        scored = model.score([subject.row for _, subject in batch])
        yield from ((*asked, scores) for asked, scores in zip(batch, scored, strict=True))


def _subjects(model: SpanExtractor, units: Units, document: Document) -> Iterator[Subject]:
    """The document's entities are sorted."""
    spans = _spans(units, document)
    starts = [span.start for span in spans]
    for number, span in enumerate(spans):
        tails = model.schema.tails.get(span.label)
        if not tails or span.start >= span.end:
            continue
        first, end = range_around(units, span.start, span.end, model.window)
        wanted = set(chain.from_iterable(tails.values()))
        others = {
            n: spans[n]
            for n in range(bisect_left(starts, first), bisect_left(starts, end))
            if spans[n].label in wanted
            and spans[n].start < spans[n].end <= min(end, starts[n] + model.settings.max_length)
        }
        if others.keys() - {number}:
            marked = Span(span.start - first, min(span.end, end) - first, span.label)
            objects = [Span(s.start - first, s.end - first, s.label) for s in others.values()]
            row = _marked_row(model, units.pieces[first:end], marked, objects, sorted(tails))
            yield Subject(number, span, sorted(tails), row, first, others)


def _marked_row(
    model: SpanExtractor,
    pieces: list[tuple[int, ...]],
    subject: Span,
    objects: list[Span],
    relations: list[str],
) -> PromptedRow:
    """The subject stands between marks that carry its tags, so a namesake is not taken for it."""
    start, end, _ = subject
    opening, closing = model.marks
    tags = [FIRST_TAG_HINT + tag for tag in model.tags.spell(subject)]
    within, around = tags, [NO_HINT] * len(pieces)
    if model.settings.mark_objects:
        within = [MASK_HINT] * len(tags)  # With tags, it would look like one of its objects.
        path = model.tags.encode(objects, len(pieces))
        around = [NO_HINT if tag == OUTSIDE else FIRST_TAG_HINT + tag for tag in path]
    row = model.row(
        [*pieces[:start], opening, *pieces[start:end], closing, *pieces[end:]],
        [*around[:start], tags[0], *within, tags[-1], *around[end:]],
    )
    del row.positions[end + 1], row.positions[start]  # The marks are no answers.
    prompts = [len(model.schema.labels) + model.schema.relations.index(r) for r in relations]
    leads = model.prompts.leads(prompts, list(chain.from_iterable(pieces[start:end])))
    return replace(row, leads=leads, subject=(start, end - 1))


def _relations(
    model: SpanExtractor, document: Document, subject: Subject, scores: Scores
) -> list[Relation]:
    tails = model.schema.tails[document.entities[subject.number].label]
    likely = []
    for prompt, relation in enumerate(subject.relations):
        for number, (start, end, label) in subject.others.items():
            log_odds = scores[start - subject.first_unit, prompt, end - start - 1]
            if log_odds > 0 and label in tails[relation] and number != subject.number:
                # Where a span has two labels, the object is the one that is more usual here.
                likely.append((-log_odds, tails[relation].index(label), relation, number))
    kept: dict[tuple[object, ...], Relation] = {}
    for odds_against, _, relation, number in sorted(likely):
        place = (*subject.others[number][:2], relation if model.schema.parallel else None)
        score = round(float(probabilities(-odds_against)), 6)
        kept.setdefault(place, Relation(subject.number, number, relation, score))
    return list(kept.values())
