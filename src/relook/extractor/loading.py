"""A model folder to the two looks."""

from pathlib import Path

from safetensors import SafetensorError

from relook.errors import RelookError
from relook.extractor.folder import read_model_manifest
from relook.extractor.looks import Looks
from relook.fusion.second_look import SecondLook
from relook.knowledge.folder import open_source
from relook.models.families import load_model


def load_looks(folder: Path) -> Looks:
    try:
        manifest = read_model_manifest(folder)
        index = open_source(folder / "index") if manifest.blend or manifest.looks_up else None
        second = None
        if manifest.blend and index:
            model = load_model(folder / "fusion", second_look=True)
            second = SecondLook(model, index, manifest.retrieve.hits, manifest.fusion)
        base, knowledge = load_model(folder / "base"), index if manifest.looks_up else None
        return Looks(base, second, manifest.sample, manifest.blend, manifest.scorer, knowledge)
    except Exception as error:
        # tokenizers reports a missing or broken file as a bare Exception.
        if type(error) is Exception or isinstance(error, OSError | ValueError | SafetensorError):
            cause = str(error).splitlines()[0]
            raise RelookError(
                f"{folder}: the model is damaged ({cause}). Copy it again."
            ) from error
        raise
