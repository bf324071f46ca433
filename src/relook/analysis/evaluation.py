"""A saved model's scores on a labelled corpus, alone or against another model."""

from collections.abc import Sequence

from relook.chunks import in_chunks
from relook.document import Document
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.progress import tracked


def predict_corpus(model: Extractor, gold: Sequence[Document], title: str) -> list[Document]:
    """An answer given without the knowledge is an error: its score would not be the model's."""
    predicted: list[Document] = []
    for chunk in tracked(in_chunks(document.text for document in gold), title, total=len(gold)):
        for document in model.predict(chunk):
            if document.fallback:
                raise RelookError(
                    f"a model could not reach its knowledge ({document.fallback}), so it was not "
                    "scored. Try again when the source is back."
                )
            predicted.append(document)
    return predicted
