"""A labelled split as the model predicts it, before and after the second look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relook.analysis.intervals import paired_gain
from relook.arrays import Ints, covered
from relook.chunks import in_chunks
from relook.document import Document, Entity
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.inference.trace import Proposal
from relook.inference.uncertainty import edges_of
from relook.metrics import entity_items
from relook.models.model import exact_spans
from relook.models.span.relations import with_relations
from relook.models.spans import SpanTable
from relook.progress import tracked


@dataclass(frozen=True)
class Case:
    gold: Document
    first: Document
    final: Document
    looked_up: bool
    # The first look, with the gold entities put inside its uncertain regions and nowhere else.
    oracle: Document
    # Its samples that pass the threshold, and those of them with a higher F1 than its own.
    survivors: int
    valuable: int
    # The listed names in the text, each with its likeliest label and that label's prior.
    names: list[Entity]

    @property
    def listed(self) -> list[bool]:
        """Whether each gold entity is a listed name."""
        places = {(name.start, name.end) for name in self.names}
        return [(entity.start, entity.end) in places for entity in self.gold.entities]


def predict_cases(
    extractor: Extractor, gold: Sequence[Document], title: str = "evaluate"
) -> tuple[list[Case], int]:
    """Through the path that users' predictions take. Also the number of samples drawn."""
    cases: list[Case] = []
    chunks, drawn = in_chunks((one.text for one in gold), extractor.batch_characters), 0
    for texts in tracked(chunks, title, total=len(gold)):
        trace = extractor.trace(texts)
        if trace.outage:
            raise RelookError(f"scores would be of the {trace.outage}")
        proposal, truths = trace.proposal, gold[len(cases) : len(cases) + len(texts)]
        firsts = _first_looks(extractor, proposal, trace.documents)
        cases += map(
            Case,
            truths,
            firsts,
            extractor.explained(trace),
            proposal.texts_with(trace.questions).tolist(),
            _oracles(extractor, proposal, truths, firsts),
            *(one.tolist() for one in _survivors(extractor, proposal, truths)),
            _names(extractor, proposal),
        )
        drawn += len(proposal.samples.weight)
    return cases, drawn


def final_gain(cases: Sequence[Case]) -> dict[str, float]:
    """The final F1 less the first look's, with a 95% interval."""
    gold, first, final = ([getattr(c, view) for c in cases] for view in ("gold", "first", "final"))
    return paired_gain(gold, final, first)


def _first_looks(
    extractor: Extractor, proposal: Proposal, finals: Sequence[Document]
) -> list[Document]:
    """The same entities have the same relations, which need not be asked for twice."""
    tokens, spans, model = proposal.tokens, proposal.spans, extractor.first
    firsts = list(map(Document, tokens.texts, spans[spans.first].entities(tokens, model.labels)))
    same = [
        entity_items(one) == entity_items(final) for one, final in zip(firsts, finals, strict=True)
    ]
    changed = [
        Document(one.text) if alike else one for one, alike in zip(firsts, same, strict=True)
    ]
    asked = with_relations(model, tokens, proposal.first, changed)
    return [
        replace(first, relations=(final if alike else own).relations)
        for first, final, own, alike in zip(firsts, finals, asked, same, strict=True)
    ]


def _oracles(
    extractor: Extractor, proposal: Proposal, gold: Sequence[Document], firsts: Sequence[Document]
) -> Iterator[Document]:
    regions: list[list[tuple[int, int]]] = [[] for _ in gold]
    edges = edges_of(proposal.regions(extractor.sample.threshold))
    for number, start, end in proposal.tokens.places(edges[0], edges[1]):
        regions[number].append((start, end))
    for truth, first, own in zip(gold, firsts, regions, strict=True):
        starts, ends = edges_of(own)
        unsure = covered(starts, ends, len(first.text))
        outside = [e for e in first.entities if not unsure[e.start : e.end].all()]
        inside = [e for e in truth.entities if unsure[e.start : e.end].all()]
        yield Document(first.text, outside + inside)


def _survivors(
    extractor: Extractor, proposal: Proposal, documents: Sequence[Document]
) -> tuple[Ints, Ints]:
    """For each text, how many samples survive, and how many of those beat the first look's F1."""
    tokens, (weight, of, spans) = proposal.tokens, proposal.samples
    gold, first = (
        exact_spans(documents, tokens, extractor.first.labels),
        proposal.spans[proposal.spans.first],
    )
    texts, home = len(documents), tokens.text[first.start]
    correct, found = np.bincount(home, first.among(gold), texts), np.bincount(home, None, texts)
    wanted = np.array([len(entity_items(document)) for document in documents])

    def f1(right: np.ndarray, total: np.ndarray) -> np.ndarray:
        return np.where(total, 2 * right / np.maximum(total, 1), 1.0)  # Rightly finding nothing.

    text, sign = np.zeros(len(weight), int), np.where(spans.first, -1, 1)
    text[of] = tokens.text[spans.start]
    more_right = np.bincount(of, sign * spans.among(gold), len(weight))
    more = np.bincount(of, sign, len(weight))
    now = f1(correct, found + wanted)[text]
    better = f1(correct[text] + more_right, (found + wanted)[text] + more) > now
    survives = weight > extractor.sample.threshold
    return np.bincount(text[survives], None, texts), np.bincount(
        text[survives & better], None, texts
    )


def _names(extractor: Extractor, proposal: Proposal) -> list[list[Entity]]:
    spans = proposal.spans if extractor.lists else proposal.spans[np.zeros(0, int)]
    if proposal.listed:
        start, end, prior = proposal.listed
        spans = SpanTable.of(start, end, prior[:, :-1].argmax(1), prior[:, :-1].max(1))
    return spans.entities(proposal.tokens, extractor.first.labels)
