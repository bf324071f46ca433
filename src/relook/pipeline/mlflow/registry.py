"""Registered models, and the server indices that they need."""

import filecmp
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from relook.corpus.splits import sentence_hash
from relook.io import read_documents, replacing_file, write_json
from relook.knowledge.elasticsearch.indices import Indices
from relook.knowledge.folder import IndexManifest, read_manifest
from relook.pipeline.fingerprints import content_digest, joint_digest
from relook.pipeline.mlflow import local
from relook.pipeline.mlflow.store import without_secrets

TRAINED_ON = "trained-on.json"
DIGEST_TAG, _INDEX_TAG = "relook.model_sha256", "relook.index"
# What prediction imports; tests/test_deploy.py holds it to runtime/pyproject.toml.
# Relook itself is stored with the model: it is on no package index.
_REQUIREMENTS = (
    "elasticsearch",
    "joblib",
    "numpy",
    "onnxruntime",
    "opensearch-py",
    "psutil",
    "pydantic",
    "regex",
    "requests",
    "rich",
    "ruamel.yaml",
    "safetensors",
    "tantivy",
    "tokenizers",
    "torch",
    "transformers",
    "xopen",
    "zlib-ng",
)


def register(client: Any, name: str, model: Path, train: Path, run_id: str) -> Any:
    """The model's version under this name. A model that is registered already keeps its version."""
    tags = {DIGEST_TAG: content_digest(model)}
    index = read_manifest(model / "index") if (model / "index").is_dir() else IndexManifest()
    if index.remote and index.alias:
        indices = Indices(index.remote.model_copy(update={"index": index.alias}))
        indices.hold(index.remote.index, holder(client))
        tags[_INDEX_TAG] = index.remote.index
    same = f"name = '{name}' and tags.`{DIGEST_TAG}` = '{tags[DIGEST_TAG]}'"
    if found := client.search_model_versions(same):
        return found[0]
    with tempfile.TemporaryDirectory() as scratch:
        _save_pyfunc(model, Path(scratch, "model"))
        hashes = sorted(set(map(sentence_hash, read_documents(train))))
        write_json(Path(scratch, "model", TRAINED_ON), hashes)
        client.log_artifacts(run_id, str(Path(scratch, "model")), "model")
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    source = f"{client.get_run(run_id).info.artifact_uri}/model"
    if Path(source).is_absolute():
        _link_same_files(Path(source), [Path(old.source) for old in all_versions(client, name)])
    return client.create_model_version(name, source, run_id, tags)


def needed_indices(client: Any) -> set[str]:
    return {v.tags[_INDEX_TAG] for v in all_versions(client) if _INDEX_TAG in v.tags}


def holder(client: Any) -> str:
    """A short name for this store. A local store's address counts from the workspace."""
    address = without_secrets(client.tracking_uri)
    address = address.replace(local.absolute("sqlite:///.") + "/", "sqlite:///")
    return joint_digest(address, None if address.startswith("http") else str(Path.cwd()))[:12]


def all_versions(client: Any, name: str | None = None) -> Iterator[Any]:
    named = name and f"name = '{name}'"
    page = client.search_model_versions(named)
    yield from page
    while page.token:
        page = client.search_model_versions(named, page_token=page.token)
        yield from page


def _link_same_files(saved: Path, earlier: list[Path]) -> None:
    """Versions that differ in a threshold then hold their weights once, and each is still whole."""
    for file in [path for path in saved.rglob("*") if path.is_file()]:
        for twin in (folder / file.relative_to(saved) for folder in earlier):
            with suppress(OSError):  # That version lacks the file, or the disk has no links.
                if filecmp.cmp(twin, file, shallow=False):
                    with replacing_file(file) as draft:
                        draft.hardlink_to(twin)
                    break


def _save_pyfunc(model: Path, folder: Path) -> None:
    from mlflow.pyfunc import save_model

    # MLflow warns of the `Any` that a document's optional keys need, and overrides a filter.
    with warnings.catch_warnings(record=True):
        save_model(
            str(folder),
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": str(model)},
            code_paths=[str(Path(__file__).parents[2])],
            # A suffix such as +cpu names a build that PyPI does not have.
            pip_requirements=[
                f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS
            ],
        )
