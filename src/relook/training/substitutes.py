"""Names that could stand in a training text in place of a label's own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from relook.document import Document, Hit
from relook.inference.features import fact_features, look_up_names
from relook.inference.reranker import BIAS, Weights
from relook.knowledge.source import KnowledgeSource
from relook.knowledge.terms import without_sense
from relook.training.logistic import Features, fit

_ENTRIES_DRAWN = 100_000
# In log-odds. Without it, the commonest label would take every entry whose facts say nothing.
_LEAST_SUPPORT = 1.0
# Fewer would be learnt by heart.
_FEWEST_NAMES = 20
_WIDE_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")


def substitutes(
    corpus: Sequence[Document], source: KnowledgeSource | None, seed: int
) -> dict[str, list[str]]:
    """For each label, entries whose facts are like its mentions'. Failing that, its mentions."""
    mentions = dict.fromkeys((e.text, e.label) for one in corpus for e in one.entities)
    entries = look_up_names(source, (text for text, _ in mentions))
    own, known = defaultdict[str, set[str]](set), defaultdict[str, list[Features]](list)
    for text, label in mentions:
        own[label].add(text)
        if any(entry.text for entry in entries.get(text, ())):
            known[label].append(fact_features(entries[text]))
    drawn = source.sample(_ENTRIES_DRAWN, seed) if source and known else []
    weights = {label: _label_weights(label, known, drawn) for label in known}
    alike = defaultdict[str | None, set[str]](set)
    for entry in drawn:
        alike[_label_of(entry, weights)].add(_name(entry))
    return {
        label: sorted(alike[label] if len(alike[label]) >= _FEWEST_NAMES else names)
        for label, names in own.items()
    }


def _label_weights(
    label: str, known: Mapping[str, Sequence[Features]], drawn: Sequence[Hit]
) -> Weights:
    own = known[label]
    others = [facts for other in known if other != label for facts in known[other]]
    # A lone label has only entries at large to differ from.
    others = others or [fact_features([hit]) for hit in drawn[:: len(drawn) // len(own) + 1]]
    truths = [True] * len(own) + [False] * len(others)
    return fit([*own, *others], truths, trusted=[], penalty=0.5)


def _label_of(entry: Hit, weights: Mapping[str, Weights]) -> str | None:
    facts = fact_features([entry])
    odds, label = max(
        (own[BIAS] + sum(own.get(name, 0) * value for name, value in facts.items()), label)
        for label, own in weights.items()
    )
    return label if odds > max(0, weights[label][BIAS] + _LEAST_SUPPORT) else None


def _name(entry: Hit) -> str:
    """The title as it is spelt, less its sense."""
    return entry.title[: len(without_sense(entry.title.translate(_WIDE_BRACKETS)))]
