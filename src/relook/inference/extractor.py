"""What `relook.load` returns."""

import threading
from collections.abc import Iterable
from contextlib import nullcontext

from relook.chunks import size_problem
from relook.document import Document
from relook.errors import RelookError
from relook.inference.explain import explained
from relook.inference.looks import Looks


class Extractor:
    def __init__(self, looks: Looks) -> None:
        self._looks = looks
        self._turn = threading.Lock() if looks.sample.sampler == "mc_dropout" else nullcontext()

    @property
    def labels(self) -> list[str]:
        return list(self._looks.base.tags.labels)

    @property
    def relation_labels(self) -> list[str]:
        return self._looks.base.relation_labels

    @property
    def max_characters(self) -> int:
        """The longest text that it takes."""
        return self._looks.max_characters

    def predict(self, texts: Iterable[str] | str, *, explain: bool = False) -> list[Document]:
        """One document a text, in order. A single string counts as one text."""
        batch = [texts] if isinstance(texts, str) else list(texts)
        for number, text in enumerate(batch):
            if not isinstance(text, str):
                raise RelookError(f"texts[{number}] is {type(text).__name__}. Pass strings.")
            if problem := size_problem(text, self._looks.max_characters):
                raise RelookError(f"texts[{number}]: {problem}")
        with self._turn:
            return [explained(t) if explain else t.final for t in self._looks.trace(batch)]
