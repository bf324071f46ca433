"""The one path from text to entities and relations, for users and for evaluation alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from relook.chunks import MAX_TEXT_CHARACTERS, in_chunks
from relook.document import Document, Entity, Hit
from relook.fusion.second_look import Asked, SecondLook, blend_all
from relook.knowledge.source import KnowledgeSource, OutageError
from relook.models.model import Model
from relook.models.span.relations import link
from relook.scorer.deciding import clash_of, decide
from relook.scorer.features import Names, look_up_names
from relook.scorer.rivals import Contest, contest, no_contest
from relook.scorer.weights import Scorer
from relook.settings import SampleSettings
from relook.uncertainty.questions import Question, ask
from relook.uncertainty.readings import Reading, first_look

# A text's scores take up to about 500 bytes a unit and label.
_MAX_CHARACTERS_TIMES_LABELS = 20_000_000


@dataclass(frozen=True)
class Trace:
    """A prediction and how it came about. `hits` and `names` may hold other texts' too."""

    reading: Reading
    threshold: float
    questions: list[Question]
    hits: Mapping[str, Sequence[Hit]]
    rivals: list[Entity]
    names: Names
    used_knowledge: bool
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
    scorer: Scorer = field(default_factory=Scorer)
    knowledge: KnowledgeSource | None = None

    @property
    def max_characters(self) -> int:
        return min(MAX_TEXT_CHARACTERS, _MAX_CHARACTERS_TIMES_LABELS // len(self.base.tags.labels))

    def trace(self, texts: Iterable[str], *, fall_back: bool = True) -> Iterator[Trace]:
        """With `fall_back`, texts keep their first look while the knowledge source is down."""
        clash = clash_of(self.base)
        for chunk in in_chunks(texts):
            asked = [(r, self._questions(r)) for r in first_look(self.base, chunk, self.sample)]
            outage = None
            try:
                contests, hits = self._look_again(asked)
                names = look_up_names(self.knowledge, (r for c in contests for r in c.rivals))
            except OutageError as error:
                if not fall_back:
                    raise
                outage = f"first look only: {error}"
                contests, hits, names = [no_contest(r, r.outcome) for r, _ in asked], {}, {}
            documents = [
                Document(
                    text, decide(self.scorer, c, c.opinions(names, self.scorer.evidence), clash)
                )
                for text, c in zip(chunk, contests, strict=True)
            ]
            units, firsts = [r.units for r, _ in asked], [r.outcome for r, _ in asked]
            linked = link(self.base, units, firsts, documents)
            for (reading, questions), one, final in zip(asked, contests, linked, strict=True):
                final = replace(final, fallback=outage if questions else None)
                found = (hits, one.rivals, names, self.knowledge is not None and not outage)
                yield Trace(reading, self.sample.threshold, questions, *found, final)

    def _questions(self, reading: Reading) -> list[Question]:
        if self.second is None and not self.scorer.weighs_rivals:
            return []
        return ask(self.base, reading, reading.components(self.sample.threshold), self.sample)

    def _look_again(self, asked: Asked) -> tuple[list[Contest], dict[str, list[Hit]]]:
        hits = self.second.look_up(asked) if self.second else {}
        answers = self.second.answer(asked, hits) if self.second else [{} for _ in asked]
        outcomes = blend_all(self.base, asked, answers, self.blend)
        overruling = self.second is not None and self.second.overrules
        contests = []
        for (reading, questions), blended in zip(asked, outcomes, strict=True):
            if self.scorer.weighs_rivals:
                contests.append(contest(reading, blended, questions, overruling=overruling))
            else:
                contests.append(no_contest(reading, blended))
        return contests, hits
