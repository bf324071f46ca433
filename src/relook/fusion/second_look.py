"""Looking up what is in doubt, reading again, and blending the two looks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relook.fusion.inputs import question_row
from relook.fusion.model import FusionTagger
from relook.knowledge.source import KnowledgeSource, look_up
from relook.models.lattice import Lattice, Scores
from relook.settings import FusionSettings
from relook.text.windows import Window
from relook.uncertainty.questions import Question
from relook.uncertainty.readings import Reading

# The second look's log-probabilities for each window that it read.
Answer = dict[Window, Scores]


@dataclass(frozen=True)
class SecondLook:
    tagger: FusionTagger
    source: KnowledgeSource
    hits: int
    settings: FusionSettings

    def answer(self, asked: Sequence[tuple[Reading, Sequence[Question]]]) -> list[Answer]:
        passes = list(
            dict.fromkeys((r, question) for r, questions in asked for question in questions)
        )
        queries = [query for _, question in passes for query in question.queries]
        hits = look_up(self.source, queries, self.hits) if self.settings.retrieval else {}
        rows = [question_row(self.tagger, r.units, q, hits, self.settings) for r, q in passes]
        scores = dict(zip(passes, self.tagger.score(rows), strict=True))
        return [_averaged([(q.window, scores[r, q]) for q in questions]) for r, questions in asked]


def blend(first: Lattice, answer: Answer, weight: float) -> Lattice:
    """A weighted mean of the two looks' log-probabilities. `weight` is the second's share."""
    if not answer:
        return first
    scores = first.scores.copy()
    for window, second in answer.items():
        scores[window.core] = (1 - weight) * scores[window.core] + weight * second[
            window.core_within
        ]
    return Lattice(scores, first.tags)


def _averaged(passes: Sequence[tuple[Window, Scores]]) -> Answer:
    """The mean distribution, where several passes read one window."""
    windows: dict[Window, list[Scores]] = {}
    for window, scores in passes:
        windows.setdefault(window, []).append(scores)
    return {w: np.logaddexp.reduce(each) - np.log(len(each)) for w, each in windows.items()}
