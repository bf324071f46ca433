"""The one path from texts to entities and relations. Training and tuning call its steps too."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from relook.arrays import covered
from relook.chunks import CHUNK_CHARACTERS, MAX_TEXT_CHARACTERS, in_chunks, overlapped, size_problem
from relook.document import Document
from relook.errors import RelookError
from relook.inference.explain import explained
from relook.inference.features import look_up_names
from relook.inference.linking import Linker
from relook.inference.lists import Lists
from relook.inference.names import Listed, Names
from relook.inference.reranker import (
    BLEND,
    EVIDENCE,
    FIRST,
    Evidence,
    Ranking,
    Reranker,
    log_odds,
)
from relook.inference.retrieval import Hits
from relook.inference.rules import Ruling, barred_spans, rulings, with_forced
from relook.inference.samplers import sample_dropout, sample_top_k
from relook.inference.second_look import Answer, SecondLook, blended
from relook.inference.trace import Proposal, Trace
from relook.inference.uncertainty import Question, ask, sample_marginals, unsure_tokens
from relook.knowledge.rules import Rules
from relook.knowledge.source import KnowledgeSource, OutageError
from relook.models.model import Model
from relook.models.span.relations import with_relations
from relook.models.spans import FLOOR, SpanTable
from relook.settings import SampleSettings
from relook.tokenization import TokenBatch

# A text's scores take up to about 500 bytes a token and label.
_MAX_CHARACTERS_TIMES_LABELS = 20_000_000
_GPU_CHUNK_CHARACTERS = 100_000


@dataclass(frozen=True, repr=False)
class Extractor:
    """What `relook.load` returns. docs/api.md says which of its names are public."""

    first: Model
    sample: SampleSettings = field(default_factory=SampleSettings)
    names: Names | None = None
    second: SecondLook | None = None
    blend: float = 0.0
    knowledge: KnowledgeSource | None = None
    reranker: Reranker = field(default_factory=Reranker)
    rules: Rules | None = None
    linker: Linker | None = None
    card: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    checksum: int | None = None

    def predict(self, texts: Iterable[str] | str, *, explain: bool = False) -> list[Document]:
        """One document a text, in order. A single string counts as one text."""
        batch = [texts] if isinstance(texts, str) else list(texts)
        for number, text in enumerate(batch):
            if not isinstance(text, str):
                raise RelookError(f"texts[{number}] is {type(text).__name__}. Pass strings.")
            if problem := size_problem(text, self.max_characters):
                raise RelookError(f"texts[{number}]: {problem}")
        chunks = (self.explained(t) if explain else t.documents for t in self.traces(batch))
        documents = [document for chunk in chunks for document in chunk]
        if outage := next(filter(None, (document.fallback for document in documents)), None):
            warnings.warn(f"some texts got the {outage}", RuntimeWarning, stacklevel=2)
        return documents

    def traces(self, texts: Iterable[str]) -> Iterator[Trace]:
        """One for each chunk. While a GPU reads one, the next is prepared."""
        chunks = list(in_chunks(texts, self.batch_characters))
        return (overlapped if self._on_gpu and len(chunks) > 1 else map)(self.trace, chunks)

    def trace(self, texts: Sequence[str]) -> Trace:
        proposal = self.propose(*self.mark(texts))
        questions, schema, outage = self.ask(proposal), self.first.schema, None
        try:
            hits = self.second.look_up(questions) if self.second else {}
            spans = self.reread(proposal, questions, hits)
            ranking = self.rank(proposal, spans, questions)
        except OutageError as error:
            hits, outage = {}, f"first look only: {error}"
            ranking = self.rank(proposal, proposal.spans, [])
        held = rulings(self.rules, proposal.tokens, schema) if self.rules else []
        kept = self.reranker.select(ranking, schema, barred_spans(held, self.first.labels))
        documents = self.finish(proposal, kept, held)
        for number in np.flatnonzero(proposal.texts_with(questions)) if outage else ():
            documents[number] = replace(documents[number], fallback=outage)
        return Trace(proposal, questions, hits, ranking, held, documents, outage)

    def mark(self, texts: Sequence[str]) -> tuple[TokenBatch, Listed | None]:
        """The texts' tokens, with the listed names marked."""
        tokens = self.first.splitter.split(texts)
        listed = self.names.find(tokens) if self.names else None
        return listed.marking(tokens) if listed else tokens, listed

    def propose(self, tokens: TokenBatch, listed: Listed | None = None) -> Proposal:
        """The first look."""
        model, first = self.first, self.first.read(tokens)
        spans = first.spans()
        if self.sample.sampler == "top_k":
            samples = sample_top_k(tokens, first, spans, self.sample.paths)
        elif self.sample.sampler == "mc_dropout":
            samples = sample_dropout(model, tokens, first, spans, self.sample.passes)
        else:
            samples = sample_marginals(spans, model.schema)
        return Proposal(tokens, listed, first, spans, samples)

    def ask(self, proposal: Proposal) -> list[Question]:
        """What is unsure, if anything here would make use of a look-up."""
        if self.second is None and not self.reranker.evidence:
            return []
        regions = proposal.regions(self.sample.threshold)
        return ask(self.first, proposal.tokens, proposal.spans, regions, self.sample)

    def reread(self, proposal: Proposal, questions: Sequence[Question], hits: Hits) -> SpanTable:
        if not (self.second and questions):
            return proposal.spans
        (answer,) = self.second.answers(proposal.tokens, [questions], hits)
        return self.blended(proposal, answer)

    def blended(self, proposal: Proposal, answer: Answer) -> SpanTable:
        tokens, _, first, spans, _ = proposal
        return blended(self.first, tokens, first, spans, answer, self.blend)

    def rank(self, proposal: Proposal, spans: SpanTable, questions: Sequence[Question]) -> Ranking:
        """A span that either look thinks possible is a candidate where the first was unsure.

        With listed names, it is one everywhere, and so is each likely name.
        """
        tokens, listed = proposal.tokens, proposal.listed
        if not self.reranker.combination:
            return Ranking(spans[spans.best], spans[np.zeros(0, int)], {}, np.zeros(0, bool), {})
        unsure = unsure_tokens(questions, len(tokens))
        if self.second and self.second.context is not None:  # A teacher overrules its student.
            changed = spans[spans.first != spans.best]
            unsure |= covered(changed.start, changed.end, len(tokens))
        is_open = spans.touching(unsure) | bool(listed)
        candidates = spans[is_open & (np.maximum(spans.p_first, spans.p_second) > FLOOR)]
        settled = replace(spans, score=spans.p_first)[spans.first & ~is_open]
        if listed:
            candidates = candidates.joined(listed.candidates(proposal.first))

        looked_up = candidates.touching(unsure) & bool(self.reranker.evidence)
        texts = tokens.strings(candidates.start[looked_up], candidates.end[looked_up])
        named, evidence = look_up_names(self.knowledge, texts), np.zeros(len(candidates))
        evidence[looked_up] = self._evidence.of(candidates[looked_up], texts, named)
        columns = {
            FIRST: log_odds(candidates.p_first),
            BLEND: log_odds(candidates.p_second.round(6)),
            EVIDENCE: evidence,
            **(listed.features(candidates) if listed else {}),
        }
        return Ranking(settled, candidates, columns, looked_up, named)

    def finish(
        self, proposal: Proposal, kept: SpanTable, held: Sequence[Ruling] = ()
    ) -> list[Document]:
        """Entities are made last. Then come the rules' own, the ids and the relations."""
        tokens = proposal.tokens
        documents = list(map(Document, tokens.texts, kept.entities(tokens, self.first.labels)))
        documents = with_forced(documents, held, tokens, self.first.schema)
        documents = self.linker.link(documents) if self.linker else documents
        documents = with_relations(self.first, tokens, proposal.first, documents)
        return self.reranker.with_relation_scores(documents)

    def explained(self, trace: Trace) -> list[Document]:
        has_knowledge = self.knowledge is not None
        if lists := self.lists:  # Its evidence is the entry of each match.
            tokens, spans = trace.proposal.tokens, trace.proposal.spans
            named = lists.named(tokens.strings(spans.start, spans.end))
            ranking = Ranking(spans, spans, {}, np.ones(len(spans), bool), named)
            trace, has_knowledge = trace._replace(ranking=ranking), True
        return explained(
            trace, self.first.labels, self.sample.threshold, has_knowledge=has_knowledge
        )

    @property
    def lists(self) -> Lists | None:
        """The first look, if nothing was trained and it is the lists alone."""
        first: object = self.first
        return first if isinstance(first, Lists) else None

    @property
    def labels(self) -> list[str]:
        """The model's own, then any that only its rules give."""
        ruled = (r.label for r in self.rules.rules if r.rule == "always") if self.rules else ()
        return list(dict.fromkeys([*self.first.labels, *filter(None, ruled)]))

    @property
    def relation_labels(self) -> list[str]:
        return list(self.first.schema.relations)

    @property
    def max_characters(self) -> int:
        """The longest text that it takes."""
        scored = 1 if self.lists else len(self.first.labels)
        return min(MAX_TEXT_CHARACTERS, _MAX_CHARACTERS_TIMES_LABELS // scored)

    @property
    def batch_characters(self) -> int:
        """How much text keeps its processor busy."""
        return min(_GPU_CHUNK_CHARACTERS if self._on_gpu else CHUNK_CHARACTERS, self.max_characters)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds only the folder's path, and opens it again."""
        from relook.inference.loading import unpickled

        return unpickled, (self.folder, self.checksum)

    @property
    def _on_gpu(self) -> bool:
        return not self.lists and self.first.network.runtime == "cuda"

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.reranker.evidence, self.first.labels)
