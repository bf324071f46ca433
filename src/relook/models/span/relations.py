"""The second stage: each entity, as a subject, is asked for the objects of its relations."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from relook.arrays import Floats, offsets_of
from relook.document import Document, Relation
from relook.models.model import Model
from relook.models.rows import FIRST_TAG_HINT, HINT, ID, MASK_HINT, NO_HINT, PRESENT, Example
from relook.models.span.grid import probabilities
from relook.models.span.model import Answers, SpanExtractor
from relook.models.span.prompts import PromptedRow
from relook.models.spans import Decoding, Span, SpanTable, token_ranges
from relook.models.tags import OUTSIDE, tag_path
from relook.models.windows import range_around
from relook.tokenization import TokenBatch

_SUBJECTS_AT_ONCE = 1024


class Subject(NamedTuple):
    """An entity of a text, and the others near it that might be its objects, by their numbers."""

    text: int
    number: int
    span: Span
    relations: list[str]
    first_token: int
    end_token: int
    others: dict[int, Span]


def with_relations(
    model: Model, tokens: TokenBatch, first: Decoding, documents: Sequence[Document]
) -> list[Document]:
    """The documents, with the relations between their entities. `first` is the model's own."""
    if not isinstance(model, SpanExtractor) or not model.schema.relations:
        return list(documents)
    found: list[list[Relation]] = [[] for _ in documents]
    for subject, scores in _asked(model, tokens, _screened(model, tokens, first, documents)):
        found[subject.text] += _relations(model, subject, scores)
    return [replace(d, relations=sorted(links)) for d, links in zip(documents, found, strict=True)]


def prompted_objects(
    model: SpanExtractor, tokens: TokenBatch, documents: Sequence[Document]
) -> list[set[tuple[str, int, int, int]]]:
    """Every span that answers a prompt, entity or not: relation, subject's number and offsets."""
    found: list[set[tuple[str, int, int, int]]] = [set() for _ in documents]
    for subject, scores in _asked(model, tokens, _subjects(model, tokens, documents)):
        for token, prompt, extra in np.argwhere(scores > 0).tolist():
            start = subject.first_token + token
            offsets = int(tokens.start[start]), int(tokens.end[start + extra])
            found[subject.text].add((subject.relations[prompt], subject.number, *offsets))
    return found


def relation_examples(
    model: Model, tokens: TokenBatch, documents: Sequence[Document]
) -> Iterator[Example]:
    """One for each subject that could have an object, whether or not it has."""
    if not isinstance(model, SpanExtractor):
        return
    links = defaultdict(list)
    for text, document in enumerate(documents):
        for relation in document.relations:
            links[text, relation.head].append(relation)
    subjects = list(_subjects(model, tokens, documents))
    for subject, row in zip(subjects, _marked_rows(model, tokens, subjects), strict=True):
        answers: list[Answers] = [[] for _ in row.positions]
        for relation in links[subject.text, subject.number]:
            if span := subject.others.get(relation.tail):
                prompt = subject.relations.index(relation.label)
                answers[span.start - subject.first_token].append((prompt, span.end - span.start))
        yield Example(row, answers, np.ones(len(answers), np.float32))


def add_subjects(
    model: Model, tokens: TokenBatch, documents: Sequence[Document], targets: list[Answers]
) -> None:
    """Where the entity pass asks which entities head a relation, these are its answers."""
    if isinstance(model, SpanExtractor) and model.prompts.screens:
        heads = [Document(d.text, [d.entities[r.head] for r in d.relations]) for d in documents]
        for start, end, _ in model.teachable(heads, tokens).rows(model.labels):
            targets[start].append((len(model.labels), end - start))


def _screened(
    model: SpanExtractor, tokens: TokenBatch, first: Decoding, documents: Sequence[Document]
) -> Iterable[Subject]:
    """The entity pass rules subjects out only if it saw the whole text, and all these entities."""
    subjects = _subjects(model, tokens, documents)
    if not model.prompts.screens:
        return subjects
    seen = first.spans(0.5)
    seen_best = set(seen[seen.best].rows(model.labels))
    is_whole = np.diff(tokens.piece_offset[tokens.text_offset]) <= model.window
    screens = is_whole & [seen_best.issuperset(spans) for spans in _spans(tokens, documents)]
    heading, floor = first.scores[:, len(model.labels)], model.settings.subject_floor
    return (
        one
        for one in subjects
        if not screens[one.text]
        or probabilities(heading[one.span.start, one.span.end - one.span.start - 1]) >= floor
    )


def _spans(tokens: TokenBatch, documents: Sequence[Document]) -> list[list[Span]]:
    ranges = token_ranges([document.entities for document in documents], tokens)
    edges: Iterator[tuple[int, int]] = zip(ranges[0].tolist(), ranges[1].tolist(), strict=True)
    return [[Span(*next(edges), e.label) for e in document.entities] for document in documents]


