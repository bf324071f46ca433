"""Train the second look, starting from the pretrained encoder."""

from relook.errors import warn
from relook.fusion.second_look import SecondLook
from relook.fusion.training import fusion_examples, swapped_examples, train_fusion
from relook.io import read_documents, read_records, replacing, write_json
from relook.knowledge.folder import open_source
from relook.models.families import load_teacher, new_model
from relook.pipeline import layout
from relook.pipeline.resuming import resumable
from relook.progress import say
from relook.settings import Settings
from relook.swapping.texts import swapped_corpus
from relook.uncertainty.readings import first_look


def main(settings: Settings) -> dict[str, list[float]]:
    retrieved = list(read_records(layout.RETRIEVED))
    with resumable("train_fusion") as resume, replacing(layout.FUSION) as folder:
        write_json(folder / "training.json", {"examples": len(retrieved)})
        if not retrieved:
            if settings.folds:
                warn("the fold models were sure of everything, so no second look is trained.")
            return {}
        corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
        base = load_teacher(layout.BASE)
        readings = first_look(base, [document.text for document in dev], settings.sample)
        span, seed = settings.span_in_use, settings.seed
        model = new_model(corpus, settings.encoder, span, seed=seed, second_look=True)
        look = SecondLook(model, open_source(layout.INDEX), settings.retrieve.hits, settings.fusion)
        examples = list(fusion_examples(model, corpus, retrieved, settings.fusion))
        swapped = swapped_corpus(
            corpus, base.splitter, look.source, settings, settings.fusion.swaps
        )
        examples += swapped_examples(look, base, swapped, settings.sample)
        say(f"fusion: {len(examples):,} questions, {len(retrieved):,} of them from the folds")
        del retrieved, swapped, base
        trained = train_fusion(look, examples, dev, readings, settings, resume)
        model.save(folder, trained.checkpoints[0].weights)
    return trained.curves
