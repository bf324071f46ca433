"""From `models:/NAME@ALIAS` to a model folder on this machine."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.json_lines import as_shape
from relook.pipeline import layout
from relook.pipeline.fingerprints import joint_digest
from relook.pipeline.mlflow.store import mlflow_client
from relook.pipeline.params import read_yaml
from relook.settings import TrackingSettings

_REGISTERED = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[\w-]+)|/(?P<number>\d+))")


def model_folder(name: str) -> Path:
    """A folder as it is, or the registered version that the name means at this moment."""
    if not name.startswith("models:"):
        return Path(name)
    if not (wanted := _REGISTERED.fullmatch(name)):
        raise RelookError(f"{name}: write models:/NAME@ALIAS or models:/NAME/VERSION.")
    settings = _tracking_here()
    with mlflow_client(settings, f"{name} could not be fetched", create=False) as client:
        return folder_in(saved_version(client, _version(client, **wanted.groupdict())))


def saved_version(client: Any, version: Any) -> Path:
    """The folder of a version's pyfunc. One that is not on this disk is downloaded once."""
    from mlflow.artifacts import download_artifacts

    source = client.get_model_version_download_uri(version.name, version.version)
    if Path(source).is_absolute():
        return Path(source)
    folder = downloads(client, version.name) / download_name(version)
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as draft:
            saved = download_artifacts(source, dst_path=draft, tracking_uri=client.tracking_uri)
            with suppress(OSError):  # Another process was quicker.
                Path(saved).rename(folder)
    return folder


def folder_in(saved: Path) -> Path:
    flavour = read_yaml(saved / "MLmodel")["flavors"].get("python_function", {})
    if "model" not in flavour.get("artifacts", {}):
        raise RelookError("it is not a model of Relook's. Check the name.")
    return saved / flavour["artifacts"]["model"]["path"]


def downloads(client: Any, name: str) -> Path:
    cache = os.environ.get("RELOOK_MODEL_CACHE") or Path.home() / ".cache/relook/models"
    return Path(cache) / joint_digest(client.tracking_uri, name)[:16]


def download_name(version: Any) -> str:
    """A model that is deleted and made again counts from 1 again."""
    return f"{version.version}-{version.creation_timestamp}"


def _tracking_here() -> TrackingSettings:
    """Only this section: a mistake in another should not stop prediction."""
    params = read_yaml(layout.PARAMS) if layout.PARAMS.is_file() else None
    section = params.get("tracking") if isinstance(params, dict) else None
    return as_shape(TrackingSettings, section or {}, f"{layout.PARAMS}, tracking")


def _version(client: Any, name: str, alias: str | None, number: str | None) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        aliases = client.get_registered_model(name).aliases
        if alias and alias not in aliases:
            known = ", ".join(sorted(aliases)) or "none"
            raise RelookError(f"{name} has no alias {alias}. Its aliases: {known}.")
        return client.get_model_version(name, str(number or aliases[alias]))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        known = ", ".join(model.name for model in client.search_registered_models(max_results=20))
        raise RelookError(
            f"the registry has no such model or version. Its models: {known or 'none'}."
        ) from error
