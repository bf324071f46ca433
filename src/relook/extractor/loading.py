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
        second = None
        if manifest.blend:
            model, index = (
                load_model(folder / "fusion", second_look=True),
                open_source(folder / "index"),
            )
            second = SecondLook(model, index, manifest.retrieve.hits, manifest.fusion)
        return Looks(load_model(folder / "base"), second, manifest.sample, manifest.blend)
    except Exception as error:
        # tokenizers reports a missing or broken file as a bare Exception.
        if type(error) is Exception or isinstance(error, OSError | ValueError | SafetensorError):
            cause = str(error).splitlines()[0]
            raise RelookError(
                f"{folder}: the model is damaged ({cause}). Copy it again."
            ) from error
        raise
