"""How torch computes a model's scores on this machine."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from relook.models.hardware import is_slow_in_mkl


def scoring(device: torch.device, *, in_bfloat16: bool) -> AbstractContextManager[Any]:
    if in_bfloat16:
        return torch.autocast(device.type, torch.bfloat16)
    is_fp32_cpu = device.type == "cpu" and not torch.is_autocast_enabled("cpu")
    return OneDnnLinear() if is_fp32_cpu and is_slow_in_mkl() else nullcontext()


def attending(device: torch.device) -> AbstractContextManager[Any]:
    """Without cuDNN's attention, which is planned anew for each shape of batch."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(kernels) if device.type == "cuda" else nullcontext()


class OneDnnLinear(TorchFunctionMode):
    """Inside its block, oneDNN computes linear layers, where torch would call MKL."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        arguments: Sequence[Any] = (),
        options: dict[str, Any] | None = None,
    ) -> Any:
        options = options or {}
        if function is functional.linear and arguments[0].numel():
            return function(arguments[0].to_mkldnn(), *arguments[1:], **options).to_dense()
        return function(*arguments, **options)
