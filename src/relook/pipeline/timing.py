"""The time that a run has left."""

from pathlib import Path

from relook.io import read_documents, read_json
from relook.pipeline import layout
from relook.pipeline.stages import stage_names
from relook.settings import Settings

_SECONDS_TO_START = 5


def minutes(seconds: float) -> str:
    return f"{max(round(seconds / 60), 1):,} min"


def run_seconds(training: dict[str, float], stages: list[str]) -> float:
    return sum(training.get(stage, 0) + _SECONDS_TO_START for stage in stages)


def time_left(stage: str, settings: Settings) -> str | None:
    """Before a stage that trains: the estimate, corrected by what this run has trained so far."""
    from relook.training.estimate import machine_speed, training_operations

    if not all(map(Path.is_file, (layout.TRAIN, layout.DEV, layout.UNLABELLED))):
        return None  # A worker may lack them.
    texts = read_documents(layout.TRAIN), read_documents(layout.DEV), read_json(layout.UNLABELLED)
    work = training_operations(settings, *texts)
    if stage not in work:
        return None
    names = stage_names(settings.folds)
    files = {name: layout.stage_log(name) for name in names[: names.index(stage)]}
    logs = {name: read_json(file) for name, file in files.items() if file.is_file()}
    began = logs.get("plan", {}).get("started", float("inf"))
    done = [name for name in work if name in logs and logs[name]["started"] > began]
    spent = sum(max(logs[name]["seconds"] - _SECONDS_TO_START, 1) for name in done)
    speed = sum(map(work.__getitem__, done)) / spent if done else machine_speed()
    seconds = {name: operations / speed for name, operations in work.items()}
    left = run_seconds(seconds, names[names.index(stage) :])
    return f"Time left in all: roughly {minutes(left)}, if no later stage is cached."
