"""The smallest copy of a model folder that predicts on a CPU."""

from pathlib import Path

from relook.errors import RelookError
from relook.inference.folder import (
    PRIOR,
    check_sums,
    read_model_manifest,
    write_model,
    write_model_manifest,
)
from relook.io import replacing
from relook.knowledge.folder import NAMES
from relook.models.families import INT8_FILE, WEIGHTS_FILE

_INT8_WEIGHTS = "encoder-int8.weights"


def export_model(model: Path, out: Path) -> None:
    manifest = read_model_manifest(model)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise RelookError(f"{out} exists. Choose a new folder.")
    if out.resolve().is_relative_to(model.resolve()):
        raise RelookError(f"{out} lies in the model {model}. Choose another --out.")
    check_sums(model, manifest)  # The copy gets new ones, which would hide any damage.
    has_int8 = bool(manifest.int8 and manifest.int8.kept)
    needed = {"tokenizer.json", f"{manifest.task}.json"}
    needed |= {INT8_FILE, _INT8_WEIGHTS} if has_int8 else {"config.json"}
    if needs_torch(model):
        needed.add(WEIGHTS_FILE)
    with replacing(out) as draft:
        parts = {name: model / name for name in ("base", "fusion", "index", NAMES)}
        write_model(draft, manifest, prior=model / PRIOR, **parts)
        for file in [*draft.glob("base/*"), *draft.glob("fusion/*")]:
            if file.name not in needed:
                file.unlink()
            elif file.name == WEIGHTS_FILE and has_int8:
                _keep_only_the_head(file)
            elif file.name == INT8_FILE and not file.with_name(_INT8_WEIGHTS).exists():
                _set_weights_apart(file)
        exported = read_model_manifest(draft).model_copy(update={"exported": has_int8})
        write_model_manifest(draft, exported)


def needs_torch(model: Path) -> bool:
    """A span model's head runs in torch, even on an int8 encoder."""
    manifest = read_model_manifest(model)
    is_int8_tagger = manifest.task == "tagger" and manifest.int8 and manifest.int8.kept
    return (model / "base").is_dir() and not is_int8_tagger


def _set_weights_apart(file: Path) -> None:
    """ONNX Runtime then maps them in place, and so opens BERT-base four times as fast."""
    import onnx

    file.with_name(_INT8_WEIGHTS).touch()  # Or onnx would make it readable by its owner alone.
    onnx.save(onnx.load(file), file, save_as_external_data=True, location=_INT8_WEIGHTS)


def _keep_only_the_head(file: Path) -> None:
    from safetensors.numpy import load, save

    weights = load(file.read_bytes())
    file.write_bytes(save({k: one for k, one in weights.items() if not k.startswith("encoder.")}))
