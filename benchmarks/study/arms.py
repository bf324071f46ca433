"""The ways to predict that are compared, and running each through the pipeline."""

import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from study.workspace import SCRATCH, changed, refuse_if_in_use, run_up_to

from relook.document import Document
from relook.errors import RelookError
from relook.io import document_from, read_documents, read_json, write_records
from relook.knowledge.base import read_entries
from relook.knowledge.entries import Entry
from relook.models.alignment import decode
from relook.models.families import load_model
from relook.pipeline import layout
from relook.pipeline.params import changed_params, check_settings, read_settings
from relook.pipeline.workspace import Changes

SHUFFLED = SCRATCH / "shuffled.jsonl"
SNIPPETS = SCRATCH / "snippets.jsonl"
SPLITS = {"dev": layout.DEV, "test": layout.TEST}


def _instead(file: Path) -> Changes:
    return {
        "knowledge.files": [str(file)],
        "knowledge.format": "jsonl",
        "knowledge.encoding": "utf-8",
        "knowledge.source": "embedded",  # A server's alias must never get these.
        "knowledge.url": None,
    }


# In the order in which they run: a new index, and then new folds, cost the most.
ARMS: dict[str, Changes] = {
    "knowledge": {},
    "no_scorer": {"tune.scorer": False},
    "no_fusion": {"tune.blends": [0.0]},
    "no_swaps": {"fusion.swaps": 0},
    "control": {"fusion.retrieval": False},
    "no_label_embedding": {"fusion.label_embedding": False},
    "no_weighted_loss": {"fusion.alpha": 1.0},
    "no_uncertainty": {"sample.uncertainty": False, "tune.max_lookup_rate": 1.0},
    "top_k": {"sample.sampler": "top_k"},
    "mc_dropout": {"sample.sampler": "mc_dropout"},
    "one_checkpoint": {"jackknife.checkpoints": 1},
    "shuffled": _instead(SHUFFLED),
    "snippets": _instead(SNIPPETS),
}


@dataclass
class Arm:
    """Each split's predictions, and what the pipeline reported, for one seed after another."""

    predicted: dict[str, list[list[Document]]] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list)


def run_arms(
    names: Sequence[str], seeds: Sequence[int], *, test: bool, always: Changes | None = None
) -> dict[str, Arm]:
    """The named arms, after `base`, which is the first look of the first of them."""
    refuse_if_in_use(Path())
    for name in ARMS.keys() & names:
        check_settings(changed_params(layout.PARAMS, ARMS[name]), f"the arm {name}")
    settings = read_settings(layout.PARAMS)
    # Every seed must be scored on the same texts.
    common: Changes = {"data.seed": settings.seed} if settings.data.seed is None else {}
    common |= {"tune.min_precision": 0.0}  # The arms are compared by F1.
    common |= {} if test else {"data.test": None}
    common |= always or {}
    if "shuffled" in names:
        write_shuffled()
    arms = {"base": Arm()}
    for name in (name for name in ARMS if name in names):
        arm = arms[name] = Arm()
        for seed in seeds:
            with changed(common | ARMS[name] | {"seed": seed}):
                run_up_to("evaluate")
            _collect(arm, "final")
            if len(arms) == 2:
                _collect(arms["base"], "first")
            chosen = read_json(layout.TUNING)["chosen"]
            arm.runs.append({"seed": seed, "tuning": chosen, "metrics": read_json(layout.METRICS)})
    if "two_bases" in names:
        arms["two_bases"] = _two_bases(seeds, common)
    return arms


def write_shuffled() -> None:
    """Every title keeps its aliases, and gets another subject's other facts."""
    subjects = list(read_entries(read_settings(layout.PARAMS).knowledge))
    if not subjects:
        raise RelookError(
            "there are no knowledge files to shuffle. Leave `shuffled` out of --arms."
        )
    aliases = [[fact for fact in s.facts if Entry(s.title, [fact]).aliases] for s in subjects]
    others = [
        [f for f in s.facts if f not in own] for s, own in zip(subjects, aliases, strict=True)
    ]
    random.Random(0).shuffle(others)
    records = (
        {"title": subject.title, "facts": own + theirs}
        for subject, own, theirs in zip(subjects, aliases, others, strict=True)
    )
    write_records(SHUFFLED, records)


def _collect(arm: Arm, look: str) -> None:
    for split, found in read_json(layout.DETAILS)["predictions"].items():
        gold = read_documents(SPLITS[split])
        records = ({"text": g.text, "entities": e} for g, e in zip(gold, found[look], strict=True))
        arm.predicted.setdefault(split, []).append(list(map(document_from, records)))


def _two_bases(seeds: Sequence[int], common: Changes) -> Arm:
    """What a second model gives with no look-up. Each seed's base is averaged with the next's."""
    partners = [*seeds[1:], seeds[0]] if len(seeds) > 1 else [seeds[0] + 1]
    for seed in dict.fromkeys([*seeds, *partners]):
        with changed(common | {"seed": seed}):
            run_up_to("train_base")
        shutil.copytree(layout.BASE, SCRATCH / f"base-{seed}", dirs_exist_ok=True)
    arm = Arm()
    for pair in zip(seeds, partners, strict=True):
        one, other = (load_model(SCRATCH / f"base-{seed}") for seed in pair)
        for split, file in SPLITS.items():
            if texts := [one.splitter.split(document.text) for document in read_documents(file)]:
                outcomes = zip(one.read(texts), other.read(texts), strict=True)
                means = (a.rescored((a.scores + b.scores) / 2) for a, b in outcomes)
                arm.predicted.setdefault(split, []).append(list(map(decode, texts, means)))
    return arm
