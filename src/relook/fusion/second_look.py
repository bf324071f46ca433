"""Looking up what is in doubt, reading again, and blending the two looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relook.document import Hit
from relook.fusion.inputs import question_row
from relook.knowledge.source import KnowledgeSource, look_up
from relook.models.alignment import Outcome
from relook.models.model import Model
from relook.models.paths import Scores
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

    def look_up(self, asked: Asked) -> dict[str, list[Hit]]:
        if self.source is None or not self.settings.retrieval:
            return {}
        queries = (query for _, questions in asked for q in questions for query in q.queries)
        return look_up(self.source, queries, self.hits)

    def answer(self, asked: Asked, hits: Mapping[str, Sequence[Hit]]) -> list[Answer]:
        passes = list(dict.fromkeys((r, q) for r, questions in asked for q in questions))
        rows = [question_row(self.model, r.units, q, hits, self.settings) for r, q in passes]
        # Repeated texts give the same row, and so do a window's questions if they go unhinted.
        keys = [(tuple(row.ids), tuple(row.hints), tuple(row.positions)) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        scored = dict(zip(distinct, self.model.score(list(distinct.values())), strict=True))
        scores = {one: scored[key] for one, key in zip(passes, keys, strict=True)}
        answers = []
        for reading, questions in asked:
            windows: dict[Window, list[Scores]] = {}
            for question in questions:
                windows.setdefault(question.window, []).append(scores[reading, question])
            answers.append({w: reading.outcome.mean(each) for w, each in windows.items()})
        return answers

    def cost(self, asked: Asked) -> float:
        """At most how many pieces it reads, for each piece of the texts."""
        knowledge = self.settings.knowledge_pieces if self.settings.retrieval else 0
        read = sum(
            knowledge + sum(map(len, reading.units.pieces[q.window.start : q.window.end]))
            for reading, questions in asked
            for q in questions
        )
        return read / max(sum(len(p) for reading, _ in asked for p in reading.units.pieces), 1)


def rereading(base: Model) -> SecondLook:
    """A base model as the second look: it reads the window, with no hints and no knowledge."""
    return SecondLook(base, None, 0, FusionSettings(retrieval=False, label_embedding=False))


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
