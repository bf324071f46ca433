"""Looking up what is in doubt, reading again, and blending the two looks."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from relook.document import Hit
from relook.fusion.excerpts import excerpts
from relook.fusion.inputs import question_row
from relook.knowledge.source import KnowledgeSource, look_up
from relook.models.alignment import Outcome
from relook.models.model import Model
from relook.models.paths import Scores
from relook.models.rows import Row
from relook.settings import FusionSettings
from relook.text.windows import Window
from relook.uncertainty.questions import Question
from relook.uncertainty.readings import Reading

# The second look's scores for each window that it read.
Answer = dict[Window, Scores]
Asked = Sequence[tuple[Reading, Sequence[Question]]]


@dataclass(frozen=True)
class SecondLook:
    model: Model
    source: KnowledgeSource | None
    hits: int
    settings: FusionSettings
    # The units that it reads on each side of a doubt. None is the whole window.
    context: int | None = None

    @property
    def overrules(self) -> bool:
        """Excerpts are read by a student's teacher, which may correct what was never doubted."""
        return self.context is not None

    def look_up(self, asked: Asked) -> dict[str, list[Hit]]:
        if self.source is None or not self.settings.retrieval:
            return {}
        queries = (query for _, questions in asked for q in questions for query in q.queries)
        return look_up(self.source, queries, self.hits)

    def answer(self, asked: Asked, hits: Mapping[str, Sequence[Hit]]) -> list[Answer]:
        asked = self._narrowed(asked)
        keys, rows = self._rows(asked, hits)
        scores = dict(zip(rows, self.model.score(list(rows.values())), strict=True))
        answers = []
        for reading, questions in asked:
            windows: dict[Window, list[Scores]] = {}
            for question in questions:
                windows.setdefault(question.window, []).append(scores[keys[reading, question]])
            answers.append({w: reading.outcome.mean(each) for w, each in windows.items()})
        return answers

    def cost(self, asked: Asked, hits: Mapping[str, Sequence[Hit]]) -> float:
        """How many pieces it reads, for each piece of the texts."""
        read = sum(map(len, self._rows(self._narrowed(asked), hits)[1].values()))
        return read / max(sum(len(p) for reading, _ in asked for p in reading.units.pieces), 1)

    def _narrowed(self, asked: Asked) -> Asked:
        if self.context is None:
            return asked
        return [(reading, list(excerpts(questions, self.context))) for reading, questions in asked]

    def _rows(
        self, asked: Asked, hits: Mapping[str, Sequence[Hit]]
    ) -> tuple[dict[tuple[Reading, Question], Hashable], dict[Hashable, Row]]:
        """Each question's key, and each key's row. Questions that read alike share a row."""
        keys: dict[tuple[Reading, Question], Hashable] = {}
        rows: dict[Hashable, Row] = {}
        for reading, question in dict.fromkeys((r, q) for r, qs in asked for q in qs):
            row = question_row(self.model, reading.units, question, hits, self.settings)
            key = keys[reading, question] = (*map(tuple, (row.ids, row.hints, row.positions)),)
            rows[key] = row
        return keys, rows


def rereading(base: Model, context: int | None) -> SecondLook:
    """A base model as the second look: it reads the text alone, with no hints and no knowledge."""
    plain = FusionSettings(retrieval=False, label_embedding=False)
    return SecondLook(base, None, 0, plain, context)


def blend_all(
    model: Model, asked: Asked, answers: Sequence[Answer], weight: float
) -> list[Outcome]:
    outcomes = [blend(r.outcome, a, weight) for (r, _), a in zip(asked, answers, strict=True)]
    model.decode_together(outcomes)
    return outcomes


def blend(first: Outcome, answer: Answer, weight: float) -> Outcome:
    """A weighted mean of the two looks' scores. `weight` is the second's share."""
    if not answer:
        return first
    scores = first.scores.copy()
    for window, second in answer.items():
        scores[window.core] += weight * (second[window.core_within] - scores[window.core])
    return first.rescored(scores)
