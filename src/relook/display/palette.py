"""A colour for each label on one page."""

import zlib
from collections.abc import Iterable

# As many as the eye tells apart in pale tints. However few are taken, they are far apart.
_HUES = (210, 30, 120, 300, 60, 180, 0, 240, 90, 270, 150, 330)


class Palette:
    def __init__(self, labels: Iterable[str]) -> None:
        self._hues = dict(zip(sorted(set(labels)), _HUES, strict=False))

    def hue(self, label: str) -> int:
        """Of a label that was not foreseen, the name decides it, so a notebook's cells agree."""
        if label not in self._hues:
            wanted = zlib.crc32(label.encode("utf-8", "replace")) % len(_HUES)
            free = (hue for hue in (_HUES * 2)[wanted:] if hue not in self._hues.values())
            self._hues[label] = next(free, _HUES[wanted])
        return self._hues[label]
