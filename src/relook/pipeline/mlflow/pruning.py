"""Removing the registered versions that nothing names any more."""

import shutil
from pathlib import Path
from typing import Any

from relook.pipeline import layout
from relook.pipeline.fingerprints import content_digest
from relook.pipeline.mlflow.champion import ALIAS, REPLACED
from relook.pipeline.mlflow.download import download_name, downloads
from relook.pipeline.mlflow.local import ARTIFACTS
from relook.pipeline.mlflow.registry import DIGEST_TAG, TRAINED_ON, all_versions


def old_versions(client: Any, name: str) -> list[Any]:
    """All but those with an alias or a stage, the one before the champion, and the workspace's."""
    versions = {int(version.version): version for version in all_versions(client, name)}
    aliases = {a: int(n) for a, n in client.get_registered_model(name).aliases.items()}
    kept = set(aliases.values())
    if champion := aliases.get(ALIAS):
        before = max((number for number in versions if number < champion), default=0)
        kept.add(int(versions[champion].tags.get(REPLACED, before)))
    else:
        kept.add(max(versions, default=0))
    current = content_digest(layout.MODEL) if layout.MODEL.is_dir() else None
    return [
        version
        for number, version in sorted(versions.items())
        if number not in kept
        and version.current_stage == "None"
        and DIGEST_TAG in version.tags  # Otherwise a user registered it.
        and version.tags[DIGEST_TAG] != current
    ]


def remove_from_workspace(client: Any, versions: list[Any]) -> None:
    """Also the files of versions that were deleted in MLflow, which leaves them on the disk."""
    for version in versions:
        client.delete_model_version(version.name, version.version)
    needed = {Path(source.removeprefix("file://")).resolve() for source in _sources(client)}
    for mark in list(Path(ARTIFACTS).glob(f"*/*/artifacts/model/{TRAINED_ON}")):
        if mark.parent.resolve() not in needed:
            shutil.rmtree(mark.parent)


def remove_from_shared(client: Any, versions: list[Any]) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    for version in versions:
        client.delete_model_version(version.name, version.version)
    for source in {version.source for version in versions} - _sources(client):
        run_files, _, folder = source.rpartition("/")
        if folder == "model":  # A version that was copied from another has no files of its own.
            files = get_artifact_repository(run_files, tracking_uri=client.tracking_uri)
            files.delete_artifacts(folder)


def remove_downloads(client: Any, name: str, old: list[Any]) -> None:
    kept = set(map(download_name, all_versions(client, name))) - set(map(download_name, old))
    for folder in list(downloads(client, name).glob("[!.]*")):
        if folder.name not in kept:
            shutil.rmtree(folder)


def _sources(client: Any) -> set[str]:
    """Two names may share one version's files."""
    return {client.get_model_version_download_uri(v.name, v.version) for v in all_versions(client)}
