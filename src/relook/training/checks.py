"""What is wrong with a corpus, found before any compute is spent."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations

from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from relook.corpus.splits import sentence_key
from relook.document import Document
from relook.errors import RelookError, warn
from relook.models.alignment import align, align_nested
from relook.models.span.schema import find_schema
from relook.settings import DataSettings, EncoderSettings, Settings, SpanSettings
from relook.text.units import Splitter, unit_kind
from relook.text.windows import range_around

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
        _check_reach(name, documents, splitter, settings.span_in_use)
        if settings.task == "span":
            _check_distances(name, documents, splitter, settings.encoder.window)
    if settings.task == "span":
        _check_schema(splits, settings)
    if not settings.folds and (settings.knowledge.files or settings.knowledge.url):
        warn("folds is empty, so no second look is trained, and the knowledge is not used.")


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


def _check_reach(
    name: str, documents: Sequence[Document], splitter: Splitter, span: SpanSettings | None
) -> None:
    aligned = partial(align_nested, max_length=span.max_length) if span else align
    labelled = (document for document in documents if document.entities)
    lost = [e for d in labelled for e in aligned(d.entities, splitter.split(d.text)).unreachable]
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
    """Counted in units. Some take several pieces of the window, so this is the least."""
    far = 0
    for document in (document for document in documents if document.relations):
        units = splitter.split(document.text)
        spans = [units.covering(entity.start, entity.end) for entity in document.entities]
        for head, tail in ((spans[r.head], spans[r.tail]) for r in document.relations):
            if head[0] < head[1] and len(units) > window:
                first, end = range_around(units, *head, window)
                far += not first <= tail[0] < tail[1] <= end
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
