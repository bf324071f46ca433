"""The model folder. docs/api.md describes it."""

import hashlib
import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from zlib_ng import zlib_ng

from relook.errors import RelookError
from relook.inference.linking import default_state
from relook.inference.reranker import Reranker
from relook.io import read_json, replacing, to_json, write_json
from relook.knowledge.folder import NAMES
from relook.knowledge.names.table import holds_ids
from relook.models.families import DEV_SCORES, reading
from relook.settings import (
    Count,
    FusionSettings,
    Precision,
    RetrieveSettings,
    SampleSettings,
    Section,
    Task,
)

MODEL_FORMAT = 6
PRIOR = "prior.json"
_MANIFEST = "model.json"


class Int8Check(Section):
    """The whole model's dev F1 before and after quantising, and whether that was good enough."""

    fp32_f1: float
    int8_f1: float
    kept: bool


class Manifest(Section):
    """`sample.threshold` and `blend` are the tuned ones. A blend of 0 needs no fusion model."""

    format_version: int = MODEL_FORMAT
    task: Task = "tagger"
    # With no labelled text there is no base/, and prior.json only names the lists' types.
    lists_only: bool = False
    blend: float
    # Which model is in fusion/. Under the fast profile, base/ has the student.
    second_look: Literal["fusion", "base"] = "fusion"
    # The tokens that a base model there reads on each side of a region. None is the whole window.
    context: Count | None = None
    sample: SampleSettings
    retrieve: RetrieveSettings
    fusion: FusionSettings
    scorer: Reranker = Reranker()
    precision: Precision = "fp32"
    int8: Int8Check | None = None
    # Whether only the int8 weights are left.
    exported: bool = False
    rules: list[dict[str, Any]] = Field(default_factory=list)
    # A LinkState.
    linking: Any = Field(default_factory=default_state)
    card: dict[str, Any] = Field(default_factory=dict)
    # It only tells apart models that differ in nothing but their knowledge.
    knowledge_checksums: list[int] = Field(default_factory=list)
    # The CRC-32 of each file but those that check themselves: the index, and the names' records.
    checksums: dict[str, int] = Field(default_factory=dict)

    @property
    def type_labels(self) -> dict[str, str]:
        return self.linking["type_labels"]

    @property
    def looks_up(self) -> bool:
        reads_facts = self.blend > 0 and self.second_look == "fusion"
        return self.fusion.retrieval and (reads_facts or bool(self.scorer.evidence))


def write_model(
    folder: Path,
    manifest: Manifest,
    *,
    base: Path,
    fusion: Path,
    index: Path,
    prior: Path | None = None,
    names: Path | None = None,
) -> None:
    with replacing(folder) as draft:
        parts = {} if manifest.lists_only else {"base": base}
        if manifest.blend:
            parts["fusion"] = fusion
        if manifest.looks_up:
            parts["index"] = index
        if prior and has_prior(prior):
            parts[NAMES] = names or index / NAMES
            shutil.copyfile(prior, draft / PRIOR)
        elif names and holds_ids(names):  # Ids need no first look that reads the matches.
            parts[NAMES] = names
        unused = shutil.ignore_patterns(NAMES, DEV_SCORES)
        for name, source in parts.items():
            # New files, not copies of modes: weights are saved readable by their owner alone.
            shutil.copytree(source, draft / name, copy_function=shutil.copyfile, ignore=unused)
        files = [*draft.glob(f"{NAMES}/*.jsonl"), *sorted(draft.glob("index/*.json"))]
        sums = {"knowledge_checksums": list(map(_checksum, files)), "card": _card(draft, manifest)}
        write_model_manifest(draft, manifest.model_copy(update=sums))


def _card(folder: Path, manifest: Manifest) -> dict[str, Any]:
    """With digests of the names and rules that the folder holds now: a swap changes them."""
    digests = {k: v for k, v in manifest.card.get("data_sha256", {}).items() if k != "rules"}
    for file in folder.glob(f"{NAMES}/entries.jsonl"):
        with file.open("rb") as opened:
            digests["names"] = hashlib.file_digest(opened, "sha256").hexdigest()
    if manifest.rules:
        digests["rules"] = hashlib.sha256(to_json(manifest.rules).encode()).hexdigest()
    return manifest.card | ({"data_sha256": digests} if "data_sha256" in manifest.card else {})


def has_prior(file: Path) -> bool:
    """A workspace without name matches has `null` there."""
    return file.is_file() and file.stat().st_size > len("null\n")


def write_model_manifest(folder: Path, manifest: Manifest) -> None:
    """Of the files as they are now."""
    kinds = ("base/*", "fusion/*", PRIOR, f"{NAMES}/*.npy")
    files = sorted(file for kind in kinds for file in folder.glob(kind))
    sums = {file.relative_to(folder).as_posix(): _checksum(file) for file in files}
    current = manifest.model_copy(update={"format_version": MODEL_FORMAT, "checksums": sums})
    write_json(folder / _MANIFEST, current.model_dump())


def check_sums(folder: Path, manifest: Manifest, *, but: str | None = None) -> None:
    """`but` names a file that will not be read."""
    for name, written in manifest.checksums.items():
        if Path(name).name != but:
            with reading(folder / name) as file:
                if _checksum(file) != written:
                    raise ValueError(f"its checksum is not the one in {_MANIFEST}")


def manifest_checksum(folder: Path) -> int | None:
    """It tells models apart, since the manifest holds their settings and their files' checksums."""
    return _checksum(folder / _MANIFEST) if (folder / _MANIFEST).is_file() else None


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as opened:
        while block := opened.read(1 << 20):
            checksum = zlib_ng.crc32(block, checksum)
    return checksum


def read_model_manifest(folder: Path) -> Manifest:
    if not (folder / _MANIFEST).is_file():
        raise RelookError(
            f"{folder} is not a model folder: it has no {_MANIFEST}. "
            "`relook run` writes one to artifacts/model."
        )
    with reading(folder / _MANIFEST) as file:
        written = read_json(file)
        if written.get("format_version") not in (5, MODEL_FORMAT):  # 5 lacks keys with defaults.
            raise RelookError(
                f"{folder}: the model has format {written.get('format_version')}, and this Relook "
                f"reads 5 and {MODEL_FORMAT}. Upgrade Relook."
            )
        return Manifest.model_validate(written)
