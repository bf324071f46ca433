"""The `champion` alias: it moves to a better model, and back on request."""

import tempfile
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.evaluation.scores import entity_counts
from relook.pipeline.fingerprints import content_digest
from relook.storage import read_documents

ALIAS = "champion"
_DEV_DIGEST, _DEV_F1, _REPLACED = "relook.dev_sha256", "relook.dev_f1", "relook.replaced"


def challenge(client: Any, candidate: Any, dev: Path, f1: float) -> str:
    """Say how a version with this F1 on `dev` fared. It has one try, so a rollback lasts."""
    name, number = candidate.name, str(candidate.version)
    if _DEV_F1 in candidate.tags:
        return f"{name} version {number} is this model already."
    champion, digest = _champion(client, name), content_digest(dev)
    if champion is None or str(champion.version) == number:
        wins, against = True, ""
    else:
        same_dev = champion.tags.get(_DEV_DIGEST) == digest
        to_beat = float(champion.tags[_DEV_F1]) if same_dev else _score(champion, dev)
        wins = f1 > to_beat
        against = (
            f" (dev F1 {100 * f1:.2f} against version {champion.version}'s {100 * to_beat:.2f})"
        )
        if wins:
            client.set_model_version_tag(name, number, _REPLACED, str(champion.version))
    if wins:
        client.set_registered_model_alias(name, ALIAS, number)
    client.set_model_version_tag(name, number, _DEV_F1, repr(f1))
    client.set_model_version_tag(name, number, _DEV_DIGEST, digest)
    return (
        f"{name} version {number} {'is the new' if wins else 'does not beat the'} {ALIAS}{against}."
    )


def roll_back(client: Any, name: str) -> str:
    champion = _champion(client, name)
    if champion is None:
        raise RelookError(f"{name} has no {ALIAS}. Check tracking.uri and tracking.model.")
    if _REPLACED not in champion.tags:
        raise RelookError(f"{name} version {champion.version} replaced no earlier {ALIAS}.")
    client.set_registered_model_alias(name, ALIAS, champion.tags[_REPLACED])
    return f"{name}@{ALIAS} is version {champion.tags[_REPLACED]} again, not {champion.version}."


def _champion(client: Any, name: str) -> Any:
    if not client.search_registered_models(f"name = '{name}'"):
        return None
    number = client.get_registered_model(name).aliases.get(ALIAS)
    return client.get_model_version(name, str(number)) if number else None


def _score(version: Any, dev: Path) -> float:
    from mlflow.artifacts import download_artifacts
    from mlflow.models import Model

    from relook.extractor.folder import load_looks  # torch is slow to import.

    gold = read_documents(dev)
    with tempfile.TemporaryDirectory() as scratch:
        saved = download_artifacts(f"models:/{version.name}/{version.version}", dst_path=scratch)
        place = Model.load(saved).flavors["python_function"]["artifacts"]["model"]["path"]
        looks = load_looks(Path(saved, place))
        traces = looks.trace((document.text for document in gold), fall_back=False)
        return entity_counts(gold, (trace.final for trace in traces)).f1