def _asked(
    model: SpanExtractor, tokens: TokenBatch, subjects: Iterable[Subject]
) -> Iterator[tuple[Subject, Floats]]:
    waiting = iter(subjects)
    while batch := list(islice(waiting, _SUBJECTS_AT_ONCE)):
        yield from zip(batch, model.score(_marked_rows(model, tokens, batch)), strict=True)


def _subjects(
    model: SpanExtractor, tokens: TokenBatch, documents: Sequence[Document]
) -> Iterator[Subject]:
    """Each document's entities are sorted."""
    longest = model.settings.max_length
    for text, spans in enumerate(_spans(tokens, documents)):
        starts = [span.start for span in spans]
        for number, span in enumerate(spans):
            tails = model.schema.tails.get(span.label)
            if not tails or span.start >= span.end:
                continue
            first, end = range_around(tokens, span.start, span.end, model.window)
            wanted = set(chain.from_iterable(tails.values()))
            others = {
                n: spans[n]
                for n in range(bisect_left(starts, first), bisect_left(starts, end))
                if spans[n].label in wanted
                and spans[n].start < spans[n].end <= min(end, starts[n] + longest)
            }
            if others.keys() - {number}:
                marked = span._replace(end=min(span.end, end))
                yield Subject(text, number, marked, sorted(tails), first, end, others)


def _marked_rows(
    model: SpanExtractor, tokens: TokenBatch, subjects: Sequence[Subject]
) -> list[PromptedRow]:
    """The subject stands between marks that carry its tags, so a namesake is not taken for it."""
    first, end = np.array([(s.first_token, s.end_token) for s in subjects], int).reshape(-1, 2).T
    edges = offsets_of(end - first)

    def path(of_each: Iterable[Iterable[Span]]) -> np.ndarray:
        """The tags of all the rows' tokens, one row after another."""
        placed = [
            (span.start + shift, span.end + shift, model.labels.index(span.label))
            for shift, spans in zip((edges[:-1] - first).tolist(), of_each, strict=True)
            for span in spans
        ]
        tags = tag_path(SpanTable.of(*np.array(placed, int).reshape(-1, 3).T), edges[-1])
        return np.where(tags == OUTSIDE, NO_HINT, FIRST_TAG_HINT + tags)

    hints = own = path([one.span] for one in subjects)
    if model.settings.mark_objects:  # With tags, the subject would look like one of its objects.
        hints = np.where(own != NO_HINT, MASK_HINT, path(one.others.values() for one in subjects))
    rows = model.rows(tokens, first, end, hints)
    for row, one, shift in zip(rows, subjects, (edges[:-1] - first).tolist(), strict=True):
        start, last = one.span.start, one.span.end - 1
        name = tokens.pieces(start, last + 1).tolist()
        row.subject = start - one.first_token, last - one.first_token
        place = row.positions[row.subject[0]]
        _insert(row, place + len(name), model.marks[1], own[last + shift])
        _insert(row, place, model.marks[0], own[start + shift])
        prompts = [len(model.labels) + model.schema.relations.index(r) for r in one.relations]
        row.leads = model.prompts.leads(prompts, name)
    return rows


def _insert(row: PromptedRow, place: int, ids: Sequence[int], hint: int) -> None:
    """Pieces that are no token, and so no answer."""
    mark = np.zeros((len(ids), 4), np.int64)
    mark[:, ID], mark[:, HINT], mark[:, PRESENT] = ids, hint, 1
    no_names = np.zeros((len(ids), row.names.shape[1]), np.float32)
    row.pieces = np.concatenate([row.pieces[:place], mark, row.pieces[place:]])
    row.names = np.concatenate([row.names[:place], no_names, row.names[place:]])
    row.positions = row.positions + len(ids) * (row.positions >= place)


def _relations(model: SpanExtractor, subject: Subject, scores: Floats) -> list[Relation]:
    tails = model.schema.tails[subject.span.label]
    likely = []
    for prompt, relation in enumerate(subject.relations):
        for number, (start, end, label) in subject.others.items():
            log_odds = scores[start - subject.first_token, prompt, end - start - 1]
            if log_odds > 0 and label in tails[relation] and number != subject.number:
                # Where a span has two labels, the object is the one that is more usual here.
                likely.append((-log_odds, tails[relation].index(label), relation, number))
    kept: dict[tuple[object, ...], Relation] = {}
    for odds_against, _, relation, number in sorted(likely):
        place = (*subject.others[number][:2], relation if model.schema.parallel else None)
        score = round(float(probabilities(-odds_against)), 6)
        kept.setdefault(place, Relation(subject.number, number, relation, score))
    return list(kept.values())
