"""Writes the tutorial's invented files in diner/: a team's lists, and queries that name them."""

import csv
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).parent / "diner"
QUERIES = {"train": 160, "dev": 100, "test": 100, "corrected": 40}

STARTS = "Bal Cor Dun Fen Gal Hal Kes Lor Mar Nor Pel Ros Sel Tam Vel Wen".split()
ENDS = "a ino o ley dor mar vik ette ani ton ora ish".split()
# For each label: its ids' letter, its categories, and the notes on its entries.
KINDS = {
    "Restaurant": ("R", ["Chain", "Cafe"], ["open late", "takes bookings", "has a terrace"]),
    "Dish": ("D", ["Main", "Dessert"], ["served hot", "contains nuts", "vegan"]),
    "Area": ("A", ["District"], ["by the river", "old town", "north side"]),
}
TEMPLATES = [
    "Book a table at {Restaurant} for two",
    "Is {Restaurant} open on Sunday?",
    "Does {Restaurant} serve {Dish}?",
    "Is the {Dish} at {Restaurant} spicy?",
    "I want to order {Dish} with rice",
    "Where can I get {Dish} in {Area}?",
    "Do you deliver to {Area}?",
    "Is there a {Restaurant} near {Area}?",
    # Any kind of name fits these.
    *2 * ["What do people say about {Any}?", "Show me photos of {Any}", "Is {Any} any good?"],
    *2 * ["My friend told me about {Any}", "Add {Any} to my favourites"],
]


def main() -> None:
    rng = random.Random(3)
    names = [start + end for start in STARTS for end in ENDS]
    rng.shuffle(names)
    world = {label: names[number :: len(KINDS)] for number, label in enumerate(KINDS)}
    rows = [
        [f"{letter}{n}", name, rng.choice(categories), "", rng.choice(notes)]
        for label, (letter, categories, notes) in KINDS.items()
        for n, name in enumerate(world[label], 1)
    ]
    for row in rows[:64:2]:
        row[3] = f"{row[1]} Kitchen; {row[1]} Express"
    rng.shuffle(rows)
    for file, own in {"new-names.csv": rows[:30], "names.csv": rows[40:]}.items():
        with (FOLDER / file).open("w", encoding="utf-8", newline="") as opened:
            table = [["ID", "Name", "Category", "Synonyms", "Notes"], *own]
            csv.writer(opened, lineterminator="\n").writerows(table)
    spellings = {row[1]: [row[1], *filter(None, row[3].split("; "))] for row in rows}

    seen: set[str] = set()
    for split, count in QUERIES.items():
        records = []
        while len(records) < count:
            # Training meets only half of the names, so the lists have something to add.
            met = {label: own[:32] if split == "train" else own for label, own in world.items()}
            if (record := query(rng, met, spellings))["text"] not in seen:
                seen.add(record["text"])
                records.append(record)
        write(f"{split}.jsonl", map(json.dumps, records))
    write("queries.txt", (record["text"] for record in records))


def query(rng: random.Random, world: dict[str, list[str]], spellings: dict[str, list[str]]) -> dict:
    text, entities = "", []
    for number, part in enumerate(re.split(r"[{}]", rng.choice(TEMPLATES))):
        if number % 2:
            label = rng.choice(list(KINDS)) if part == "Any" else part
            part = rng.choice(spellings[rng.choice(world[label])])
            entities.append({"start": len(text), "end": len(text) + len(part), "label": label})
        text += part
    return {"text": text, "entities": entities}


def write(name: str, lines: Iterable[str]) -> None:
    (FOLDER / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
