"""The `champion` alias: it moves to a better model of the same task, and back on request."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import relook
from relook.corpus.splits import sentence_hash
from relook.errors import RelookError
from relook.io import read_documents, read_json
from relook.metrics import overall_f1
from relook.pipeline.fingerprints import content_digest
from relook.pipeline.mlflow.download import folder_in, saved_version
from relook.pipeline.mlflow.registry import TRAINED_ON, all_versions

if TYPE_CHECKING:
    from relook.inference.extractor import Extractor

ALIAS = "champion"
REPLACED = "relook.replaced"
_DEV_DIGEST, _DEV_F1 = "relook.dev_sha256", "relook.dev_f1"
_NO_DEV = "none"
# Of the smaller training set. Unrelated corpora have a few texts such as "Thanks." in common.
_MIN_SHARED_TEXTS = 0.2


def challenge(client: Any, candidate: Any, dev: Path, f1: float | None) -> str:
    """Say how a version with this F1 on `dev` fared. It has one try, so a rollback lasts.

    With no dev texts there is no F1. Such a model replaces only another of its kind.
    """
    name, number = candidate.name, str(candidate.version)
    if _DEV_F1 in candidate.tags:
        return f"{name} version {number} is this model already."
    champion, digest = _champion(client, name), _NO_DEV if f1 is None else content_digest(dev)
    wins, scores = True, ""
    if champion is not None and str(champion.version) != number:
        same_dev = champion.tags.get(_DEV_DIGEST) == digest
        if f1 is None:
            _of_one_task(client, candidate, champion)
            wins, scores = same_dev, " (there are no dev texts to compare them on)"
        else:
            ours, theirs = (
                (f1, float(champion.tags[_DEV_F1]))
                if same_dev
                else _score_on_unseen(*_of_one_task(client, candidate, champion), dev)
            )
            wins, scores = ours > theirs, f" (dev F1 {100 * ours:.2f} against {100 * theirs:.2f})"
        if wins:
            client.set_model_version_tag(name, number, REPLACED, str(champion.version))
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
    if (earlier := champion.tags.get(REPLACED)) is None:
        raise RelookError(f"{name} version {champion.version} replaced no earlier {ALIAS}.")
    if earlier not in {str(version.version) for version in all_versions(client, name)}:
        raise RelookError(
            f"{name} version {earlier}, which the {ALIAS} replaced, has been removed. "
            "Train it again from its commit."
        )
    client.set_registered_model_alias(name, ALIAS, earlier)
    return f"{name}@{ALIAS} is version {earlier} again, not {champion.version}."


def _champion(client: Any, name: str) -> Any:
    if not client.search_registered_models(f"name = '{name}'"):
        return None
    number = client.get_registered_model(name).aliases.get(ALIAS)
    return client.get_model_version(name, str(number)) if number else None


def _of_one_task(client: Any, candidate: Any, champion: Any) -> tuple[list["Extractor"], set[str]]:
    """Both models, and the champion's training texts. Any model wins on its own task's dev set."""
    saved = [saved_version(client, version) for version in (candidate, champion)]
    models = [relook.load(folder_in(folder)) for folder in saved]
    ours, theirs = (set(read_json(folder / TRAINED_ON)) for folder in saved)
    if difference := _other_labels(*models) or _other_texts(ours, theirs):
        raise RelookError(
            f"{candidate.name} version {candidate.version} is for another task: {difference}. "
            "Give tracking.model a name of its own in params.yaml. If it is the same task, move "
            "the alias in MLflow."
        )
    return models, theirs


def _other_labels(ours: "Extractor", champion: "Extractor") -> str | None:
    """Labels may be added, and a few dropped."""
    wanted = {*champion.labels, *champion.relation_labels}
    lost = sorted(wanted - {*ours.labels, *ours.relation_labels})
    return f"it lacks the labels {', '.join(lost[:5])}" if 2 * len(lost) >= len(wanted) else None


def _other_texts(ours: set[str], champions: set[str]) -> str | None:
    """Many tasks have PER and LOC. A model of lists alone has no texts to tell by."""
    shared, smaller = len(ours & champions), min(len(ours), len(champions))
    if shared >= _MIN_SHARED_TEXTS * smaller:
        return None
    return f"it shares only {shared:,} of {smaller:,} training texts with the {ALIAS}"


def _score_on_unseen(models: list["Extractor"], seen: set[str], dev: Path) -> list[float]:
    from relook.analysis.evaluation import predict_corpus  # torch is slow to import.

    gold = [document for document in read_documents(dev) if sentence_hash(document) not in seen]
    if not any(document.entities for document in gold):
        raise RelookError("it trained on all labelled dev texts. Give data.dev others.")
    return [overall_f1(gold, predict_corpus(model, gold, "compare")) for model in models]
