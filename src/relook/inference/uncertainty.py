"""Where the first look is unsure, and what it asks the second."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relook.arrays import Flags, Floats, Ints, covered, merged, overlapping
from relook.models.model import Model
from relook.models.schema import Schema
from relook.models.spans import SpanTable
from relook.models.tags import tag_path
from relook.models.windows import Window
from relook.settings import SampleSettings
from relook.tokenization import TokenBatch

# An uncertain region: a range of tokens, end exclusive.
Region = tuple[int, int]

# More would leave each too little of the room for knowledge.
MAX_REGIONS_A_PASS = 6


class Samples(NamedTuple):
    """Other readings than the first look's. One threshold on `weight` serves every sampler.

    Row k of `spans` is one that sample `of[k]` adds or, if the first look has it, takes away.
    """

    weight: Floats
    of: Ints
    spans: SpanTable

    def disputed(self, threshold: float) -> SpanTable:
        return self.spans[self.weight[self.of] > threshold].joined()


class Question(NamedTuple):
    """One pass of the second look: a window, its provisional tags, and what is unsure there."""

    window: Window
    provisional: Ints
    regions: tuple[Region, ...]
    queries: tuple[str, ...]

    def moved(self, tokens: int) -> "Question":
        """For a batch in which its text lies so many tokens later."""
        regions = tuple((start + tokens, end + tokens) for start, end in self.regions)
        return self._replace(window=Window(*(at + tokens for at in self.window)), regions=regions)

    @property
    def unsure(self) -> Flags:
        """For each token of the window."""
        flags = np.zeros(len(self.provisional), bool)
        for start, end in self.regions:
            flags[start - self.window.start : end - self.window.start] = True
        return flags


def sample_marginals(spans: SpanTable, schema: Schema) -> Samples:
    """A sample a span: a predicted one taken away, or another put in place of those in its way."""
    others, predicted = np.flatnonzero(~spans.first), np.flatnonzero(spans.first)
    added, displaced = schema.clashes(spans[others], spans[predicted])
    each = np.arange(len(spans))
    return Samples(
        np.where(spans.first, 1 - spans.p_first, spans.p_first),
        np.concatenate([each, others[added]]),
        spans[np.concatenate([each, predicted[displaced]])],
    )


def merged_regions(start: Ints, end: Ints, tokens: TokenBatch) -> list[Region]:
    """Ranges that overlap or touch become one, but only within a text."""
    text = tokens.text[start]
    apart, ends = merged(start + text, end + text)
    text = (
        np.searchsorted(tokens.text_offset + np.arange(len(tokens.texts) + 1), apart, "right") - 1
    )
    return list(zip((apart - text).tolist(), (ends - text).tolist(), strict=True))


def uncertain_regions(samples: Samples, threshold: float, tokens: TokenBatch) -> list[Region]:
    disputed = samples.disputed(threshold)
    return merged_regions(disputed.start, disputed.end, tokens)


def edges_of(regions: Sequence[Region]) -> tuple[Ints, Ints]:
    start, end = np.array(regions, np.int64).reshape(-1, 2).T
    return start, end


def unsure_tokens(questions: Sequence[Question], length: int) -> Flags:
    start, end = edges_of([region for question in questions for region in question.regions])
    return covered(start, end, length)


def ask(
    model: Model,
    tokens: TokenBatch,
    spans: SpanTable,
    regions: Sequence[Region],
    settings: SampleSettings,
) -> list[Question]:
    """Questions for each window whose core has a region, or for all without `uncertainty`."""
    windows, (start, end) = model.windows(tokens), edges_of(regions)
    which = np.arange(len(windows))
    if settings.uncertainty:
        which, near = overlapping(windows[:, 2], windows[:, 3], start, end)
        start = np.maximum(start[near], windows[which, 0])
        end = np.minimum(end[near], windows[which, 1])
    else:
        start, end = windows[:, 0], windows[:, 1]
    masked, queries = (
        list(zip(start.tolist(), end.tolist(), strict=True)),
        tokens.strings(start, end),
    )
    path = tag_path(spans[spans.first], len(tokens))
    size = MAX_REGIONS_A_PASS if settings.components == "together" else 1
    numbers, firsts, counts = np.unique(which, return_index=True, return_counts=True)
    questions = []
    for edges, first, count in zip(
        windows[numbers].tolist(), firsts.tolist(), counts.tolist(), strict=True
    ):
        window = Window(*edges)
        for at in range(first, first + count, size):
            group = slice(at, min(at + size, first + count))
            asked = tuple(masked[group]), tuple(dict.fromkeys(queries[group]))
            questions.append(Question(window, path[window.start : window.end], *asked))
    return questions
