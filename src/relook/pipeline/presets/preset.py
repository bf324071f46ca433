"""What a preset holds."""

from dataclasses import dataclass, field
from typing import Any

ENGLISH_ADVICE = (
    "Use the name lists in data/dictionaries of https://github.com/aritter/twitter_nlp, or export "
    "names and descriptions from https://query.wikidata.org as CSV with the columns subject, "
    "predicate and object."
)


@dataclass(frozen=True)
class DataFile:
    """`path` is under the data folder. `sha256` is of the uncompressed content."""

    path: str
    address: str  # repository/commit/path, on raw.githubusercontent.com
    sha256: str
    zip_member: str | None = None


@dataclass(frozen=True)
class Preset:
    files: dict[str, DataFile]
    credit: str
    licence: str
    knowledge: str | None  # Used if the data folder has it.
    knowledge_advice: str
    settings: dict[str, Any]
    # Names that are published with the corpus, by type. `data get` joins them as `knowledge`.
    lists: dict[str, dict[str, DataFile]] = field(default_factory=dict)


def files_in(folder: str, upstream: str, **splits: tuple[str, str]) -> dict[str, DataFile]:
    return {
        split: DataFile(f"{folder}/{name}", f"{upstream}/{name}", sha256)
        for split, (name, sha256) in splits.items()
    }
