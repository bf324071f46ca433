"""For the fast profile: a question cut down to its regions and their surroundings."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from relook.inference.uncertainty import Question, Region
from relook.models.windows import Window


def excerpts(questions: Sequence[Question], context: int) -> Iterator[Question]:
    """Each keeps `context` tokens on either side of its regions. Those that would meet are one."""
    for _, group in groupby(questions, key=attrgetter("window")):
        alike = list(group)
        runs: list[list[Region]] = []
        for start, end in (region for question in alike for region in question.regions):
            if not runs or start - runs[-1][-1][1] > 2 * context:
                runs.append([])
            runs[-1].append((start, end))
        yield from (_around(run, alike[0], context) for run in runs)


def _around(regions: Sequence[Region], question: Question, context: int) -> Question:
    whole, start, end = question.window, regions[0][0], regions[-1][1]
    # The inner half of the context is answered too, since an entity may reach into it.
    window = Window(
        max(start - context, whole.start),
        min(end + context, whole.end),
        max(start - context // 2, whole.core_start),
        min(end + context // 2, whole.core_end),
    )
    provisional = question.provisional[window.start - whole.start : window.end - whole.start]
    return Question(window, provisional, tuple(regions), queries=())
