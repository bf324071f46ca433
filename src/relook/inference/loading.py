"""A model folder to the two looks."""

from pathlib import Path
from typing import Literal

from safetensors import SafetensorError

from relook.errors import RelookError
from relook.fusion.second_look import SecondLook, rereading
from relook.inference.folder import Manifest, read_model_manifest
from relook.inference.looks import Looks
from relook.knowledge.folder import open_source
from relook.models.families import load_model
from relook.models.hardware import best_device, has_bfloat16
from relook.models.model import Model

Arithmetic = Literal["fp32", "bf16", "int8"]


def load_looks(folder: Path, arithmetic: Arithmetic | None = None) -> Looks:
    """By default, in the quickest arithmetic that the folder and this machine allow."""
    try:
        manifest = read_model_manifest(folder)
        arithmetic = arithmetic or _quickest(manifest)
        knowledge = open_source(folder / "index") if manifest.looks_up else None
        second = None
        if manifest.blend and manifest.second_look == "base":
            second = rereading(_model(folder / "fusion", arithmetic), manifest.context)
        elif manifest.blend:
            model = _model(folder / "fusion", arithmetic, second_look=True)
            second = SecondLook(model, knowledge, manifest.retrieve.hits, manifest.fusion)
        base = _model(folder / "base", arithmetic)
        return Looks(base, second, manifest.sample, manifest.blend, manifest.scorer, knowledge)
    except Exception as error:
        # tokenizers reports a missing or broken file as a bare Exception.
        if type(error) is Exception or isinstance(error, OSError | ValueError | SafetensorError):
            cause = str(error).splitlines()[0]
            raise RelookError(
                f"{folder}: the model is damaged ({cause}). Copy it again."
            ) from error
        raise


def _quickest(manifest: Manifest) -> Arithmetic:
    device = best_device()
    if device.type == "cuda":
        return "bf16" if has_bfloat16(device) and manifest.precision != "fp32" else "fp32"
    return "int8" if manifest.int8 and manifest.int8.kept else "fp32"


def _model(folder: Path, arithmetic: Arithmetic, *, second_look: bool = False) -> Model:
    model = load_model(folder, second_look=second_look, int8=arithmetic == "int8")
    model.in_bfloat16 = arithmetic == "bf16"
    return model
