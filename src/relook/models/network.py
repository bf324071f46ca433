"""The weights of either family in torch: an encoder, and what is added to its input."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from relook.arrays import Floats
from relook.models.encoder import Widths, attention_mask, widths_of
from relook.models.hardware import is_slow_in_mkl
from relook.models.model import Model
from relook.models.rows import FIRST_TAG_HINT, HINT, ID, NO_HINT, PRESENT, TYPE, Batch, Example
from relook.models.tags import tag_count

# Without cuDNN's attention, which is planned anew for each shape of batch.
_GPU_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Network(nn.Module):
    def __init__(self, model: Model, encoder: Any, *, hinted: bool) -> None:
        """`encoder` is transformers', or an int8 one. With `hinted`, it reads pieces' hints."""
        super().__init__()
        self.is_exported = not isinstance(encoder, nn.Module)
        self.encoder = encoder
        self.widths: Widths = Widths(*encoder.widths) if self.is_exported else widths_of(encoder)
        self.in_bfloat16 = False
        self._has_types = bool(model.framing.second_type)
        self.label_embedding = None
        if hinted:
            zeros = torch.zeros(
                FIRST_TAG_HINT + tag_count(len(model.labels)), self.widths.embedding
            )
            self.label_embedding = nn.Embedding.from_pretrained(zeros, False, NO_HINT)
        self.name_embedding = zero_map(model.name_features, self.widths.embedding)

    def loss(self, targets: Tensor, weights: Tensor, **batch: Tensor) -> Tensor:
        """Of a model's `lesson`. It never makes a GPU wait for the host."""
        raise NotImplementedError

    def start_from_prior(self, examples: Sequence[Example]) -> None:
        """Before training, a family may set its head to how common each answer is."""

    def constrain(self) -> None:
        """Put parameters back within their bounds after a step of training."""

    def scores(self, **batch: Tensor) -> Tensor:
        return self(**batch)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def runtime(self) -> str:
        return "int8" if self.is_exported else self.device.type

    def encode(self, pieces: Tensor, names: Tensor) -> Tensor:
        """[rows, pieces, width]"""
        if self.is_exported:
            return torch.from_numpy(self.encoder(pieces.numpy(), names.numpy()))
        ids, types, hints, present = (pieces[..., n] for n in (ID, TYPE, HINT, PRESENT))
        return self.hidden_states(ids, types, hints, names, present)

    def hidden_states(
        self,
        ids: Tensor,
        types: Tensor,
        hints: Tensor,
        names: Tensor | None,
        present: Tensor | None,
    ) -> Tensor:
        embedded = self.encoder.get_input_embeddings()(ids)
        if self.label_embedding is not None:
            embedded = embedded + self.label_embedding(hints)
        if self.name_embedding is not None:
            embedded = embedded + self.name_embedding(names)
        typed = {"token_type_ids": types} if self._has_types else {}
        mask = None if present is None else attention_mask(self.encoder, present)
        with sdpa_kernel(_GPU_ATTENTION) if embedded.is_cuda else nullcontext():
            read = self.encoder(inputs_embeds=embedded, attention_mask=mask, **typed)
        return read.last_hidden_state

    def send(self, batch: Batch) -> dict[str, Tensor]:
        """From pinned memory, a copy need not wait for the GPU to finish the batch before."""
        tensors = {name: torch.from_numpy(array) for name, array in batch.items()}
        if (device := self.device).type != "cuda":
            return tensors
        return {
            name: one.pin_memory().to(device, non_blocking=True) for name, one in tensors.items()
        }

    @torch.no_grad()
    def start(self, batch: Batch) -> Callable[[], Floats]:
        """Starts to score a batch. What it returns waits for the scores."""
        with self._arithmetic():
            scores = self.scores(**self.send(batch))
        if not scores.is_cuda:
            return scores.numpy
        fetched, done = scores.to("cpu", non_blocking=True), torch.cuda.Event()
        done.record()

        def wait() -> Floats:
            done.synchronize()
            return np.array(fetched.numpy())  # A copy, so that the pinned memory is used again.

        return wait

    def _arithmetic(self) -> AbstractContextManager[Any]:
        kind = self.device.type
        if self.in_bfloat16:
            return torch.autocast(kind, torch.bfloat16)
        is_fp32_cpu = kind == "cpu" and not torch.is_autocast_enabled("cpu")
        return _OneDnnLinear() if is_fp32_cpu and is_slow_in_mkl() else nullcontext()


def zero_map(inputs: int, outputs: int) -> nn.Linear | None:
    """It starts at zero, so that training starts from the encoder as it is. None without inputs."""
    if not inputs:
        return None
    layer = nn.Linear(inputs, outputs, bias=False, device="meta")  # Draws no random numbers.
    layer.weight = nn.Parameter(torch.zeros(outputs, inputs))
    return layer


class _OneDnnLinear(TorchFunctionMode):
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
