"""Cutting a question down to its doubts and their surroundings, so that less is read again."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from relook.text.windows import Window
from relook.uncertainty.components import Component
from relook.uncertainty.questions import Question


def excerpts(questions: Sequence[Question], context: int) -> Iterator[Question]:
    """Each keeps `context` units on either side of its doubts. Those that would meet are joined."""
    for _, group in groupby(questions, key=attrgetter("window")):
        alike = list(group)
        runs: list[list[Component]] = []
        for doubt in (component for question in alike for component in question.masked):
            if not runs or doubt.start - runs[-1][-1].end > 2 * context:
                runs.append([])
            runs[-1].append(doubt)
        yield from (_around(run, alike[0], context) for run in runs)


def _around(doubts: Sequence[Component], question: Question, context: int) -> Question:
    whole, start, end = question.window, doubts[0].start, doubts[-1].end
    # The inner half of the context is answered too, since an entity may reach into it.
    window = Window(
        max(start - context, whole.start),
        min(end + context, whole.end),
        max(start - context // 2, whole.core_start),
        min(end + context // 2, whole.core_end),
    )
    provisional = question.provisional[window.start - whole.start : window.end - whole.start]
    return Question(window, provisional, tuple(doubts), queries=())
