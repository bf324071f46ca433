"""The model folder. docs/api.md describes it."""

import shutil
from pathlib import Path
from typing import Literal

from relook.errors import RelookError
from relook.io import read_json, replacing, write_json
from relook.knowledge.folder import open_source, read_manifest, write_manifest
from relook.scorer.weights import Scorer
from relook.settings import (
    Count,
    FusionSettings,
    Precision,
    RetrieveSettings,
    SampleSettings,
    Section,
    Task,
)

MODEL_FORMAT = 5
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
    blend: float
    # Which model is in fusion/. Under the fast profile, base/ has the student.
    second_look: Literal["fusion", "base"] = "fusion"
    # The units that a base model there reads on each side of a doubt. None is the whole window.
    context: Count | None = None
    sample: SampleSettings
    retrieve: RetrieveSettings
    fusion: FusionSettings
    scorer: Scorer = Scorer()
    precision: Precision = "fp32"
    int8: Int8Check | None = None

    @property
    def looks_up(self) -> bool:
        reads_facts = self.blend > 0 and self.second_look == "fusion"
        return self.fusion.retrieval and (reads_facts or self.scorer.weighs_rivals)


def write_model(folder: Path, manifest: Manifest, *, base: Path, fusion: Path, index: Path) -> None:
    with replacing(folder) as draft:
        parts = {"base": base}
        if manifest.blend:
            parts["fusion"] = fusion
        if manifest.looks_up:
            parts["index"] = index
        for name, source in parts.items():
            # New files, not copies of modes: weights are saved readable by their owner alone.
            shutil.copytree(source, draft / name, copy_function=shutil.copyfile)
        write_model_manifest(draft, manifest)


def write_model_manifest(folder: Path, manifest: Manifest) -> None:
    # Prediction has no use for it.
    write_json(folder / _MANIFEST, manifest.model_dump(exclude={"fusion": {"swaps"}}))


def swap_knowledge(model: Path, index: Path, out: Path, *, follow: bool) -> None:
    """The same weights over other knowledge. With `follow`, over whatever the alias names."""
    open_source(index)  # Refuses a damaged one.
    manifest, knowledge = read_model_manifest(model), read_manifest(index)
    if not manifest.looks_up:
        raise RelookError(f"{model} looks nothing up, so other knowledge would change nothing.")
    if follow and not knowledge.alias:
        raise RelookError(f"{index} is not on a server, so it has no alias. Leave out --follow.")
    if out.exists():
        raise RelookError(f"{out} exists. Choose a new folder.")
    write_model(out, manifest, base=model / "base", fusion=model / "fusion", index=index)
    if follow and knowledge.remote:
        remote = knowledge.remote.model_copy(update={"index": knowledge.alias})
        write_manifest(out / "index", knowledge.model_copy(update={"remote": remote}))


def read_model_manifest(folder: Path) -> Manifest:
    if not (folder / _MANIFEST).is_file():
        raise RelookError(
            f"{folder} is not a model folder: it has no {_MANIFEST}. "
            "`relook run` writes one to artifacts/model."
        )
    written = read_json(folder / _MANIFEST)
    if isinstance(written, dict) and written.get("format_version") != MODEL_FORMAT:
        raise RelookError(
            f"{folder}: the model has format {written.get('format_version')}, and this Relook "
            f"reads up to {MODEL_FORMAT}. Upgrade Relook."
        )
    return Manifest.model_validate(written)
