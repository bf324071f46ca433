"""Every preset, by name."""

from relook.errors import RelookError
from relook.pipeline.presets.entities import ENTITY_PRESETS
from relook.pipeline.presets.preset import Preset
from relook.pipeline.presets.relations import RELATION_PRESETS

PRESETS = ENTITY_PRESETS | RELATION_PRESETS


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise RelookError(f"there is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
