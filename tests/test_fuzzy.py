"""FSUIE's loss and attention, against values worked out from its equations."""

import math

import pytest
import torch

from relook.models.span.attention import FuzzySpanAttention
from relook.models.span.loss import fuzzy_targets, span_loss
from relook.models.span.pointers import Pointed
from relook.settings import SpanSettings

# A softmax of the densities 0.388, 0.666, 0.798, 0.666 and 0.388.
AROUND = [0.163, 0.215, 0.245, 0.215, 0.163]


def targets(boundaries, length=9, padding=0, **settings):
    gold = torch.zeros(1, length + padding)
    gold[0, boundaries] = 1
    present = torch.arange(length + padding)[None] < length
    return fuzzy_targets(gold, present, SpanSettings(**settings))[0].tolist()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"boundaries": [4]}, [0, 0, *AROUND, 0, 0]),
        ({"boundaries": []}, [0] * 9),
        ({"boundaries": [0], "length": 4}, [0.394, 0.345, 0.261, 0]),
        ({"boundaries": [1], "length": 2, "padding": 2}, [0.467, 0.533, 0, 0]),
        ({"boundaries": [2, 7], "length": 10}, [share / 2 for share in AROUND * 2]),
        ({"boundaries": [2], "length": 5, "threshold": 0.5}, [0, 0.318, 0.363, 0.318, 0]),
        ({"boundaries": [2], "length": 5, "step": 0.6}, [0, 0.285, 0.430, 0.285, 0]),
        ({"boundaries": [1], "length": 3, "sigma": 2.0}, [0, 1, 0]),
    ],
)
def test_fuzzy_boundaries(arguments, expected):
    assert targets(**arguments) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "sides"),
    [({"fuzzy_loss": False}, 0), ({}, 2), ({"loss_sides": "start"}, 1), ({"loss_weight": 0.1}, 20)],
)
def test_the_loss_is_summed_bce_and_a_hundredth_of_kl(settings, sides):
    """At even odds, each of 9 starts, 9 ends and 18 spans costs log 2. Padding costs nothing."""
    present = torch.arange(12)[None] < 9
    pointed = Pointed(torch.zeros(1, 12), torch.zeros(1, 12), torch.zeros(1, 12, 2), present)
    gold = torch.zeros(1, 12, 2)
    gold[0, 4, 1] = 1
    divergence = sum(share * math.log(share * 9) for share in AROUND)
    loss = span_loss(pointed, gold, present.float(), SpanSettings(**settings)).item()
    assert loss == pytest.approx(36 * math.log(2) + 0.01 * sides * divergence, abs=5e-4)


def attention(deltas, **settings):
    torch.manual_seed(0)
    layer = FuzzySpanAttention(4 * len(deltas), SpanSettings(heads=len(deltas), **settings)).eval()
    layer.delta.data = torch.tensor(deltas)
    return layer


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("linear", [1, 1, 31 / 32, 16 / 32, 0, 0]),
        ("hard", [1, 1, 0, 0, 0, 0]),
        ("gaussian", [1, 1, 0.03724, 0.01214, 0.00042, 0.00002]),
    ],
)
def test_the_masks_with_a_span_of_six(mask, expected):
    values = attention([0.2], mask=mask).mask(torch.tensor([1, 6, 7, 22, 38, 48]))
    assert values[0].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("sides", ["left", "both"])
def test_attention_weights_follow_equation_five(sides):
    layer = attention([0.0, 0.5], max_span=4, ramp=3, attention_sides=sides)
    torch.nn.init.normal_(layer.relative)
    queries, keys = torch.randn(2, 1, 2, 8, 4)
    weights = layer.weights(queries, keys, torch.arange(8)[None] < 7)[0]
    for head, full in enumerate([0, 2]):
        for t in range(7):
            expected = torch.zeros(8)
            for r in range(7):
                z = abs(t - r) if sides == "both" else t - r
                if 1 <= z <= 4:
                    score = queries[0, head, t] @ (keys[0, head, r] + layer.relative[4 + t - r]) / 2
                    expected[r] = min(max((full + 3 - z) / 3, 0), 1) * score.exp()
            torch.testing.assert_close(weights[head, t], expected / (expected.sum() or 1))


@pytest.mark.parametrize("mask", ["linear", "hard", "gaussian"])
def test_each_head_learns_its_span_within_bounds(mask):
    layer = FuzzySpanAttention(8, SpanSettings(heads=2, mask=mask))
    layer(torch.randn(1, 40, 8), torch.ones(1, 40, dtype=bool))[..., 0].sum().backward()
    assert layer.delta.grad.isfinite().all()
    assert layer.delta.grad.all()
    layer.delta.data = torch.tensor([-0.1, 1.2])
    layer.constrain()
    assert layer.spans().tolist() == [0, 30]
