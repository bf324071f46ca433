"""Looking up what is in doubt, reading again, and blending the two looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relook.document import Hit
from relook.fusion.inputs import question_row
from relook.knowledge.source import KnowledgeSource, look_up
from relook.models.alignment import Outcome
from relook.models.lattice import Scores
from relook.models.model import Model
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
    source: KnowledgeSource
    hits: int
    settings: FusionSettings

    def look_up(self, asked: Asked) -> dict[str, list[Hit]]:
        queries = (query for _, questions in asked for q in questions for query in q.queries)
        return look_up(self.source, queries, self.hits) if self.settings.retrieval else {}

    def answer(self, asked: Asked, hits: Mapping[str, Sequence[Hit]]) -> list[Answer]:
        passes = list(dict.fromkeys((r, q) for r, questions in asked for q in questions))
        rows = [question_row(self.model, r.units, q, hits, self.settings) for r, q in passes]
        scores = dict(zip(passes, self.model.score(rows), strict=True))
        answers = []
        for reading, questions in asked:
            windows: dict[Window, list[Scores]] = {}
            for question in questions:
                windows.setdefault(question.window, []).append(scores[reading, question])
            answers.append({w: reading.outcome.mean(each) for w, each in windows.items()})
        return answers


def blend(first: Outcome, answer: Answer, weight: float) -> Outcome:
    """A weighted mean of the two looks' scores. `weight` is the second's share."""
    if not answer:
        return first
    scores = first.scores.copy()
    for window, second in answer.items():
        scores[window.core] += weight * (second[window.core_within] - scores[window.core])
    return first.rescored(scores)
