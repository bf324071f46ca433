"""Learns from labelled text how mentions are linked."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from relook.document import Document, Entity
from relook.inference.linking import NEARLY_CERTAIN, Linker, LinkState, default_state
from relook.knowledge.names.keys import name_key
from relook.knowledge.names.table import NameTable
from relook.metrics import same_id

_CUTS = [percent / 100 for percent in range(50, 101, 5)]
_SUITING_SHARE = 0.25


def fit_linker(
    table: NameTable,
    train: Sequence[Document],
    dev: Sequence[Document],
    type_labels: Mapping[str, str] | None = None,
) -> LinkState:
    mentions = _with_prefixes(table, [entity for one in train for entity in one.entities])
    state = default_state(type_labels)
    state["links"], state["types"] = _training_links(mentions), _suiting_types(table, mentions)
    if table.has_ids:
        state["cut"] = _best_cut(Linker(table, state), dev)
    return state


def _with_prefixes(table: NameTable, mentions: list[Entity]) -> list[Entity]:
    """Ids as the table writes them. Mentions that are listed names show which prefixes it adds."""
    given = list(dict.fromkeys((one.text, one.id) for one in mentions if one.id))
    prefixes = Counter(
        str(entry.id).removesuffix(id)
        for (_, id), entries in zip(given, table.named([text for text, _ in given]), strict=True)
        for entry in entries
        if same_id(entry.id, id)
    )
    written = {
        id: next(
            (prefix + id for prefix, _ in prefixes.most_common() if table.with_id(prefix + id)), id
        )
        for _, id in given
    }
    return [replace(one, id=written[one.id]) if one.id else one for one in mentions]


def _training_links(mentions: list[Entity]) -> dict[str, dict[str, str]]:
    """A name that was given several ids is left to its context, unless one has most by far."""
    by_name = defaultdict(list)
    for mention in mentions:
        if mention.id is not None:
            by_name[mention.label, name_key(mention.text)].append(mention)
    links: dict[str, dict[str, str]] = {}
    for (label, _), alike in sorted(by_name.items()):
        [(id, count)] = Counter(mention.id for mention in alike).most_common(1)
        if id and count >= 0.75 * len(alike):
            links.setdefault(label, {})[alike[0].text] = id
    return links


def _suiting_types(table: NameTable, mentions: list[Entity]) -> dict[str, list[str]]:
    """A type suits each label that a fair share of its mentioned names have."""
    distinct = list(dict.fromkeys((one.label, one.text, one.id) for one in mentions))
    named = table.named([text for _, text, _ in distinct])
    labels_of: dict[str, Counter[str]] = defaultdict(Counter)
    for (label, _, id), namesakes in zip(distinct, named, strict=True):
        entries = table.with_id(id) if id else namesakes
        kinds = [{kind.casefold() for kind in entry.types} for entry in entries]
        # Of namesakes, only what they share is known to be meant.
        for kind in set.intersection(*kinds) if kinds else ():
            labels_of[kind][label] += 1
    types: dict[str, list[str]] = {}
    for kind, labels in sorted(labels_of.items()):
        for label, count in labels.items():
            if count >= _SUITING_SHARE * labels.total():
                types.setdefault(label, []).append(kind)
    return types


def _best_cut(linker: Linker, dev: Sequence[Document]) -> float:
    """A wrong id costs what a right one gains. Without evidence, the default stays."""
    with_ids = {e.label for document in dev for e in document.entities if e.id is not None}
    bare = [replace(one, entities=[replace(e, id=None) for e in one.entities]) for one in dev]
    gains = [
        (link.similarity, 1 if same_id(link.entry.id, entity.id) else -1)
        for document, links in zip(dev, linker.links(bare), strict=True)
        for entity, link in zip(document.entities, links, strict=True)
        if link and link.entry.id and entity.label in with_ids
    ]
    return max(
        _CUTS,
        key=lambda cut: (
            sum(gain for similarity, gain in gains if similarity >= cut),
            -abs(cut - NEARLY_CERTAIN),
        ),
    )
