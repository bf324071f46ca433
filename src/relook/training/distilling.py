"""Teaching a model of few layers to give the base model's scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from relook.chunks import in_chunks
from relook.document import Document
from relook.models.alignment import decode
from relook.models.model import Model
from relook.models.rows import Example
from relook.models.span.relations import relation_examples
from relook.progress import tracked
from relook.settings import Settings
from relook.swapping.texts import swapped_corpus
from relook.text.units import Splitter
from relook.training.first_look import dev_scorer
from relook.training.loop import train
from relook.training.state import Trained

# A student errs more than its teacher, and must doubt more, or its errors are never handed on.
_TAGGER_SOFTENING = 1.5


def lesson_texts(corpus: Sequence[Document], splitter: Splitter, settings: Settings) -> list[str]:
    """The training texts and, for a tagger, excerpts in which their names change places."""
    swapped = swapped_corpus(corpus, splitter, None, settings, settings.fast.swaps)
    return [document.text for document in (*corpus, *swapped)]


def distil(
    student: Model,
    teacher: Model,
    texts: Sequence[str],
    dev: Sequence[Document],
    settings: Settings,
    resume: Path | None = None,
) -> Trained:
    """The student starts as the teacher's first layers under the teacher's head."""
    taught = teacher.state_dict()
    student.load_state_dict({name: taught[name] for name in student.state_dict()})
    softening = _TAGGER_SOFTENING if settings.task == "tagger" else 1.0
    examples = list(imitation_examples(teacher, texts, softening))
    teacher.cpu()
    own_schedule = settings.fast.model_dump(include={"epochs", "learning_rate"})
    return train(
        student,
        examples,
        loss=student.imitation_loss,
        dev_f1=dev_scorer(student, dev, relations=settings.task == "span"),
        settings=settings.train.model_copy(update=own_schedule),
        seed=settings.seed,
        title="student",
        resume=resume,
    )


def imitation_examples(
    teacher: Model, texts: Sequence[str], softening: float = 1.0
) -> Iterator[Example]:
    """Each window, and each subject that the teacher finds, with its scores over `softening`."""
    for chunk in tracked(in_chunks(texts), "teacher", total=len(texts)):
        split = list(map(teacher.splitter.split, chunk))
        rows = [teacher.row(u.pieces[w.start : w.end]) for u in split for w in teacher.windows(u)]
        if teacher.relation_labels:
            for units, outcome in zip(split, teacher.read(split), strict=True):
                asked = relation_examples(teacher, units, decode(units, outcome))
                rows += [example.row for example in asked]
        for row, scores in zip(rows, teacher.score(rows), strict=True):
            yield Example(row, scores / softening, [1.0] * len(scores))
