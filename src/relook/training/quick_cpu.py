"""Cheaper ways to the gradients of an encoder that trains in bf16 on a CPU.

Left to itself, torch rounds every weight again for each pass, allocates every gradient afresh, and
computes attention in fp32 as soon as it has dropout. Here that attention stays in bf16.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class QuickCpu(TorchFunctionMode):
    """Inside its block, the encoder computes with stand-ins for its large weights."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        linear = [m.weight for m in encoder.modules() if isinstance(m, nn.Linear)]
        tables = [m.weight for m in encoder.modules() if isinstance(m, nn.Embedding)]
        self._rounded = _stand_ins(linear, torch.bfloat16)
        self._sparse = _stand_ins(tables, torch.float32)

    @torch.no_grad()
    def refresh(self) -> None:
        """Call it whenever the weights have changed."""
        for weight, stand_in in self._rounded.items():
            stand_in.copy_(weight)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        arguments: Sequence[Any] = (),
        options: dict[str, Any] | None = None,
    ) -> Any:
        options = options or {}
        weight = arguments[1] if len(arguments) > 1 else None
        if function is functional.linear and weight in self._rounded:
            return function(arguments[0], self._rounded[weight], *arguments[2:], **options)
        if function is functional.embedding and weight in self._sparse:
            return function(arguments[0], self._sparse[weight], **options | {"sparse": True})
        if function is functional.scaled_dot_product_attention and _is_plain(options):
            return _attention(*arguments, **options)
        return function(*arguments, **options)


def _stand_ins(weights: Iterable[Tensor], precision: torch.dtype) -> dict[Tensor, Tensor]:
    return {weight: _stand_in(weight, precision) for weight in weights if weight.requires_grad}


def _stand_in(weight: Tensor, precision: torch.dtype) -> Tensor:
    """It hands each gradient on to the weight, in memory that is kept from step to step."""
    kept = torch.empty_like(weight)

    def hand_on(stand_in: Any) -> None:
        gradient, stand_in.grad = stand_in.grad, None
        if weight.grad is not None:
            weight.grad.add_(gradient)
        elif gradient.is_sparse:
            weight.grad = kept.zero_().add_(gradient)
        else:
            weight.grad = kept.copy_(gradient)

    stand_in = weight.detach().to(precision).requires_grad_()
    stand_in.register_post_accumulate_grad_hook(hand_on)
    return stand_in


def _is_plain(options: dict[str, Any]) -> bool:
    """Whether attention has dropout, and asks for nothing that `_attention` leaves out."""
    is_special = options.get("is_causal") or options.get("enable_gqa")
    return 0 < options.get("dropout_p", 0) < 1 and not is_special


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    dropout_p: float,
    scale: float | None = None,
    **_: bool,
) -> Tensor:
    scores = (query * (scale or query.shape[-1] ** -0.5)) @ key.mT
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill_(~attn_mask, torch.finfo(scores.dtype).min)
    elif attn_mask is not None:
        scores = scores + attn_mask
    return functional.dropout(scores.softmax(-1), dropout_p) @ value
