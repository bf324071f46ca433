"""What training has reached, and how it is saved so that a killed run can go on."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from relook.errors import RelookError
from relook.io import replacing_file
from relook.training.stepper import Stepper


@dataclass(frozen=True)
class Checkpoint:
    epoch: int
    dev_f1: float
    weights: dict[str, Tensor]


@dataclass(frozen=True)
class Trained:
    """The best epochs on dev, best first, and one value an epoch for each curve."""

    checkpoints: list[Checkpoint]
    curves: dict[str, list[float]]

    @property
    def epochs(self) -> int:
        return len(self.curves["loss"])

    def add(
        self, dev_f1: float, weights: Callable[[], dict[str, Tensor]], loss: float, keep: int
    ) -> None:
        """The weights are copied only if they are kept."""
        self.curves["loss"].append(loss)
        self.curves["dev_f1"].append(dev_f1)
        # On a tie the later epoch wins: it has settled more.
        if (place := sum(kept.dev_f1 > dev_f1 for kept in self.checkpoints)) < keep:
            self.checkpoints.insert(place, Checkpoint(self.epochs, dev_f1, weights()))
            del self.checkpoints[keep:]


def copy_weights(model: nn.Module, storage: torch.dtype) -> dict[str, Tensor]:
    return {
        name: value.to("cpu", storage if value.is_floating_point() else value.dtype, copy=True)
        for name, value in model.state_dict().items()
    }


def save_state(file: Path, stepper: Stepper, trained: Trained) -> None:
    optimiser = stepper.optimiser.state_dict()
    groups: dict[str, Mapping[str, Tensor]] = {
        "model": copy_weights(stepper.network, torch.float32),  # safetensors refuses tied weights.
        "average": copy_weights(stepper.average, torch.float32) if stepper.average else {},
        "random": _random_state(stepper.device),
        **{f"moments-{number}": moments for number, moments in optimiser["state"].items()},
        **{f"epoch-{kept.epoch}": kept.weights for kept in trained.checkpoints},
    }
    rest = {
        "curves": trained.curves,
        "kept": [(kept.epoch, kept.dev_f1) for kept in trained.checkpoints],
        "with_moments": list(optimiser["state"]),
        "parameter_groups": optimiser["param_groups"],
        "schedule": stepper.schedule.state_dict(),
        "scaler": stepper.scaler.state_dict(),
    }
    tensors = {f"{name}/{k}": t for name, group in groups.items() for k, t in group.items()}
    with replacing_file(file) as draft:
        save_file(tensors, draft, metadata={"rest": json.dumps(rest)})


def restore_state(file: Path, stepper: Stepper) -> Trained:
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(file, "pt") as opened:
            rest = json.loads(opened.metadata()["rest"])
            for key in opened.offset_keys():
                name, _, own_key = key.partition("/")
                groups.setdefault(name, {})[own_key] = opened.get_tensor(key).clone()
    except SafetensorError as error:
        raise RelookError(f"{file} is damaged ({error}). Delete it to train afresh.") from error
    stepper.network.load_state_dict(groups["model"])
    if stepper.average:
        stepper.average.load_state_dict(groups["average"])
    moments = {number: groups[f"moments-{number}"] for number in rest["with_moments"]}
    stepper.optimiser.load_state_dict({"state": moments, "param_groups": rest["parameter_groups"]})
    stepper.schedule.load_state_dict(rest["schedule"])
    stepper.scaler.load_state_dict(rest["scaler"])
    torch.set_rng_state(groups["random"]["cpu"])
    if stepper.device.type == "cuda":
        torch.cuda.set_rng_state(groups["random"]["cuda"], stepper.device)
    kept = [Checkpoint(epoch, f1, groups[f"epoch-{epoch}"]) for epoch, f1 in rest["kept"]]
    return Trained(kept, rest["curves"])


def _random_state(device: torch.device) -> dict[str, Tensor]:
    on_gpu = {"cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {}
    return {"cpu": torch.get_rng_state(), **on_gpu}
