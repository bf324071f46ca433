"""Training in bf16 on a CPU takes short cuts, and must arrive where torch's own way does."""

import pytest
import torch
from encoders import OTHER_FAMILIES, encoder_of
from support import marked
from torch.nn.functional import scaled_dot_product_attention

from relook.models.families import new_model
from relook.settings import EncoderSettings, TrainSettings
from relook.training.first_look import first_look_examples, labelled
from relook.training.quick_cpu import QuickCpu
from relook.training.state import copy_weights
from relook.training.stepper import Stepper

BATCHES = [
    [marked("[青岚市|LOC]" + filler * length) for length in (1, 4, 9, 20)] for filler in "在去"
]


def shaken(weights, seed):
    torch.manual_seed(seed)
    return {name: weight + 0.01 * torch.randn_like(weight) for name, weight in weights.items()}


@pytest.mark.parametrize("family", ["bert", *OTHER_FAMILIES])
def test_steps_of_several_passes_have_autocasts_gradients(
    tiny_encoder, tmp_path, monkeypatch, family
):
    monkeypatch.setattr("relook.training.stepper.training_precision", lambda _: torch.bfloat16)
    monkeypatch.setattr("relook.models.passes.PIECES_A_PASS", {"cpu": 30})
    encoder = EncoderSettings(name=str(encoder_of(family, tiny_encoder, tmp_path)), layers=2)

    def last_gradients():
        model, seen = new_model(BATCHES[0], encoder, seed=0), {}
        network = model.network.cpu().eval()
        start = copy_weights(network, torch.float32)
        stepper = Stepper(model, TrainSettings(), 9)
        stepper.optimiser.register_step_pre_hook(
            lambda *_: seen.update(
                {n: p.grad.clone() for n, p in network.encoder.named_parameters()}
            )
        )
        for seed, batch in enumerate(BATCHES):
            # Both get the same new weights. Adam would magnify a last-digit difference in a sum.
            network.load_state_dict(shaken(start, seed))
            stepper.step(first_look_examples(model, labelled(model, batch)))
        return seen

    quick = last_gradients()
    monkeypatch.setattr("relook.training.stepper.QuickCpu", lambda _: None)
    biases = {name: one for name, one in last_gradients().items() if name.endswith("bias")}
    # ALBERT shares a layer. A stand-in sums a weight's gradients in bf16, as autocast's cache does.
    monkeypatch.setattr(Stepper, "mixed_precision", lambda _: torch.autocast("cpu", torch.bfloat16))
    torch.testing.assert_close(quick, last_gradients() | biases, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("scale", [None, 0.9])
@pytest.mark.parametrize(
    "mask", [None, torch.tensor([[True, True, False]]), torch.tensor([[0.0, -1.0, -1e9]])]
)
def test_attention_with_dropout_is_torchs_own_on_average(mask, scale):
    torch.manual_seed(0)
    parts = torch.randn(3, 1, 2, 3, 8)
    with QuickCpu(torch.nn.Identity()):
        dropped = scaled_dot_product_attention(
            *parts.expand(-1, 4000, -1, -1, -1), attn_mask=mask, dropout_p=0.1, scale=scale
        )
    exact = scaled_dot_product_attention(*parts, attn_mask=mask, scale=scale)
    torch.testing.assert_close(dropped.mean(0), exact[0], atol=0.05, rtol=0)
    assert dropped.std(0).mean() > 0.1
