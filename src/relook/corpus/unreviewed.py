"""Texts that nobody has looked at: doccano and brat export them like all others."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from relook.corpus.annotations import Mention, Record
from relook.corpus.source import Source
from relook.document import Relation
from relook.errors import RelookError
from relook.settings import CorpusFormat

# Where a task for doccano keeps the fingerprints of the guess that it was filled with.
GUESS_KEY = "relook_guess"
_CHANCE = 1e-3


def fingerprint(mentions: Sequence[Mention], relations: Iterable[Relation]) -> str:
    """Equal for equal labels, in any order."""
    spans = [mention[:3] for mention in mentions]
    links = {(spans[link.head], spans[link.tail], link.label) for link in relations}
    return hashlib.sha256(json.dumps([sorted(set(spans)), sorted(links)]).encode()).hexdigest()[:12]


def without_unreviewed(records: list[Record], kind: CorpusFormat, source: Source) -> list[Record]:
    """One such text looks like one that a person agreed with. A long run of them is no chance."""
    suspects: list[tuple[str, str, Callable[[Record], bool]]] = [
        ("unchanged_guesses", "still hold the model's own guesses", lambda r: r.unchanged),
        ("empty_texts", "have no entities", lambda r: not r.mentions),
    ]
    for key, sign, is_suspect in suspects:
        choice, name = getattr(source.settings, key), source.setting(key)
        if choice == "drop":
            for record in filter(is_suspect, records):
                source.remarks.add(record.place, f"texts that {sign} are left out.")
            records = [record for record in records if not is_suspect(record)]
        elif choice == "auto" and kind in ("doccano", "brat"):
            if run := _unlikely_run(records, is_suspect):
                raise RelookError(
                    f"{run[0].place}: {len(run):,} texts in a row {sign}, as if nobody had opened "
                    f"them. Export only approved texts, or set {name} to drop or keep."
                )
            for record in filter(is_suspect, records) if key == "unchanged_guesses" else ():
                source.remarks.add(
                    record.place,
                    f"texts that {sign} are read as right. If nobody checked them, set {name} "
                    "to drop.",
                )
    return records


def _unlikely_run(records: list[Record], is_suspect: Callable[[Record], bool]) -> list[Record]:
    runs = [list(group) for suspect, group in groupby(records, is_suspect) if suspect]
    run, count, total = max(runs, key=len, default=[]), sum(map(len, runs)), len(records)
    # In a shuffled file: the places where such a run could start, times its chance at each.
    chance = (total - len(run) + 1) * math.prod((count - n) / (total - n) for n in range(len(run)))
    # Sentences from one document are alike, so a large corpus has longer runs than chance allows.
    shortest = min(max(5, total // 50), 50)
    return run if len(run) >= shortest and (chance < _CHANCE or count == total) else []
