"""What a first look asks of the second."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from relook.settings import SampleSettings
from relook.text.windows import Window
from relook.uncertainty.components import Component, units_in

if TYPE_CHECKING:  # `retrieve` reads questions, and need not wait for torch.
    from relook.models.model import Model
    from relook.uncertainty.readings import Reading

# More would leave each too little of the room for knowledge.
MAX_COMPONENTS_A_PASS = 6


class Question(NamedTuple):
    """One pass of the second look: a window, its provisional tags, and what is in doubt there."""

    window: Window
    provisional: tuple[int, ...]
    masked: tuple[Component, ...]
    queries: tuple[str, ...]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Self:
        window, provisional, masked, queries = fields
        components = tuple(Component(*edges) for edges in masked)
        return cls(Window(*window), tuple(provisional), components, tuple(queries))

    @property
    def in_doubt(self) -> list[bool]:
        """For each unit of the window, whether it lies in a component."""
        doubted = units_in(self.masked)
        return [unit in doubted for unit in range(self.window.start, self.window.end)]


def ask(
    model: "Model", reading: "Reading", components: Sequence[Component], settings: SampleSettings
) -> list[Question]:
    """Questions for each window whose core has a component, or for all without `uncertainty`."""
    units = reading.units
    path = model.tags.encode(reading.outcome.best, len(units))
    starts, ends = [c.start for c in components], [c.end for c in components]
    questions = []
    for window in model.windows(units):
        near = components[
            bisect_right(ends, window.core_start) : bisect_left(starts, window.core_end)
        ]
        masked = [Component(max(c.start, window.start), min(c.end, window.end)) for c in near]
        if not settings.uncertainty:
            masked = [Component(window.start, window.end)]
        size = MAX_COMPONENTS_A_PASS if settings.components == "together" else 1
        for group in (masked[first : first + size] for first in range(0, len(masked), size)):
            queries = (units.text[slice(*units.offsets(*component))] for component in group)
            provisional = tuple(path[window.start : window.end])
            questions.append(
                Question(window, provisional, tuple(group), tuple(dict.fromkeys(queries)))
            )
    return questions
