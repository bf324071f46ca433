"""What each linear layer is given on typical text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from torch import Tensor, nn
from torch.nn import functional

from relook.models.model import Model
from relook.models.rows import Row


@dataclass(frozen=True)
class Inputs:
    """Of a layer's inputs X, [pieces, channels]: each channel's sum and range, and XᵀX."""

    count: int
    sums: Tensor
    products: Tensor
    lowest: Tensor
    highest: Tensor
    # The sum of each piece's largest size.
    peaks: Tensor

    @classmethod
    def of(cls, inputs: Tensor) -> Self:
        channels = inputs.T.contiguous()
        products, peaks = functional.linear(channels, channels), inputs.abs().amax(1).sum()
        return cls(len(inputs), inputs.sum(0), products, inputs.amin(0), inputs.amax(0), peaks)

    def joined(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            self.sums + other.sums,
            self.products + other.products,
            self.lowest.minimum(other.lowest),
            self.highest.maximum(other.highest),
            self.peaks + other.peaks,
        )

    @property
    def mean(self) -> Tensor:
        return self.sums / self.count

    @property
    def covariance(self) -> Tensor:
        return self.products / self.count - self.mean.outer(self.mean)

    @property
    def sizes(self) -> Tensor:
        """Each channel's largest."""
        return self.highest.maximum(-self.lowest)


def typical_inputs(
    model: Model, layers: Mapping[str, nn.Module], rows: Sequence[Row]
) -> dict[str, Inputs]:
    found: dict[str, Inputs] = {}

    def note(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
        inputs = Inputs.of(arguments[0].float().flatten(0, -2).cpu())
        found[name] = found[name].joined(inputs) if name in found else inputs

    for name, layer in layers.items():
        layer.register_forward_pre_hook(partial(note, name))
    model.score(rows)
    return found
