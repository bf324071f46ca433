"""How many planted mistakes `relook audit` finds: `python benchmarks/audit.py DATA`."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from record import RESULTS, provenance

from relook.corpus.reader import read_corpus
from relook.document import Document, Entity
from relook.io import write_json, write_records
from relook.pipeline.presets.catalogue import PRESETS
from relook.pipeline.workspace import create_workspace, preset_changes
from relook.settings import ReadingSettings

PRESET, SHARE, TOP, SEED = "conll04", 0.05, 100, 13
KINDS = ("label", "boundary", "missing")
SETTINGS = {
    "task": "tagger",
    "folds": [0, 1, 2],
    "encoder.name": "sentence-transformers/all-MiniLM-L6-v2",
    "train.learning_rate": 1e-4,
    "train.head_learning_rate": 2e-3,
    "jackknife.epochs": 4,
}
# A mistake's kind, its text, and the characters that it touches.
Planted = tuple[str, str, int, int]


def main(data: str) -> None:
    started, origin = time.monotonic(), provenance()
    clean = read_corpus(
        Path(data, PRESETS[PRESET].files["train"].path), ReadingSettings()
    ).documents
    corpus, planted = corrupt(clean, random.Random(SEED))
    with tempfile.TemporaryDirectory() as scratch:
        write_records(Path(scratch, "train.jsonl"), (document.to_dict() for document in corpus))
        changes = preset_changes(PRESET, Path(data)) | SETTINGS | {"data.train": "train.jsonl"}
        create_workspace(Path(scratch), changes)
        relook = [sys.executable, "-m", "relook"]
        subprocess.run([*relook, "run", "sample"], cwd=scratch, check=True)
        listed = subprocess.check_output([*relook, "audit", "--limit", str(TOP)], cwd=scratch)
    suspects = [json.loads(line) for line in listed.splitlines()]
    found = {next((p for p in planted if points_at(s, p)), None) for s in suspects} - {None}
    metrics = {
        "entities": sum(len(document.entities) for document in clean),
        "planted": Counter(mistake[0] for mistake in planted),
        "found": Counter(mistake[0] for mistake in planted if mistake in found),
        "precision": len(found) / len(suspects),
    }
    run = {
        "metrics": metrics,
        "params": {"preset": PRESET, "share": SHARE, "top": TOP, "seed": SEED, **SETTINGS},
        **origin,
        "seconds": round(time.monotonic() - started, 1),
    }
    write_json(RESULTS / "audit.json", run)


def corrupt(clean: list[Document], rng: random.Random) -> tuple[list[Document], list[Planted]]:
    every = [(number, e) for number, document in enumerate(clean) for e in document.entities]
    labels = sorted({entity.label for _, entity in every})
    entities = [list(document.entities) for document in clean]
    planted: list[Planted] = []
    for number, entity in rng.sample(every, len(every)):
        kind, text = KINDS[len(planted) % len(KINDS)], clean[number].text
        others = [other for other in entities[number] if other != entity]
        if kind == "label":
            wrong = [replace(entity, label=rng.choice([x for x in labels if x != entity.label]))]
        else:
            wrong = [moved_by_a_word(entity, text)] if kind == "boundary" else []
        if any(
            w == entity or any(o.start < w.end and w.start < o.end for o in others) for w in wrong
        ):
            continue
        entities[number] = sorted([*others, *wrong])
        planted.append((kind, text, entity.start, max(e.end for e in [entity, *wrong])))
        if len(planted) >= SHARE * len(every):
            break
    return [Document(d.text, own) for d, own in zip(clean, entities, strict=True)], planted


def moved_by_a_word(entity: Entity, text: str) -> Entity:
    """One of several words loses its last. A single word takes in the next, if there is one."""
    if " " in entity.text:
        end = text.rindex(" ", 0, entity.end)
    else:
        end = entity.end + len(" ".join(text[entity.end :].split(" ")[:2]))
    return Entity(entity.start, end, entity.label, text[entity.start : end])


def points_at(suspect: dict, mistake: Planted) -> bool:
    _, text, start, end = mistake
    entity = suspect["labelled"] or suspect["suggested"]
    in_text = text.startswith(suspect["passage"], suspect["passage_start"])
    return in_text and entity["start"] < end and start < entity["end"]


if __name__ == "__main__":
    main(*sys.argv[1:])
