"""The one path from text to entities, for users and for evaluation alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relook.document import Document
from relook.fusion.second_look import Answer, SecondLook, blend
from relook.models.alignment import decode
from relook.models.tagger import Tagger
from relook.settings import SampleSettings
from relook.text.chunks import MAX_TEXT_CHARACTERS, in_chunks
from relook.uncertainty.questions import ask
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

    def trace(self, texts: Iterable[str]) -> Iterator[Trace]:
        for chunk in in_chunks(texts):
            readings = first_look(self.base, chunk, self.sample)
            for reading, answer in zip(readings, self._answers(readings), strict=True):
                final = decode(reading.units, blend(reading.lattice, answer, self.blend))
                yield Trace(reading, bool(answer), final)

    def _answers(self, readings: list[Reading]) -> list[Answer]:
        if self.second is None:
            return [{} for _ in readings]
        threshold = self.sample.threshold
        return self.second.answer(
            [(r, ask(self.base, r, r.components(threshold), self.sample)) for r in readings]
        )
