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
        from relook.training.dev_scores import save_with_dev_scores
        from relook.training.distillation import distil
        from relook.training.first_look import labelled
        from relook.training.matches import marked

        teacher, corpus = load_teacher(layout.BASE), read_documents(layout.TRAIN)
        student = new_model(
            corpus,
            settings.encoder.model_copy(update={"layers": settings.fast.layers}),
            settings.span_in_use,
            seed=settings.seed,
            reads_names=teacher.description.reads_names,
        )
        taught = labelled(student, corpus, layout.matches("train"))
        more = marked(student.splitter, read_json(layout.STUDENT_TEXTS), layout.matches("student"))
        dev = labelled(student, read_documents(layout.DEV), layout.matches("dev"))
        with resumable("distil") as resume:
            trained = distil(student, teacher, taught, more, dev, settings, resume)
            save_with_dev_scores(student, trained.checkpoints[0].weights, dev.tokens, folder)
    return trained.curves
