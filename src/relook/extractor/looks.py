"""The one path from text to entities and relations, for users and for evaluation alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from relook.document import Document, Hit
from relook.fusion.second_look import Answer, SecondLook, blend
from relook.knowledge.source import KnowledgeSource, SourceError
from relook.models.alignment import decode
from relook.models.model import Model
from relook.models.span.relations import link
from relook.settings import SampleSettings
from relook.text.chunks import MAX_TEXT_CHARACTERS, in_chunks
from relook.uncertainty.questions import Question, ask
from relook.uncertainty.readings import Reading, first_look

# A text's scores take up to about 500 bytes a unit and label.
_MAX_CHARACTERS_TIMES_LABELS = 20_000_000


@dataclass(frozen=True)
class Trace:
    """A prediction and how it came about. `hits` may hold other texts' queries too."""

    reading: Reading
    threshold: float
    questions: list[Question]
    hits: Mapping[str, Sequence[Hit]]
    final: Document

    @property
    def looked_up(self) -> bool:
        return bool(self.questions) and not self.final.fallback


@dataclass(frozen=True)
class Looks:
    base: Model
    second: SecondLook | None
    sample: SampleSettings
    blend: float

    @property
    def max_characters(self) -> int:
        return min(MAX_TEXT_CHARACTERS, _MAX_CHARACTERS_TIMES_LABELS // len(self.base.tags.labels))

    @property
    def knowledge(self) -> KnowledgeSource | None:
        return self.second.source if self.second and self.second.settings.retrieval else None

    def trace(self, texts: Iterable[str], *, fall_back: bool = True) -> Iterator[Trace]:
        """With `fall_back`, texts keep their first look while the knowledge source is down."""
        for chunk in in_chunks(texts):
            asked = [(r, self._questions(r)) for r in first_look(self.base, chunk, self.sample)]
            hits: dict[str, list[Hit]] = {}
            answers: list[Answer] = [{} for _ in asked]
            outage = None
            try:
                if self.second:
                    hits = self.second.look_up(asked)
                    answers = self.second.answer(asked, hits)
            except SourceError as error:
                if not fall_back:
                    raise
                outage = f"first look only: {error}"
            units = [reading.units for reading, _ in asked]
            entities = [
                decode(reading.units, blend(reading.outcome, answer, self.blend))
                for (reading, _), answer in zip(asked, answers, strict=True)
            ]
            for (r, questions), final in zip(asked, link(self.base, units, entities), strict=True):
                final = replace(final, fallback=outage if questions else None)
                yield Trace(r, self.sample.threshold, questions, hits, final)

    def _questions(self, reading: Reading) -> list[Question]:
        if self.second is None:
            return []
        return ask(self.base, reading, reading.components(self.sample.threshold), self.sample)
