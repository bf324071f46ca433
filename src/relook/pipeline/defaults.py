"""What `relook init` chooses from the training texts, and its reasons."""

import math
from collections.abc import Sequence

import regex

from relook.document import Document
from relook.settings import Settings
from relook.tokenization import is_unspaced

_FEWEST_STEPS = 250
_MOST_EPOCHS = 40
_TEXTS_JUDGED = 2000
# Words that are frequent in English of any kind, queries too, and rare in other languages.
_ENGLISH = regex.compile(
    r"\b(?:the|and|of|with|that|this|what|you|are|for|from|to|have|any|where|near)\b"
)
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_MULTILINGUAL = "FacebookAI/xlm-roberta-base"


def usual_encoder(documents: Sequence[Document]) -> tuple[str, str]:
    """Its name, and what the texts are."""
    texts = [one.text for one in documents[:: len(documents) // _TEXTS_JUDGED + 1]]
    chinese = [is_unspaced([text]) and not _KANA.search(text) for text in texts]
    spaced = [t for t, is_chinese in zip(texts, chinese, strict=True) if not is_chinese]
    foreign = sum(" " in text and not regex.search(r"\p{Han}", text) for text in spaced)
    if sum(chinese) > len(texts) / 2 and foreign < len(texts) / 10:
        return "google-bert/bert-base-chinese", "Chinese"
    joined = "\n".join(spaced)
    words = len(regex.findall(r"\p{L}+", joined))
    is_english = len(_ENGLISH.findall(joined.lower())) > words / 30
    if sum(chinese) > len(texts) / 50 or not is_english:
        return _MULTILINGUAL, "neither English alone nor Chinese alone"
    if sum(text != text.lower() for text in texts) < len(texts) / 10:
        return "google-bert/bert-base-uncased", "English in lower case"
    return "FacebookAI/roberta-base", "English with capitals"


def enough_epochs(texts: int, settings: Settings) -> dict[str, int]:
    """The epochs to raise, so that each first look takes enough steps. Keys are dotted."""
    folds, size = len(settings.folds), settings.train.batch_size
    taught = {
        "train.epochs": texts,
        "jackknife.epochs": texts * (folds - 1) / folds if folds else 0,
    }
    wanted = {
        key: min(math.ceil(_FEWEST_STEPS / math.ceil(count / size)), _MOST_EPOCHS)
        for key, count in taught.items()
        if count
    }
    now = {"train.epochs": settings.train.epochs, "jackknife.epochs": settings.jackknife.epochs}
    return {key: epochs for key, epochs in wanted.items() if epochs > now[key]}
