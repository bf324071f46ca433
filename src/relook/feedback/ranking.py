"""Which unlabelled texts are most worth a person's time."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from relook.knowledge.terms import fold
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import sample_marginals

_GRAM = 3
_NEAR_DUPLICATE = 0.6


def uncertainty(reading: Reading) -> float:
    """The errors that the first look expects of itself, over the root of the text's length.

    Undivided, long texts would always lead; divided by the length, fragments would.
    """
    expected_errors = sum(candidate.weight for candidate in sample_marginals(reading.outcome))
    return expected_errors / math.sqrt(max(len(reading.units), 1))


def distinct(texts: Iterable[str]) -> Iterator[str]:
    """Each text that is not nearly the same as one before it, by the overlap of their trigrams."""
    holders = defaultdict[str, list[int]](list)
    sizes: list[int] = []
    for text in texts:
        plain = re.sub(r"\d+", "0", fold(text))
        grams = {plain[start : start + _GRAM] for start in range(max(len(plain) - _GRAM, 0) + 1)}
        shared = Counter(earlier for gram in grams for earlier in holders.get(gram, ()))
        if all(
            n / (len(grams) + sizes[other] - n) < _NEAR_DUPLICATE for other, n in shared.items()
        ):
            for gram in grams:
                holders[gram].append(len(sizes))
            sizes.append(len(grams))
            yield text
