"""Writes the invented example in harbour/: first a world of names, then sentences about it."""

import csv
import random
from pathlib import Path

FOLDER = Path(__file__).parent / "harbour"
SENTENCES = {"train": 600, "dev": 120, "test": 120}

STARTS = "Bar Cal Dor Fen Gal Har Jor Kel Lor Mar Nor Pel Ren Sel Tor Val Wen Bran Tam Os".split()
MIDDLES = ["", "", "a", "i", "o"]
ENDS = "den mar ton vik ley ris wick nor len ros ford by mont sen dal ven lo ka".split()

KINDS = {
    "PERSON": ["harbour pilot", "painter", "fisherman", "teacher", "historian"],
    "COMPANY": ["shipping company", "insurance firm", "bank", "cannery business", "retailer"],
    "PLACE": ["fishing village", "island", "coastal town", "bay", "city"],
    "SHIP": ["ferry", "trawler", "cargo ship", "tugboat", "sailing yacht"],
}
TELLING = {
    "PERSON": [
        "Captain {PERSON} signed the log .",
        "{PERSON} said that she would retire in May .",
        "My cousin {PERSON} mends nets .",
    ],
    "COMPANY": [
        "Shares in {COMPANY} rose on Monday .",
        "{COMPANY} hired forty clerks and doubled its profit .",
        "The board of {COMPANY} approved the merger .",
    ],
    "PLACE": [
        "The road to {PLACE} was flooded .",
        "They rented a cottage in {PLACE} .",
        "Snow fell on the streets of {PLACE} .",
    ],
    "SHIP": [
        "The {SHIP} dropped anchor at dawn .",
        "Twelve passengers boarded the {SHIP} .",
        "A wave cracked the hull of the {SHIP} .",
    ],
}
# Any kind of name fits these.
NEUTRAL = [
    "Everyone is talking about {ANY} .",
    "{ANY} was in the news again .",
    "I read a long article on {ANY} last night .",
    "Have you heard of {ANY} ?",
    "The old photograph is labelled {ANY} .",
    "Nobody at the meeting mentioned {ANY} .",
    "The museum keeps a file on {ANY} .",
    "{ANY} is the subject of a new film .",
    "We know very little about {ANY} .",
    "Captain {PERSON} asked about {ANY} .",
    "In the streets of {PLACE} they still remember {ANY} .",
]
EMPTY = [
    f"{what} {when} ."
    for what in ("The tide was low", "Fog covered the pier", "The market was shut", "No boats left")
    for when in (
        "on Friday",
        "all week",
        "at noon",
        "in March",
        "this morning",
        "after dark",
        "again",
        "by six",
    )
]


def main() -> None:
    rng = random.Random(7)
    names = sorted({start + middle + end for start in STARTS for middle in MIDDLES for end in ENDS})
    rng.shuffle(names)
    world = {label: names[number :: len(KINDS)] for number, label in enumerate(KINDS)}
    write_knowledge(world, rng)
    empty = rng.sample(EMPTY, len(EMPTY))
    for split, count in SENTENCES.items():
        sentences = [
            tagged(empty.pop() if number % 30 == 29 else template(rng), world)
            for number in range(count)
        ]
        (FOLDER / f"{split}.conll").write_text("\n".join(sentences), encoding="utf-8")


def write_knowledge(world: dict[str, list[str]], rng: random.Random) -> None:
    rows = []
    for label, names in world.items():
        for name in names:
            if rng.random() > 0.05:
                rows.append((name, "type", rng.choice(KINDS[label])))
                if rng.random() < 0.2:
                    rows.append((name, "first recorded", str(rng.randrange(1900, 2020))))
    with (FOLDER / "knowledge.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows(
            [("subject", "predicate", "object"), *sorted(rows, key=lambda row: row[0])]
        )


def template(rng: random.Random) -> str:
    label = rng.choice(list(KINDS))
    return rng.choice(TELLING[label] if rng.random() < 0.4 else NEUTRAL).replace(
        "{ANY", "{" + label
    )


def tagged(sentence: str, world: dict[str, list[str]]) -> str:
    """Each name is used once, so none is shared between splits."""
    lines = []
    for token in sentence.split():
        label = token.strip("{}")
        lines.append(f"{world[label].pop()}\tB-{label}\n" if label != token else f"{token}\tO\n")
    return "".join(lines)


if __name__ == "__main__":
    main()
