"""The one path from text to entities, for users and for evaluation alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from relook.document import Document
from relook.fusion.second_look import Answer, SecondLook, blend
from relook.knowledge.source import SourceError
from relook.models.alignment import decode
from relook.models.tagger import Tagger
from relook.settings import SampleSettings
from relook.text.chunks import MAX_TEXT_CHARACTERS, in_chunks
from relook.uncertainty.questions import Question, ask
from relook.uncertainty.readings import Reading, first_look

# A text's lattices take about 250 bytes a unit and label.
_MAX_CHARACTERS_TIMES_LABELS = 20_000_000


@dataclass(frozen=True)
class Trace:
    """A prediction and how it came about."""

    reading: Reading
    looked_up: bool
    final: Document


@dataclass(frozen=True)
class Looks:
    base: Tagger
    second: SecondLook | None
    sample: SampleSettings
    blend: float

    @property
    def max_characters(self) -> int:
        return min(MAX_TEXT_CHARACTERS, _MAX_CHARACTERS_TIMES_LABELS // len(self.base.tags.labels))

    def trace(self, texts: Iterable[str], *, fall_back: bool = True) -> Iterator[Trace]:
        """With `fall_back`, texts keep their first look while the knowledge source is down."""
        for chunk in in_chunks(texts):
            asked = [(r, self._questions(r)) for r in first_look(self.base, chunk, self.sample)]
            answers: list[Answer] = [{} for _ in asked]
            outage = None
            try:
                answers = self.second.answer(asked) if self.second else answers
            except SourceError as error:
                if not fall_back:
                    raise
                outage = f"first look only: {error}"
            for (reading, questions), answer in zip(asked, answers, strict=True):
                final = decode(reading.units, blend(reading.lattice, answer, self.blend))
                fallback = outage if questions else None
                yield Trace(reading, bool(answer), replace(final, fallback=fallback))

    def _questions(self, reading: Reading) -> list[Question]:
        if self.second is None:
            return []
        return ask(self.base, reading, reading.components(self.sample.threshold), self.sample)
