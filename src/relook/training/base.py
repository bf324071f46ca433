"""The base model and its control: the same training, with name matches and without."""

from collections.abc import Sequence
from pathlib import Path

from relook.document import Document
from relook.models.families import new_model
from relook.settings import Settings
from relook.training.dev_scores import save_with_dev_scores
from relook.training.distillation import self_trained
from relook.training.first_look import labelled, train_first_look
from relook.training.matches import has_names, marked


def train_base(
    folder: Path,
    settings: Settings,
    corpus: Sequence[Document],
    dev: Sequence[Document],
    unlabelled: Sequence[str],
    matches: Path | None,
    resume: Path | None = None,
) -> dict[str, list[float]]:
    """Saves the model and its scores for dev, and gives its curves. `matches` is their folder."""
    title, seed = "base" if matches else "control", settings.seed
    files = [matches and matches / f"{split}.npy" for split in ("train", "dev", "unlabelled")]
    model = new_model(
        corpus, settings.encoder, settings.span_in_use, seed=seed, reads_names=has_names(files[0])
    )
    taught, held_out = labelled(model, corpus, files[0]), labelled(model, dev, files[1])
    trained = train_first_look(
        model,
        taught,
        held_out,
        settings=settings.train,
        seed=seed,
        title=title,
        relations=True,
        resume=resume,
    )
    if unlabelled and settings.train.self_training:
        more = marked(model.splitter, unlabelled, files[2])
        trained = self_trained(
            model, trained, taught, more, held_out, settings=settings.train, seed=seed, title=title
        )
    save_with_dev_scores(model, trained.checkpoints[0].weights, held_out.tokens, folder)
    return trained.curves
