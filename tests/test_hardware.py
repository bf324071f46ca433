"""Precision, memory that runs out, dropout, and what needs a GPU."""

import numpy as np
import pytest
import torch
from support import marked, needs_cuda

from relook.errors import RelookError
from relook.inference import loading
from relook.inference.folder import Int8Check, read_model_manifest
from relook.models.batches import pad
from relook.models.dropout import QuickDropout
from relook.models.families import load_teacher, new_model
from relook.settings import EncoderSettings, SpanSettings, TrainSettings
from relook.training.first_look import first_look_examples
from relook.training.stepper import Stepper

CORPUS = [marked("[青岚市|LOC]" + "在" * length) for length in range(40, 56)]


def steady_model(encoder, span=None):
    return new_model(CORPUS, EncoderSettings(name=str(encoder)), span, seed=0).eval()


def run_out_of_memory(model, *, over):
    """After the first pass, so that there is work to discard."""
    passes = []

    def check(_, arguments):
        passes.append(arguments[0].numel())
        if len(passes) > 1 and max(passes[-2:]) > over:
            raise torch.OutOfMemoryError

    model.encoder.get_input_embeddings().register_forward_pre_hook(check)


@pytest.fixture
def small_passes(monkeypatch):
    monkeypatch.setattr("relook.models.passes.PIECES_A_PASS", {"cpu": 600, "cuda": 600})
    monkeypatch.setattr("relook.models.passes._FEWEST_PIECES", 100)


def test_a_step_that_runs_out_of_memory_has_the_same_gradients(
    tiny_encoder, small_passes, capsys, monkeypatch
):
    monkeypatch.setattr("relook.training.stepper.training_precision", lambda _: torch.float32)
    gradients = []
    for limit in (10_000, 400):
        model = steady_model(tiny_encoder)
        run_out_of_memory(model, over=limit)
        stepper = Stepper(model, TrainSettings(), 1, model.loss)
        stepper.optimiser.register_step_pre_hook(
            lambda *_, head=model.head: gradients.append(head[3].weight.grad.clone())
        )
        stepper.step(first_look_examples(model, CORPUS))
    assert "memory ran out" in capsys.readouterr().err
    torch.testing.assert_close(*gradients)


def test_prediction_goes_on_in_smaller_passes_or_says_why_not(tiny_encoder, small_passes):
    model = steady_model(tiny_encoder)
    rows = [example.row for example in first_look_examples(model, CORPUS)]
    expected = np.concatenate(model.score(rows))
    run_out_of_memory(model, over=400)
    np.testing.assert_allclose(np.concatenate(model.score(rows)), expected, atol=1e-4)
    run_out_of_memory(model, over=1)
    with pytest.raises(RelookError, match=r"memory is too small.*encoder\.window"):
        model.score(rows)


@pytest.mark.parametrize(
    ("device", "native", "precision", "kept", "chosen"),
    [
        ("cuda", torch.bfloat16, "auto", True, "bf16"),
        ("cuda", torch.float16, "auto", True, "fp32"),
        ("cuda", torch.bfloat16, "fp32", False, "fp32"),
        ("cpu", torch.float32, "auto", True, "int8"),
        ("cpu", torch.bfloat16, "auto", False, "fp32"),
    ],
)
def test_the_arithmetic_suits_model_and_machine(
    folders, monkeypatch, device, native, precision, kept, chosen
):
    monkeypatch.setattr(loading, "best_device", lambda: torch.device(device))
    monkeypatch.setattr("relook.models.hardware.training_precision", lambda _: native)
    written = {"precision": precision, "int8": Int8Check(fp32_f1=1.0, int8_f1=1.0, kept=kept)}
    manifest = read_model_manifest(folders / "marginal").model_copy(update=written)
    assert loading._quickest(manifest) == chosen


