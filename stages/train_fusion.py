"""Train the second look, starting from the pretrained encoder."""

import torch

from relook.errors import warn
from relook.fusion.model import FusionTagger
from relook.fusion.second_look import SecondLook
from relook.fusion.training import fusion_examples, train_fusion
from relook.knowledge.folder import open_source
from relook.models.tagger import Tagger
from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.settings import Settings
from relook.storage import read_documents, read_records, replacing, write_json
from relook.uncertainty.readings import first_look


def main(settings: Settings) -> dict[str, list[float]]:
    dev, base = read_documents(layout.DEV), Tagger.load(layout.BASE)
    readings = first_look(base, [document.text for document in dev], settings.sample)
    labels, units = base.tags.labels, base.unit_kind
    del base
    torch.manual_seed(settings.seed)
    tagger = FusionTagger.from_encoder(settings.encoder, labels=labels, units=units)
    corpus, retrieved = read_documents(layout.TRAIN), read_records(layout.RETRIEVED)
    examples = list(fusion_examples(tagger, corpus, retrieved, settings.fusion))
    with resumable("train_fusion") as resume, replacing(layout.FUSION) as folder:
        write_json(folder / "training.json", {"examples": len(examples)})
        if not examples:
            warn("the fold models were sure of everything, so there is no second look to train.")
            return {}
        look = SecondLook(
            tagger, open_source(layout.INDEX), settings.retrieve.hits, settings.fusion
        )
        trained = train_fusion(look, examples, dev, readings, settings, resume)
        tagger.save(folder, trained.checkpoints[0].weights)
    return trained.curves
