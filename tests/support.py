"""Small builders that several test files share."""

import json
import re
from pathlib import Path

import numpy as np

from relook.document import Document, Entity
from relook.models.lattice import Lattice
from relook.models.tags import TagSet

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"


def read_lines_of_json(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def marked(markup):
    """A document from `[Orrin Feld|PER] left.`"""
    text, entities = "", []
    for number, part in enumerate(re.split(r"\[([^\[\]]*\|[^\[\]]*)\]", markup)):
        if number % 2:
            part, label = part.split("|")
            entities.append(Entity(len(text), len(text) + len(part), label, part))
        text += part
    return Document(text, entities)


def lattice_of(*units, labels=("X", "Y")):
    """Each unit is its tags' probabilities, such as {"O": 0.3, "S-X": 0.7}."""
    tags = TagSet(labels)
    scores = np.full((len(units), len(tags)), -40.0)
    for position, probabilities in enumerate(units):
        for name, probability in probabilities.items():
            tag = 0 if name == "O" else tags.tag(name[2:], "BIES".index(name[0]))
            scores[position, tag] = np.log(probability)
    return Lattice(scores, tags)
