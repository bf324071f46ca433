"""The model folder. docs/api.md describes it."""

import shutil
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError

from relook.errors import RelookError
from relook.extractor.looks import Looks
from relook.fusion.model import FusionTagger
from relook.fusion.second_look import SecondLook
from relook.knowledge.embedded import EmbeddedIndex
from relook.models.tagger import Tagger
from relook.settings import FusionSettings, RetrieveSettings, SampleSettings, Section
from relook.storage import read_json, replacing, write_json

MODEL_FORMAT = 1
_MANIFEST = "model.json"


class Manifest(Section):
    """`sample.threshold` and `blend` are the tuned ones. With a blend of 0 there is only a base."""

    format_version: int = MODEL_FORMAT
    task: Literal["tagger"] = "tagger"
    blend: float
    sample: SampleSettings
    retrieve: RetrieveSettings
    fusion: FusionSettings


def write_model(folder: Path, manifest: Manifest, *, base: Path, fusion: Path, index: Path) -> None:
    with replacing(folder) as draft:
        parts = (
            {"base": base, "fusion": fusion, "index": index} if manifest.blend else {"base": base}
        )
        for name, source in parts.items():
            # New files, not copies of modes: weights are saved readable by their owner alone.
            shutil.copytree(source, draft / name, copy_function=shutil.copyfile)
        write_json(draft / _MANIFEST, manifest.model_dump())


def load_looks(folder: Path) -> Looks:
    if not (folder / _MANIFEST).is_file():
        raise RelookError(
            f"{folder} is not a model folder: it has no {_MANIFEST}. "
            "`relook run` writes one to artifacts/model."
        )
    try:
        manifest = _read_manifest(folder)
        second = None
        if manifest.blend:
            tagger, index = FusionTagger.load(folder / "fusion"), EmbeddedIndex(folder / "index")
            second = SecondLook(tagger, index, manifest.retrieve.hits, manifest.fusion)
        return Looks(Tagger.load(folder / "base"), second, manifest.sample, manifest.blend)
    except Exception as error:
        # tokenizers reports a missing or broken file as a bare Exception.
        if type(error) is Exception or isinstance(error, OSError | ValueError | SafetensorError):
            cause = str(error).splitlines()[0]
            raise RelookError(
                f"{folder}: the model is damaged ({cause}). Copy it again."
            ) from error
        raise


def _read_manifest(folder: Path) -> Manifest:
    written = read_json(folder / _MANIFEST)
    if written.get("format_version") != MODEL_FORMAT:
        raise RelookError(
            f"{folder}: the model has format {written.get('format_version')}, and this Relook "
            f"reads {MODEL_FORMAT}. Upgrade Relook."
        )
    return Manifest.model_validate(written)
