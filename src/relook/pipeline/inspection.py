"""`relook check`: a workspace's data, knowledge and cost, before any training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from relook.document import Document
from relook.knowledge.base import all_statements
from relook.knowledge.elasticsearch.indices import Indices
from relook.knowledge.entries import Entry
from relook.knowledge.terms import fold, without_sense
from relook.knowledge.web import WebSearch
from relook.models.encoder_config import check_encoders
from relook.models.schema import find_schema
from relook.settings import KnowledgeSettings, Settings
from relook.training.checks import Splits, label_counts, plain_splitter
from relook.training.data import load_splits, load_unlabelled
from relook.training.estimate import training_seconds

# Keeps the check to seconds, however large the knowledge is.
_MAX_KNOWLEDGE_ROWS = 2_000_000


def inspect_workspace(settings: Settings) -> Iterator[str]:
    """Lines for people. Faults in the data are raised or warned of as `prepare` does."""
    splits = {name: split for name, split in load_splits(settings)[0].items() if split}
    unlabelled = load_unlabelled(settings, splits)
    yield from _label_table(splits)
    yield from _coverage(splits, settings.knowledge)
    check_encoders(settings)
    yield _duration(splits["train"], unlabelled, settings)


def _label_table(splits: Splits) -> Iterator[str]:
    counts = [label_counts(documents) for documents in splits.values()]
    yield "".join(f"{name:>9}" for name in splits)
    yield "".join(f"{len(documents):9,}" for documents in splits.values()) + "  texts"
    links = [Counter(r.label for d in split for r in d.relations) for split in splits.values()]
    for kind, table in (("", counts), (" (relation)", links)):
        for label in sorted(set().union(*table)):
            yield "".join(f"{count[label]:9,}" for count in table) + f"  {label}{kind}"


def _coverage(splits: Splits, knowledge: KnowledgeSettings) -> Iterator[str]:
    if knowledge.source == "web":
        WebSearch(knowledge).check()
        yield f"Knowledge: web search. Unsure spans are sent to {knowledge.url}."
        return
    if knowledge.is_server:
        built = len(Indices(knowledge).builds())
        yield f"Knowledge: {knowledge.url} answers. Indices built as {knowledge.index}: {built}."
    if not knowledge.files:
        yield "Knowledge: none. List files in knowledge.files."
        return
    mentions = {
        name: [fold(e.text) for d in split for e in d.entities] for name, split in splits.items()
    }
    unknown = set().union(*mentions.values())
    statements = all_statements(knowledge)
    for title, facts in islice(statements, _MAX_KNOWLEDGE_ROWS):
        folded = fold(title)
        unknown -= {folded, without_sense(folded), *map(fold, Entry(title, facts).aliases)}
    partly = f" in its first {_MAX_KNOWLEDGE_ROWS:,} rows" if next(statements, None) else ""
    for name, names in mentions.items():
        known = sum(mention not in unknown for mention in names)
        share = known / max(len(names), 1)
        yield f"Knowledge{partly} names {known:,} of {len(names):,} {name} mentions ({share:.0%})."


def _duration(train: Sequence[Document], unlabelled: Sequence[str], settings: Settings) -> str:
    splitter = plain_splitter(train, settings.encoder)
    some = train[:: len(train) // 1000 + 1]
    units = len(splitter.split([document.text for document in some])) * len(train) // len(some)
    tails = find_schema(train).tails if settings.task == "span" else {}
    subjects = sum(bool(tails.get(e.label)) for document in train for e in document.entities)
    more = sum(map(len, unlabelled)) / sum(len(document.text) for document in train)
    names = len({(e.text, e.label) for document in train for e in document.entities})
    seconds = training_seconds(
        settings, texts=len(train), units=units, subjects=subjects, names=names, unlabelled=more
    )
    if seconds is None:
        return "Training time: unknown."
    return f"Training time on this machine: roughly {max(round(seconds / 60), 1):,} min."
