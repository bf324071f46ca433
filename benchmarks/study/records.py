"""knowledge-study.json: each preset's studies, and the mean gains of the small settings."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from study.presets import SMALL

from relook.errors import RelookError
from relook.io import read_json, write_json

Study = dict[str, Any]


def earlier_studies(
    file: Path, preset: str, seeds: Sequence[int], params: dict[str, Any]
) -> list[Study]:
    """The preset's recorded studies, if these seeds and settings can be averaged with them."""
    studies: list[Study] = _presets(file).get(preset, [])
    if repeated := sorted(set(seeds).intersection(_seeds(studies))):
        raise RelookError(f"{preset} has seed {repeated[0]} already. Choose other --seeds.")
    if any(study["params"] != params for study in studies):
        raise RelookError(f"{preset} was recorded with other settings. Run it all again.")
    return studies


def record(file: Path, preset: str, studies: list[Study]) -> None:
    """The two gains are means over those small settings that have been run, on test."""
    presets = _presets(file) | {preset: studies}
    small = {name: presets[name] for name in SMALL if name in presets}
    gains = {
        f"gain_{key}": fmean(_gain(one, key) for one in small.values()) if small else None
        for key in ("over_base", "over_control")
    }
    seeds = {name: _seeds(one) for name, one in small.items()}
    write_json(file, {**gains, "gains_rest_on": seeds, "presets": presets})


def _presets(file: Path) -> dict[str, list[Study]]:
    return read_json(file)["presets"] if file.exists() else {}


def _seeds(studies: Sequence[Study]) -> list[int]:
    return [seed for study in studies for seed in study["seeds"]]


def _gain(studies: Sequence[Study], key: str) -> float:
    """Every seed counts once, however the seeds are shared out among the studies."""
    gains = (study["scores"]["test"]["knowledge"][key]["gain"] for study in studies)
    return fmean(gains, weights=[len(study["seeds"]) for study in studies])
