"""A colour for each label on one page."""

import zlib

_HUES = 12  # As many as the eye tells apart in pale tints.


class Palette:
    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def hue(self, label: str) -> int:
        """The label's name decides it, so it is the same on other pages, unless it is taken."""
        if label not in self._places:
            wanted, taken = zlib.crc32(label.encode("utf-8", "replace")), set(self._places.values())
            free = (n % _HUES for n in range(wanted, wanted + _HUES) if n % _HUES not in taken)
            self._places[label] = next(free, wanted % _HUES)
        return self._places[label] * 360 // _HUES
