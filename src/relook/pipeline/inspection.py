"""`relook check`: a workspace's data, knowledge, rules and cost, before any training."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from relook.document import Document
from relook.inference.rules import rulings
from relook.knowledge.elasticsearch.indices import Indices
from relook.knowledge.entries import Entry
from relook.knowledge.names.table import NameTable, NameTableWriter, warn_of_missing_types
from relook.knowledge.readers.files import all_statements, describe_files
from relook.knowledge.readers.rule_files import read_rules
from relook.knowledge.rules import Rule, Rules
from relook.knowledge.web import WebSearch
from relook.models.encoder_config import check_encoders
from relook.models.schema import find_schema
from relook.pipeline.defaults import enough_epochs
from relook.pipeline.stages import stage_names
from relook.pipeline.timing import minutes, run_seconds
from relook.settings import KnowledgeSettings, Settings
from relook.tokenization import Splitter
from relook.training.checks import Splits, label_counts, plain_splitter
from relook.training.data import load_splits, load_unlabelled
from relook.training.estimate import machine_speed, training_operations

# Keeps the check short, however large the knowledge is.
_MAX_KNOWLEDGE_ROWS = 2_000_000
_RULES_SHOWN = 20


def inspect_workspace(settings: Settings) -> Iterator[str]:
    """Lines for people. Faults in the data are raised or warned of as `prepare` does."""
    splits = {name: split for name, split in load_splits(settings)[0].items() if split}
    train, unlabelled = splits.get("train", []), load_unlabelled(settings, splits)
    splitter = plain_splitter(train, settings.encoder)
    if splits:
        yield from _label_table(splits)
    yield from _knowledge(splits, settings.knowledge, splitter)
    if rules := read_rules(settings.rules.files, settings.knowledge.encoding, "knowledge.encoding"):
        yield from _contradictions(rules, train, splitter)
    if settings.lists_only:
        yield "Training: none. With data.train null, the model is the lists and rules alone."
        return
    check_encoders(settings)
    if epochs := enough_epochs(len(train), settings).get("train.epochs"):
        yield f"Epochs: so few texts may need a train.epochs of {epochs} to give enough steps."
    yield _duration(splits, unlabelled, settings)


def _label_table(splits: Splits) -> Iterator[str]:
    counts = [label_counts(documents) for documents in splits.values()]
    yield "".join(f"{name:>9}" for name in splits)
    yield "".join(f"{len(documents):9,}" for documents in splits.values()) + "  texts"
    links = [Counter(r.label for d in split for r in d.relations) for split in splits.values()]
    for kind, table in (("", counts), (" (relation)", links)):
        for label in sorted(set().union(*table)):
            yield "".join(f"{count[label]:9,}" for count in table) + f"  {label}{kind}"


def _knowledge(splits: Splits, knowledge: KnowledgeSettings, splitter: Splitter) -> Iterator[str]:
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
    yield from describe_files(knowledge)
    if not (splits or knowledge.labels):
        return
    with TemporaryDirectory() as folder:
        statements, writer = all_statements(knowledge), NameTableWriter(Path(folder))
        for title, facts in islice(statements, _MAX_KNOWLEDGE_ROWS):
            writer.add(Entry(title, facts))
        writer.close()
        table = NameTable(Path(folder))
        partly = f" in its first {_MAX_KNOWLEDGE_ROWS:,} rows" if next(statements, None) else ""
        if not partly:
            warn_of_missing_types(table, knowledge.labels)
        for name, documents in splits.items():
            tokens = splitter.split([document.text for document in documents])
            matches = table.match(tokens)
            listed = set(tokens.places(matches.start, matches.end))
            mentions = [(n, e.start, e.end) for n, d in enumerate(documents) for e in d.entities]
            known = sum(mention in listed for mention in mentions)
            share = f"{known:,} of {len(mentions):,} {name} mentions"
            yield f"The knowledge{partly} lists {share} ({known / max(len(mentions), 1):.0%})."


def _contradictions(
    rules: Sequence[Rule], train: Sequence[Document], splitter: Splitter
) -> Iterator[str]:
    """The rules that bar a training entity, or force one that the labels lack."""
    tokens = splitter.split([document.text for document in train])
    against = defaultdict[Rule, list[str]](list)
    for start, end, rule in rulings(Rules(rules), tokens, find_schema(train)) if train else ():
        document, place = train[tokens.text[start]], (tokens.start[start], tokens.end[end - 1])
        labels = [e.label for e in document.entities if (e.start, e.end) == place]
        is_labelled = rule.label in labels if rule.label else bool(labels)
        if is_labelled != (rule.rule == "always"):
            written = document.text[place[0] : place[1]]
            against[rule].append(f"{written!r} is {labels[0] if labels else 'no entity'}")
    counted = f", of which {len(against):,} contradict training" if train else ""
    yield f"Rules: {len(rules):,}{counted}"
    for rule in sorted(against, key=lambda rule: -len(against[rule]))[:_RULES_SHOWN]:
        said, places = f"{rule.rule} {rule.label or 'an entity'}", against[rule]
        yield f"  {rule.place}: {said}, but {places[0]} (places: {len(places):,})"


def _duration(splits: Splits, unlabelled: Sequence[str], settings: Settings) -> str:
    if not (work := training_operations(settings, splits["train"], splits["dev"], unlabelled)):
        return "Training time: unknown."
    speed = machine_speed()
    seconds = {stage: operations / speed for stage, operations in work.items()}
    full = minutes(run_seconds(seconds, stage_names(settings.folds)))
    quick = minutes(run_seconds(seconds | {"train_fusion": 0}, stage_names([])))
    without = f", or {quick} with `folds: []`, as --quick sets" if settings.folds else ""
    return f"Training time on this machine: roughly {full}{without}."
