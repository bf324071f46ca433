"""Training the fusion model on the folds' questions, and on texts with replaced mentions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from relook.document import Document, Hit
from relook.inference.extractor import Extractor
from relook.inference.retrieval import Hits
from relook.inference.second_look import SecondLook
from relook.inference.uncertainty import Question
from relook.metrics import entity_counts
from relook.models.rows import Example
from relook.models.windows import Window
from relook.progress import say, tracked
from relook.settings import Settings
from relook.training.augmentation import augmented_corpus
from relook.training.first_look import Labelled
from relook.training.loop import train
from relook.training.state import Trained

# The blend is tuned later. Epochs are compared at an even one.
_BLEND_FOR_DEV = 0.5
_TEXTS_AT_ONCE = 2000


def fusion_examples(
    extractor: Extractor, corpus: Labelled, retrieved: Sequence[dict[str, Any]], settings: Settings
) -> list[Example]:
    look = extractor.second
    assert look
    more = augmented_corpus(
        corpus.documents, look.model.splitter, look.source, settings, settings.fusion.swaps
    )
    examples = [*fold_examples(look, corpus, retrieved), *augmented_examples(extractor, more)]
    say(f"fusion: {len(examples):,} questions, {len(retrieved):,} of them from the folds")
    return examples


def fold_examples(
    look: SecondLook, corpus: Labelled, retrieved: Iterable[dict[str, Any]]
) -> list[Example]:
    """Each record is a text's number from 1, one of its questions, and that question's hits."""
    questions, hits = [], dict[str, list[Hit]]()
    for record in retrieved:
        regions = tuple((start, end) for start, end in record["regions"])
        parts = Window(*record["window"]), np.array(record["provisional"]), regions
        first_token = int(corpus.tokens.text_offset[record["number"] - 1])
        questions.append(Question(*parts, tuple(record["hits"])).moved(first_token))
        hits |= {query: [Hit(**hit) for hit in found] for query, found in record["hits"].items()}
    return _examples(look, corpus, questions, hits)


def augmented_examples(extractor: Extractor, texts: Sequence[Document]) -> Iterator[Example]:
    """The base model's questions. It was not trained on these texts, so no folds are needed."""
    assert extractor.second
    parts = (list(texts[n : n + _TEXTS_AT_ONCE]) for n in range(0, len(texts), _TEXTS_AT_ONCE))
    for part in tracked(parts, "replaced mentions", total=len(texts)):
        proposal = extractor.propose(*extractor.mark([document.text for document in part]))
        questions = extractor.ask(proposal)
        hits = extractor.second.look_up(questions)
        yield from _examples(extractor.second, Labelled(part, proposal.tokens), questions, hits)


def _examples(
    look: SecondLook, corpus: Labelled, questions: Sequence[Question], hits: Hits
) -> list[Example]:
    """Tokens in a region weigh 1 in the loss, the rest of the text `alpha`."""
    gold = look.model.targets(look.model.teachable(*corpus), len(corpus.tokens))
    weights = np.array([look.settings.alpha, 1], np.float32)
    return [
        Example(row, gold[one.window.start : one.window.end], weights[one.unsure.astype(int)])
        for row, one in zip(look.rows(corpus.tokens, questions, hits), questions, strict=True)
    ]


def train_fusion(
    extractor: Extractor,
    examples: Sequence[Example],
    dev: Sequence[Document],
    settings: Settings,
    resume: Path | None = None,
) -> Trained:
    assert extractor.second
    look, extractor = extractor.second, replace(extractor, blend=_BLEND_FOR_DEV)
    proposal = extractor.propose(*extractor.mark([one.text for one in dev]))
    questions, tokens = extractor.ask(proposal), proposal.tokens
    model, hits = look.model, look.look_up(questions)

    def dev_f1() -> float:
        spans = extractor.reread(proposal, questions, hits)
        found = spans[spans.best].entities(tokens, model.labels)
        return entity_counts(dev, map(Document, tokens.texts, found)).f1

    model.network.start_from_prior(examples)
    return train(
        model,
        examples,
        dev_f1=dev_f1,
        settings=settings.train.model_copy(update={"epochs": settings.fusion.epochs}),
        seed=settings.seed,
        title="fusion",
        resume=resume,
    )
