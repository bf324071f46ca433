"""Texts to try on the page. A model folder holds no labelled text, so these are made up."""

from collections.abc import Iterable, Sequence

from relook.document import Document, Entity, Relation

_SHOWN = 4
# Some take a listed name. The others are of the commonest kinds of corpus.
_ENGLISH = (
    "They asked about {} again yesterday.",
    "Is there any news of {}?",
    "The report on {} came out in May.",
    "Maria Lopez, who works for Siemens in Munich, was born in Lima, Peru.",
    "The patient developed a rash and seizures after treatment with aspirin and morphine.",
    "The pizza was excellent, but the service was slow.",
    "show me comedies with tom hanks from the 1990s",
    "We train a neural network for machine translation, and compare it with a statistical model.",
)
_CHINESE = (
    "他们昨天又问起了{}。",
    "有关于{}的消息吗？",
    "这篇文章介绍的是{}。",
    "王小明毕业于北京大学，现任华为公司的工程师，住在深圳。",
    "患者服用阿司匹林后出现头痛和皮疹。",
    "这家餐厅的烤鸭很好吃，但是服务太慢。",
    "耐克男士跑步鞋，小米无线蓝牙耳机，今日包邮。",
)


def candidates(names: Iterable[str], *, chinese: bool) -> list[str]:
    texts = _CHINESE if chinese else _ENGLISH
    frames = [text for text in texts if "{}" in text]
    return [*map(str.format, frames, names), *(text for text in texts if text not in frames)]


def best(answers: Sequence[Document]) -> list[str]:
    """Those in which the model finds most. If it finds nothing anywhere, the first."""

    def worth(document: Document) -> float:
        """Squared, so that one sure find counts for more than two guesses."""
        found: list[Entity | Relation] = [*document.entities, *document.relations]
        return sum((one.score or 0) ** 2 for one in found)

    ranked = sorted(filter(worth, answers), key=worth, reverse=True) or answers
    return [document.text for document in ranked[:_SHOWN]]
