"""For the fast profile, teach a small first look to imitate the base model."""

from relook.io import read_documents, read_json, replacing, write_json
from relook.pipeline import layout
from relook.settings import Settings


def main(settings: Settings) -> dict[str, list[float]]:
    with replacing(layout.STUDENT) as folder:
        write_json(folder / "training.json", {"profile": settings.profile})
        if settings.profile != "fast":
            return {}
        # Slow to import, and most runs have left by now.
        from relook.models.families import load_teacher, new_model
        from relook.pipeline.resuming import resumable
        from relook.training.distilling import distil, lesson_texts

        corpus, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
        encoder = settings.encoder.model_copy(update={"layers": settings.fast.layers})
        student = new_model(corpus, encoder, settings.span_in_use, seed=settings.seed)
        texts = lesson_texts(corpus, student.splitter, settings) + read_json(layout.UNLABELLED)
        with resumable("distil") as resume:
            trained = distil(student, load_teacher(layout.BASE), texts, dev, settings, resume)
            student.save(folder, trained.checkpoints[0].weights)
    return trained.curves