@pytest.mark.parametrize("span", [None, SpanSettings()], ids=["tagger", "span"])
def test_bf16_scores_are_near_the_fp32_ones(tiny_encoder, span):
    """On the GPU, where there is one."""
    model = steady_model(tiny_encoder, span)
    rows = [example.row for example in first_look_examples(model, CORPUS[:2])]
    exact = np.concatenate(model.score(rows))
    model.in_bfloat16 = True
    assert 0 < np.abs(np.concatenate(model.score(rows)) - exact).max() < 0.1


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize("span", [None, SpanSettings()], ids=["tagger", "span"])
def test_onednn_gives_the_scores_that_mkl_does(tiny_encoder, monkeypatch, span):
    model, scores, used = steady_model(tiny_encoder, span).cpu(), [], []
    rows = [example.row for example in first_look_examples(model, CORPUS[:3])]
    for is_slow in (False, True):
        monkeypatch.setattr("relook.models.arithmetic.is_slow_in_mkl", lambda slow=is_slow: slow)
        with torch.profiler.profile() as profile:
            scores.append(np.concatenate(model.score(rows)))
        used.append(any(event.name == "aten::mkldnn_linear" for event in profile.events()))
    assert used == [False, True]
    np.testing.assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("native", [torch.bfloat16, torch.float16, torch.float32])
def test_a_teacher_reads_in_bf16_only_where_that_is_native(folders, monkeypatch, native):
    monkeypatch.setattr("relook.models.hardware.training_precision", lambda _: native)
    assert load_teacher(folders / "base").in_bfloat16 == (native == torch.bfloat16)


def test_no_encoder_fetches_kernels_from_the_hub(tiny_encoder, folders):
    for model in (steady_model(tiny_encoder), load_teacher(folders / "base")):
        assert not model.train().encoder.use_kernels


def test_dropout_drops_its_share_and_follows_the_seed():
    dropout, outputs = QuickDropout(0.1), []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        outputs.append(dropout(torch.ones(333, 301)))
    assert outputs[0].unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert outputs[0].mean().item() == pytest.approx(1, abs=0.005)
    assert [outputs[0].equal(other) for other in outputs[1:]] == [True, False]
    assert dropout.eval()(torch.ones(99)).all()


def test_mc_dropout_draws_the_masks_that_stored_models_were_tuned_with():
    outputs = []
    for dropout in (QuickDropout(0.1), torch.nn.Dropout(0.1)):
        torch.manual_seed(0)
        with torch.no_grad():
            outputs.append(dropout(torch.ones(500)))
    assert outputs[0].equal(outputs[1])


def test_memory_that_runs_out_outside_a_pass_gets_a_message(cli, monkeypatch):
    def load(_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(loading, "load_looks", load)
    assert "GPU's memory is too small" in cli("predict", "model").err


@needs_cuda
def test_batches_reach_the_gpu_whole():
    batches = [pad([[n], [n, n]], 0, torch.device("cuda")) for n in range(1000)]
    assert [batch.tolist() for batch in batches] == [[[n, 0], [n, n]] for n in range(1000)]


@needs_cuda
def test_a_gpu_reads_and_decodes_many_texts_as_a_cpu_does(tiny_encoder, monkeypatch):
    monkeypatch.setattr("relook.models.tagger._SCORES_A_STEP_WORTH_A_GPU", 0)
    model = steady_model(tiny_encoder)
    texts = [model.splitter.split(document.text) for document in CORPUS * 20]
    for on_gpu, on_cpu in zip(model.read(texts), model.cpu().read(texts), strict=True):
        np.testing.assert_allclose(on_gpu.scores, on_cpu.scores, atol=1e-3)
        assert on_gpu.best == on_gpu.rescored(on_gpu.scores).best


@needs_cuda
def test_a_gpu_attends_without_cudnn_and_leaves_it_to_other_code(tiny_encoder):
    model, allowed = steady_model(tiny_encoder), []
    cudnn_may_attend = torch.backends.cuda.cudnn_sdp_enabled
    model.encoder.register_forward_hook(lambda *_: allowed.append(cudnn_may_attend()))
    model.read([model.splitter.split(CORPUS[0].text)])
    assert (allowed, cudnn_may_attend()) == ([False], True)
