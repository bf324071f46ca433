"""Everything worth keeping of one pipeline run."""

import os
import platform
import re
from pathlib import Path
from typing import Any

from relook.errors import RelookError
from relook.inference.folder import read_model_manifest
from relook.io import read_json
from relook.pipeline import layout
from relook.pipeline.git import git
from relook.pipeline.inputs import changed_settings
from relook.pipeline.params import read_yaml
from relook.pipeline.stages import stage_names
from relook.settings import Settings

# Those that decide how quick int8 and bf16 are.
_INSTRUCTIONS = ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16", "amx_int8", "neon")


def describe_run(settings: Settings) -> dict[str, Any]:
    stages, manifest = _stage_logs(settings), read_model_manifest(layout.MODEL)
    files = {key: digest for log in stages.values() for key, digest in log.pop("files", {}).items()}
    return {
        "metrics": read_json(layout.METRICS),
        "tuning": None if manifest.lists_only else read_json(layout.TUNING)["chosen"],
        "int8": manifest.model_dump()["int8"],
        "params": settings.model_dump(exclude={"tracking"}),
        "data_sha256": files,
        "encoder_revision": manifest.card.get("encoder_revision"),
        "commit": library_commit(),
        "workspace_commit": _commit(Path.cwd()),
        "hardware": stages["train_base"].pop("hardware", None),
        "seconds": round(sum(stage["seconds"] for stage in stages.values()), 1),
        "stages": stages,
    }


def library_commit() -> str | None:
    """Relook's own commit, when it runs from a checkout."""
    return _commit(layout.bundled(".")) if layout.bundled(".git").exists() else None


def _commit(folder: Path) -> str | None:
    return git("-C", str(folder), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def hardware() -> dict[str, Any]:
    import torch  # Slow to import, and only wanted here.

    from relook.models.hardware import best_device, training_precision

    device, cpuinfo = best_device(), Path("/proc/cpuinfo")
    capabilities = torch.cpu.get_capabilities()
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "processor": named[1] if named else platform.machine(),
        "instructions": [name for name in _INSTRUCTIONS if capabilities.get(name)],
        "cores": os.cpu_count(),
        "gpu": torch.cuda.get_device_name() if device.type == "cuda" else None,
        "training_precision": str(training_precision(device)).removeprefix("torch."),
    }


def _stage_logs(settings: Settings) -> dict[str, dict[str, Any]]:
    """A stage's log is one of its outputs, so a stage from the cache still has its curves."""
    graph, logs = read_yaml(layout.GRAPH)["stages"], {}
    for stage in stage_names(settings.folds):
        name = stage.partition("@")[0]
        if name == "report" or name not in graph or not layout.stage_log(stage).is_file():
            continue
        logs[stage] = read_json(layout.stage_log(stage))
        changed = changed_settings(name, logs[stage].pop("settings", {}), settings)
        if changed and not graph[name].get("do", graph[name]).get("frozen"):
            raise RelookError(
                f"{', '.join(changed)} changed after {stage} ran, so the run is not recorded. "
                "Run the pipeline again."
            )
    return {
        n: {**log, "cached": log["started"] < logs["plan"]["started"]} for n, log in logs.items()
    }
