"""The user's rules have the last word.

`never` beats `always`, and `always` beats the model. Of two `always` rules that clash, the longer
match wins, then the one further left, then the earlier rule.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relook.document import Document, Entity, overlap_search
from relook.knowledge.rules import Rule, Rules
from relook.models.schema import Schema
from relook.models.spans import SpanTable
from relook.tokenization import TokenBatch


class Ruling(NamedTuple):
    """A rule that holds for a range of tokens."""

    start: int
    end: int
    rule: Rule


def rulings(rules: Rules, tokens: TokenBatch, schema: Schema) -> list[Ruling]:
    """Every match of a `never` rule, and each of an `always` rule that wins."""
    start, end, number = rules.match(tokens)
    order = np.lexsort((number, start, start - end))
    columns = (column[order].tolist() for column in (start, end, number))
    found = [Ruling(first, last, rules.rules[n]) for first, last, n in zip(*columns, strict=True)]
    held = [one for one in found if one.rule.rule == "never"]
    barred = {(first, last, rule.label) for first, last, rule in held}
    over = defaultdict[int, list[Entity]](list)
    for first, last, rule in (one for one in found if one.rule.rule == "always"):
        span = Entity(first, last, rule.label or "", "")
        near = (other for token in range(first, last) for other in over[token])
        is_barred = not barred.isdisjoint([(first, last, None), (first, last, rule.label)])
        if not is_barred and not any(schema.clash(span, other) for other in near):
            held.append(Ruling(first, last, rule))
            for token in range(first, last):
                over[token].append(span)
    return held


def barred_spans(held: Sequence[Ruling], labels: Sequence[str]) -> SpanTable:
    rows = [
        (start, end, number)
        for start, end, rule in held
        for number, label in enumerate(labels)
        if rule.rule == "never" and rule.label in (None, label)
    ]
    return SpanTable.of(*np.array(rows, np.int64).reshape(-1, 3).T)


def with_forced(
    documents: Sequence[Document], held: Sequence[Ruling], tokens: TokenBatch, schema: Schema
) -> list[Document]:
    """A rule's label need not be one that the model knows."""
    forced, changed = defaultdict(list), list(documents)
    for start, end, rule in (one for one in held if one.rule.rule == "always"):
        text, first, last = (
            int(tokens.text[start]),
            int(tokens.start[start]),
            int(tokens.end[end - 1]),
        )
        written = tokens.texts[text][first:last]
        forced[text].append(Entity(first, last, rule.label or "", written, 1.0, rule.id))
    for text, entities in forced.items():
        near = overlap_search(sorted(entities))
        kept = [
            entity
            for entity in documents[text].entities
            if not any(schema.clash(entity, other) for other in near(entity.start, entity.end))
        ]
        changed[text] = replace(documents[text], entities=sorted(entities + kept))
    return changed
