"""Teaching a model another's scores: a student of few layers, or the same model on new text."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from relook.arrays import ranges
from relook.models.model import Model
from relook.models.rows import ID, Example
from relook.models.span.relations import relation_examples
from relook.progress import say, tracked
from relook.settings import Settings, TrainSettings
from relook.tokenization import TokenBatch
from relook.training.first_look import Labelled, best_documents, dev_scorer, first_look_examples
from relook.training.loop import train
from relook.training.state import Trained

_TEXTS_AT_ONCE = 1000
_SELF_TRAINING_STEPS, _SELF_TRAINING_BATCH, _MOST_EPOCHS = 400, 32, 4
# The share of tokens that are hidden from a model that teaches itself, in entities and elsewhere.
# It can only beat its teacher if it must give the same answers from less.
_MASKED_IN_ENTITIES, _MASKED_ELSEWHERE = 0.15, 0.04
_LOG_OF_NEVER = -30.0


def distil(
    student: Model,
    teacher: Model,
    corpus: Labelled,
    unlabelled: TokenBatch,
    dev: Labelled,
    settings: Settings,
    resume: Path | None = None,
) -> Trained:
    """The student starts as the teacher's first layers under the teacher's head."""
    taught = teacher.network.state_dict()
    student.network.load_state_dict({name: taught[name] for name in student.network.state_dict()})
    examples = _labelled_lessons(teacher, corpus) + imitation_examples(teacher, unlabelled)
    teacher.network.cpu()
    own_schedule = settings.fast.model_dump(include={"epochs", "learning_rate"})
    return train(
        student,
        examples,
        dev_f1=dev_scorer(student, dev, relations=True),
        settings=settings.train.model_copy(update=own_schedule),
        seed=settings.seed,
        title="student",
        resume=resume,
    )


def self_training_epochs(lessons: int) -> int:
    an_epoch = lessons / _SELF_TRAINING_BATCH
    return int(np.clip(round(_SELF_TRAINING_STEPS / an_epoch), 1, _MOST_EPOCHS))


def self_trained(
    model: Model,
    trained: Trained,
    corpus: Labelled,
    unlabelled: TokenBatch,
    dev: Labelled,
    *,
    settings: TrainSettings,
    seed: int,
    title: str,
) -> Trained:
    """A trained model learns its own scores for unlabelled text. Dev chooses between the two."""
    before = trained.checkpoints[0]
    model.network.load_state_dict(before.weights)
    lessons = _labelled_lessons(model, corpus) + imitation_examples(model, unlabelled)
    schedule = {
        "epochs": self_training_epochs(len(lessons)),
        "batch_size": _SELF_TRAINING_BATCH,
        "learning_rate": 0.6 * settings.learning_rate,
    }
    again = train(
        model,
        lessons,
        dev_f1=dev_scorer(model, dev, relations=True),
        settings=settings.model_copy(update=schedule),
        seed=seed,
        title=f"{title}, self-training",
        noise=lambda example, chance: _masked(model, example, chance),
    )
    helped = again.checkpoints[0].dev_f1 > before.dev_f1
    say(f"{title}: self-training {'helped on dev, and is kept' if helped else 'did not help'}")
    curves = {name: trained.curves[name] + more for name, more in again.curves.items()}
    return Trained(again.checkpoints if helped else trained.checkpoints, curves)


def imitation_examples(teacher: Model, tokens: TokenBatch) -> list[Example]:
    """Each window, and each subject that the teacher finds, with the teacher's scores."""
    examples, count = [], len(tokens.texts)
    parts = (
        list(range(n, min(n + _TEXTS_AT_ONCE, count))) for n in range(0, count, _TEXTS_AT_ONCE)
    )
    for part in (tokens.take(np.array(p)) for p in tracked(parts, "teacher", total=count)):
        rows = teacher.rows(part, *teacher.windows(part).T[:2])
        if teacher.schema.relations:
            found = best_documents(teacher, part, teacher.read(part))
            rows += [example.row for example in relation_examples(teacher, part, found)]
        for row, scores in zip(rows, teacher.score(rows), strict=True):
            examples.append(Example(row, scores.copy(), np.ones(len(scores), np.float32)))
    return examples


def _labelled_lessons(teacher: Model, corpus: Labelled) -> list[Example]:
    """A tagger's gold tags, as scores. For spans the teacher's, which it has fitted to the gold."""
    if teacher.task == "span":
        return imitation_examples(teacher, corpus.tokens)
    certain = np.where(np.eye(teacher.score_shape[0]), 0, _LOG_OF_NEVER).astype(np.float32)
    examples = first_look_examples(teacher, corpus)
    return [replace(example, targets=certain[example.targets]) for example in examples]


def _masked(model: Model, example: Example, chance: np.random.Generator) -> Example:
    row, scores = example.row, example.targets
    in_entity = scores.argmax(1) > 0 if model.task == "tagger" else scores.max((1, 2)) > 0
    hidden = chance.random(len(scores)) < np.where(
        in_entity, _MASKED_IN_ENTITIES, _MASKED_ELSEWHERE
    )
    ends = np.append(row.positions[1:], len(row.pieces) - len(model.framing.closing))
    pieces = row.pieces.copy()
    pieces[ranges(row.positions[hidden], ends[hidden]), ID] = model.splitter.mask_id
    return replace(example, row=replace(row, pieces=pieces))
