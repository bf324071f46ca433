"""The workspaces of the knowledge studies: Relook's presets, and two that train quickly."""

from pathlib import Path

from study.workspace import make_or_check

from relook.pipeline.workspace import existing, preset_changes

_EXACT = {"package.precision": "fp32"}  # Else rounding would add its noise to some arms.
_QUICK = {
    **_EXACT,
    "folds": [0, 1],
    "train.epochs": 4,
    "train.learning_rate": 1e-4,
    "train.head_learning_rate": 2e-3,
    "train.average": True,
    "jackknife.epochs": 4,
    "jackknife.checkpoints": 2,
    "fusion.epochs": 2,
    "fusion.knowledge_pieces": 32,
    "fusion.swaps": 2,
}
SMALL = {
    "wnut17-small": {**_QUICK, "encoder.name": "sentence-transformers/all-MiniLM-L6-v2"},
    # Swapped names added nothing on its dev set, and triple the fusion model's training.
    "msra-2k-small": {**_QUICK, "encoder.layers": 4, "fusion.swaps": 0},
}
_CHANGES = {**SMALL, "msra-2k": _EXACT}
_MORE_KNOWLEDGE = {"msra-2k-small": ["kb/zh/zhwiki_titles.txt.xz"]}


def make_workspace(workspace: Path, preset: str, data: Path) -> None:
    changes = preset_changes(preset.removesuffix("-small"), data)
    for file in _MORE_KNOWLEDGE.get(preset, ()):
        changes.setdefault("knowledge.files", []).append(str(existing(data / file)))
    make_or_check(workspace, preset, changes | _CHANGES.get(preset, {}))
