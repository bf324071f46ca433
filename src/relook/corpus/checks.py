"""What is wrong with a corpus, found before any compute is spent."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from relook.corpus.splits import sentence_key
from relook.document import Document
from relook.errors import RelookError, warn
from relook.models.alignment import align
from relook.settings import DataSettings, EncoderSettings, Settings
from relook.text.units import Splitter, unit_kind

MAX_LABELS = 100

Splits = Mapping[str, Sequence[Document]]


def check_splits(splits: Splits, settings: Settings) -> None:
    _check_labels({name: label_counts(split) for name, split in splits.items()}, settings.data)
    keys = {name: list(map(sentence_key, split)) for name, split in splits.items()}
    for earlier, later in combinations(keys, 2):
        known = set(keys[earlier]) - {""}
        if copies := sum(key in known for key in keys[later]):
            warn(f"{copies} of the {later} texts also occur in {earlier}, which flatters scores.")
    splitter = plain_splitter(splits["train"], settings.encoder)
    for name, documents in splits.items():
        _check_reach(name, documents, splitter)


def label_counts(documents: Iterable[Document]) -> Counter[str]:
    return Counter(entity.label for document in documents for entity in document.entities)


def plain_splitter(train: Sequence[Document], settings: EncoderSettings) -> Splitter:
    """Cuts the units that the model will have. They do not depend on its vocabulary."""
    kind = unit_kind(settings.units, (document.text for document in train))
    return Splitter(Tokenizer(WordLevel({"?": 0}, "?")), kind=kind, unknown_id=0)


def _check_labels(labels: Mapping[str, Counter[str]], data: DataSettings) -> None:
    trained = labels["train"]
    if not trained:
        raise RelookError(f"{data.train}: no training text has an entity. Label some.")
    if len(trained) > MAX_LABELS:
        raise RelookError(
            f"{data.train}: {len(trained)} labels; the limit is {MAX_LABELS}. Merge some."
        )
    if not labels["dev"]:
        raise RelookError(
            f"{data.dev or data.train}: no dev text has an entity, so no model can be chosen. "
            "Give data.dev a labelled file, or raise data.dev_share."
        )
    for name, counts in labels.items():
        if unseen := ", ".join(sorted(counts.keys() - trained.keys())):
            warn(f"{name} has labels that training lacks, and they count as missed: {unseen}.")
    for one, other in combinations(sorted(trained), 2):
        if one.casefold() == other.casefold():
            warn(f"the labels {one} and {other} differ only in case, and are learnt as two.")


def _check_reach(name: str, documents: Sequence[Document], splitter: Splitter) -> None:
    labelled = (document for document in documents if document.entities)
    lost = [e for d in labelled for e in align(d.entities, splitter.split(d.text)).unreachable]
    if lost:
        warn(
            f"the tagger cannot represent {len(lost):,} of the {name} entities, such as "
            f"{lost[0].text[:60]!r}: they overlap a longer one, or start or end inside a word. "
            "For the latter, set encoder.units to characters."
        )
    if relations := sum(len(document.relations) for document in documents):
        warn(f"{name} has {relations:,} relations. The tagger learns and scores only entities.")
