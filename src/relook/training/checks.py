"""What is wrong with a corpus, found before any compute is spent."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from relook.corpus.splits import sentence_key
from relook.document import Document
from relook.errors import RelookError, warn
from relook.models.model import exact_spans, teachable
from relook.models.schema import Schema, find_schema
from relook.models.spans import token_ranges
from relook.models.windows import range_around
from relook.settings import DataSettings, EncoderSettings, Settings, SpanSettings
from relook.tokenization import Splitter, token_kind

MAX_LABELS = 100
# With fewer, an F1 near 80 has a standard error of more than 4 points.
_FEWEST_DEV_MENTIONS = 100

Splits = Mapping[str, Sequence[Document]]


def check_splits(splits: Splits, settings: Settings) -> None:
    _check_labels({name: label_counts(split) for name, split in splits.items()}, settings.data)
    check_type_labels(settings.knowledge.labels, splits["train"])
    keys = {name: list(map(sentence_key, split)) for name, split in splits.items()}
    for earlier, later in combinations(keys, 2):
        known = set(keys[earlier]) - {""}
        if copies := sum(key in known for key in keys[later]):
            warn(f"{copies} of the {later} texts also occur in {earlier}, which flatters scores.")
    splitter = plain_splitter(splits["train"], settings.encoder)
    for name, documents in splits.items():
        _check_reach(name, documents, splitter, settings.span_in_use)
        if settings.task == "span":
            _check_distances(name, documents, splitter, settings.encoder.window)
    if settings.task == "span":
        _check_schema(splits, settings)
    if (settings.knowledge.files or settings.knowledge.url) and not (
        settings.folds or settings.uses_names
    ):
        warn("with no folds and no name matches, the knowledge gives only ids.")


def check_type_labels(type_labels: Mapping[str, str], train: Sequence[Document]) -> None:
    labels = sorted(label_counts(train))
    for kind, label in type_labels.items():
        if label not in labels:
            raise RelookError(
                f"knowledge.labels gives the type {kind!r} the label {label!r}, which no training "
                f"text has. Choose one of: {', '.join(labels)}."
            )


def label_counts(documents: Iterable[Document]) -> Counter[str]:
    return Counter(entity.label for document in documents for entity in document.entities)


def plain_splitter(train: Sequence[Document], settings: EncoderSettings) -> Splitter:
    """Cuts the tokens that the model will have. They do not depend on its vocabulary."""
    return Splitter(kind=token_kind(settings.units, [document.text for document in train]))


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
    if (mentions := labels["dev"].total()) < _FEWEST_DEV_MENTIONS:
        warn(
            f"dev has only {mentions} mentions, which is too few to choose on: its scores are "
            f"largely luck. Give it {_FEWEST_DEV_MENTIONS} or more, by data.dev or data.dev_share."
        )
    for name, counts in labels.items():
        if unseen := ", ".join(sorted(counts.keys() - trained.keys())):
            warn(f"{name} has labels that training lacks, and they count as missed: {unseen}.")
    for one, other in combinations(sorted(trained), 2):
        if one.casefold() == other.casefold():
            warn(f"the labels {one} and {other} differ only in case, and are learnt as two.")


def _check_reach(
    name: str, documents: Sequence[Document], splitter: Splitter, span: SpanSettings | None
) -> None:
    tokens, flat = (
        splitter.split([one.text for one in documents]),
        Schema(find_schema(documents).labels),
    )
    exact = exact_spans(documents, tokens, flat.labels)
    taught = exact[
        exact.among(teachable(documents, tokens, flat, span.max_length if span else None))
    ]
    lost = [
        entity
        for document, kept in zip(documents, taught.entities(tokens, flat.labels), strict=True)
        for places in [{(e.start, e.end, e.label) for e in kept}]
        for entity in document.entities
        if (entity.start, entity.end, entity.label) not in places
    ]
    if lost:
        model, cause = (
            ("span extractor", "are longer than span.max_length")
            if span
            else ("tagger", "overlap a longer one, which needs `task: span`")
        )
        warn(
            f"the {model} cannot represent {len(lost):,} of the {name} entities, such as "
            f"{lost[0].text[:60]!r}: they {cause}, or start or end inside a word. "
            "For the latter, set encoder.units to characters."
        )
    if not span and (relations := sum(len(document.relations) for document in documents)):
        warn(
            f"{name} has {relations:,} relations. The tagger learns and scores only entities; "
            "set task to span for both."
        )


def _check_distances(
    name: str, documents: Sequence[Document], splitter: Splitter, window: int
) -> None:
    """Counted in tokens. Some take several pieces of the window, so this is the least."""
    tokens = splitter.split([document.text for document in documents])
    heads = token_ranges([[d.entities[r.head] for r in d.relations] for d in documents], tokens)
    tails = token_ranges([[d.entities[r.tail] for r in d.relations] for d in documents], tokens)
    far = 0
    for start, end, tail_start, tail_end in zip(*heads, *tails, strict=True):
        if start < end:
            first, last = range_around(tokens, start, end, window)
            far += not first <= tail_start <= tail_end <= last
    if far:
        warn(
            f"at least {far:,} of the {name} relations have a tail outside the window around "
            "their head. They will be missed, unless you can raise encoder.window."
        )


def _check_schema(splits: Splits, settings: Settings) -> None:
    schema = find_schema(splits["train"])
    if len(schema.relations) > MAX_LABELS:
        raise RelookError(
            f"{settings.data.train}: {len(schema.relations)} kinds of relation; the limit is "
            f"{MAX_LABELS}. Merge some."
        )
    if unused := ", ".join(
        sorted(settings.span.prompts.keys() - {*schema.labels, *schema.relations})
    ):
        warn(f"span.prompts has labels that training lacks: {unused}. Check their spelling.")
    for name, documents in splits.items():
        ends = [(d.entities[r.head], r, d.entities[r.tail]) for d in documents for r in d.relations]
        lost = [
            link.label
            for head, link, tail in ends
            if tail.label not in schema.tails.get(head.label, {}).get(link.label, ())
            or head == tail
        ]
        if lost:
            warn(
                f"{len(lost):,} of the {name} relations, such as a {lost[0]}, join labels that no "
                "training relation of their kind does, or an entity to itself. They will be missed."
            )
