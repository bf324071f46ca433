"""Train the second look, starting from the pretrained encoder."""

from relook.errors import warn
from relook.io import read_documents, read_records, replacing, write_json
from relook.pipeline import layout
from relook.settings import Settings


def main(settings: Settings) -> dict[str, list[float]]:
    retrieved = list(read_records(layout.RETRIEVED))
    with replacing(layout.FUSION) as folder:
        write_json(folder / "training.json", {"examples": len(retrieved)})
        if not retrieved:
            if settings.folds:
                warn("the fold models were sure of everything, so no second look is trained.")
            return {}
        # Slow to import, and a run with no folds has left by now.
        from relook.inference.extractor import Extractor
        from relook.inference.loading import open_names
        from relook.inference.second_look import SecondLook
        from relook.knowledge.folder import open_source
        from relook.models.families import load_teacher, new_model, save_model
        from relook.pipeline.resuming import resumable
        from relook.training.dev_scores import with_dev_scores
        from relook.training.first_look import labelled
        from relook.training.fusion import fusion_examples, train_fusion

        corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
        base = with_dev_scores(load_teacher(layout.BASE), layout.BASE)
        names = open_names(layout.NAMES, layout.PRIOR)
        model = new_model(
            corpus,
            settings.encoder,
            settings.span_in_use,
            seed=settings.seed,
            second_look=True,
            reads_names=bool(names),
        )
        look = SecondLook(model, open_source(layout.INDEX), settings.retrieve.hits, settings.fusion)
        extractor = Extractor(base, settings.sample, names, look)
        taught = labelled(model, corpus, layout.matches("train"))
        examples = fusion_examples(extractor, taught, retrieved, settings)
        base.network.cpu()
        with resumable("train_fusion") as resume:
            trained = train_fusion(extractor, examples, dev, settings, resume)
            save_model(model, folder, trained.checkpoints[0].weights)
    return trained.curves
