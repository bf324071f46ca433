"""Where models run, and in what precision they train."""

from functools import cache

import torch

from relook.models.passes import thread_count


def best_device() -> torch.device:
    torch.set_num_threads(thread_count())  # Left to itself, torch ignores a container's quota.
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_precision(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware computes it natively; emulation is slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def has_bfloat16(device: torch.device) -> bool:
    return training_precision(device) == torch.bfloat16


@cache
def is_slow_in_mkl() -> bool:
    """On an AMD processor with AVX-512, MKL multiplies at half the speed that oneDNN does."""
    features = torch.cpu.get_capabilities()
    is_wide_amd = "AMD" in features.get("cpu_name", "") and bool(features.get("avx512_f"))
    return is_wide_amd and torch.backends.mkldnn.is_available()
