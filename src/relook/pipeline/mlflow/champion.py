"""The `champion` alias: it moves to a better model, and back on request."""

import tempfile
from pathlib import Path
from typing import Any

import relook
from relook.corpus.splits import sentence_hash
from relook.document import Document
from relook.errors import RelookError
from relook.io import read_documents, read_json
from relook.metrics import overall_f1
from relook.pipeline.fingerprints import content_digest
from relook.pipeline.mlflow.registry import TRAINED_ON

ALIAS = "champion"
_DEV_DIGEST, _DEV_F1, _REPLACED = "relook.dev_sha256", "relook.dev_f1", "relook.replaced"


def challenge(client: Any, candidate: Any, model: Path, dev: Path, f1: float) -> str:
    """Say how a version with this F1 on `dev` fared. It has one try, so a rollback lasts."""
    name, number = candidate.name, str(candidate.version)
    if _DEV_F1 in candidate.tags:
        return f"{name} version {number} is this model already."
    champion, digest = _champion(client, name), content_digest(dev)
    wins, scores = True, ""
    if champion is not None and str(champion.version) != number:
        if champion.tags.get(_DEV_DIGEST) == digest:
            ours, theirs = f1, float(champion.tags[_DEV_F1])
        else:
            ours, theirs = _score_both(model, champion, dev)
        wins, scores = ours > theirs, f" (dev F1 {100 * ours:.2f} against {100 * theirs:.2f})"
        if wins:
            client.set_model_version_tag(name, number, _REPLACED, str(champion.version))
    if wins:
        client.set_registered_model_alias(name, ALIAS, number)
    client.set_model_version_tag(name, number, _DEV_F1, repr(f1))
    client.set_model_version_tag(name, number, _DEV_DIGEST, digest)
    outcome = "is the new" if wins else "does not beat the"
    return f"{name} version {number} {outcome} {ALIAS}{scores}."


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


def _score_both(model: Path, champion: Any, dev: Path) -> tuple[float, float]:
    """On the dev texts that the champion did not train on."""
    from mlflow.artifacts import download_artifacts
    from mlflow.models import Model

    with tempfile.TemporaryDirectory() as scratch:
        saved = download_artifacts(f"models:/{champion.name}/{champion.version}", dst_path=scratch)
        seen = set(read_json(Path(saved, TRAINED_ON)))
        gold = [document for document in read_documents(dev) if sentence_hash(document) not in seen]
        if not any(document.entities for document in gold):
            raise RelookError("it trained on all labelled dev texts. Give data.dev others.")
        place = Model.load(saved).flavors["python_function"]["artifacts"]["model"]["path"]
        return _score(model, gold), _score(Path(saved, place), gold)


def _score(model: Path, gold: list[Document]) -> float:
    from relook.analysis.evaluation import predict_corpus  # torch is slow to import.

    return overall_f1(gold, predict_corpus(relook.load(model), gold, "compare"))
