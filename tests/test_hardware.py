"""Precision, memory that runs out, dropout, and what needs a GPU."""

import sys

import numpy as np
import pytest
import torch
from support import ROOT, marked, needs_cuda, rows_of, steady, succeed

import relook
from relook.errors import RelookError
from relook.inference import loading
from relook.inference.folder import Int8Check, read_model_manifest
from relook.models.families import load_teacher, new_model
from relook.settings import EncoderSettings, SpanSettings, TrainSettings
from relook.training.first_look import first_look_examples, labelled
from relook.training.stepper import Stepper

CORPUS = [marked("[青岚市|LOC]" + "在" * length) for length in range(40, 56)]
TEXTS = [document.text for document in CORPUS]
STORED = ROOT / "tests/stored"


def steady_model(encoder, span=None):
    return steady(new_model(CORPUS, EncoderSettings(name=str(encoder)), span, seed=0))


def run_out_of_memory(model, *, over):
    """After the first pass, so that there is work to discard."""
    passes = []

    def check(_, arguments):
        passes.append(arguments[0].numel())
        if len(passes) > 1 and max(passes[-2:]) > over:
            raise torch.OutOfMemoryError

    model.network.encoder.get_input_embeddings().register_forward_pre_hook(check)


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
        stepper = Stepper(model, TrainSettings(), 1)
        stepper.optimiser.register_step_pre_hook(
            lambda *_, head=model.network.head: gradients.append(head[3].weight.grad.clone())
        )
        stepper.step(first_look_examples(model, labelled(model, CORPUS)))
    assert "memory ran out" in capsys.readouterr().err
    torch.testing.assert_close(*gradients)


def test_prediction_goes_on_in_smaller_passes_or_says_why_not(tiny_encoder, small_passes):
    model = steady_model(tiny_encoder)
    rows = rows_of(model, TEXTS)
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
    monkeypatch.setattr("relook.models.hardware.best_device", lambda: torch.device(device))
    monkeypatch.setattr("relook.models.hardware.training_precision", lambda _: native)
    monkeypatch.setattr(loading.ctypes, "CDLL", lambda _: "a driver")
    written = {"precision": precision, "int8": Int8Check(fp32_f1=1.0, int8_f1=1.0, kept=kept)}
    manifest = read_model_manifest(folders / "marginal").model_copy(update=written)
    assert loading._quickest(manifest, folders) == chosen


@pytest.mark.parametrize("span", [None, SpanSettings()], ids=["tagger", "span"])
def test_bf16_scores_are_near_the_fp32_ones(tiny_encoder, span):
    """On the GPU, where there is one."""
    model = steady_model(tiny_encoder, span)
    rows = rows_of(model, TEXTS[:2])
    exact = np.concatenate(model.score(rows))
    model.network.in_bfloat16 = True
    assert 0 < np.abs(np.concatenate(model.score(rows)) - exact).max() < 0.1


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize("span", [None, SpanSettings()], ids=["tagger", "span"])
def test_onednn_gives_the_scores_that_mkl_does(tiny_encoder, monkeypatch, span):
    model, scores, used = steady_model(tiny_encoder, span), [], []
    model.network.cpu()
    rows = rows_of(model, TEXTS[:3])
    for is_slow in (False, True):
        monkeypatch.setattr("relook.models.network.is_slow_in_mkl", lambda slow=is_slow: slow)
        with torch.profiler.profile() as profile:
            scores.append(np.concatenate(model.score(rows)))
        used.append(any(event.name == "aten::mkldnn_linear" for event in profile.events()))
    assert used == [False, True]
    np.testing.assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("native", [torch.bfloat16, torch.float16, torch.float32])
def test_a_teacher_reads_in_bf16_only_where_that_is_native(folders, monkeypatch, native):
    monkeypatch.setattr("relook.models.hardware.training_precision", lambda _: native)
    assert load_teacher(folders / "base").network.in_bfloat16 == (native == torch.bfloat16)


def test_no_encoder_fetches_kernels_from_the_hub(tiny_encoder, folders):
    for model in (steady_model(tiny_encoder), load_teacher(folders / "base")):
        assert not model.network.train().encoder.use_kernels


def test_memory_that_runs_out_outside_a_pass_gets_a_message(cli, monkeypatch):
    def load(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(loading, "load_extractor", load)
    assert "GPU's memory is too small" in cli("predict", "model").err


@needs_cuda
def test_batches_reach_the_gpu_whole(tiny_encoder):
    send = steady_model(tiny_encoder).network.send
    batches = [send({"ids": np.full(3, n)})["ids"] for n in range(1000)]
    assert [batch.tolist() for batch in batches] == [[n] * 3 for n in range(1000)]


@needs_cuda
def test_a_gpu_reads_and_decodes_many_texts_as_a_cpu_does(tiny_encoder):
    model = steady_model(tiny_encoder)
    tokens = model.splitter.split(TEXTS * 20)
    on_gpu = model.read(tokens).scores
    model.network.cpu()
    np.testing.assert_allclose(on_gpu, model.read(tokens).scores, atol=1e-3)


@needs_cuda
def test_a_gpu_attends_without_cudnn_and_leaves_it_to_other_code(tiny_encoder):
    model, allowed = steady_model(tiny_encoder), []
    cudnn_may_attend = torch.backends.cuda.cudnn_sdp_enabled
    model.network.encoder.register_forward_hook(lambda *_: allowed.append(cudnn_may_attend()))
    model.read(model.splitter.split(TEXTS[:1]))
    assert (allowed, cudnn_may_attend()) == ([False], True)


FORKING = """
import multiprocessing, sys, threading, relook

def child(model, expected):
    found = model.predict(texts)
    assert [[e.text for e in d.entities] for d in found] == expected

def keep_predicting(model):
    while not stop.is_set():
        model.predict(texts * 5)

texts = ["Orrin Feld sailed from Ashvale on the Marden Star . " * n for n in range(1, 9)]
for folder in sys.argv[1:]:
    model, stop = relook.load(folder), threading.Event()
    expected = [[e.text for e in d.entities] for d in model.predict(texts)]
    thread = threading.Thread(target=keep_predicting, args=[model])
    thread.start()
    for _ in range(4):
        fork = multiprocessing.get_context("fork").Process(target=child, args=[model, expected])
        fork.start()
        fork.join(60)
        print(fork.exitcode)
        if fork.exitcode is None:
            fork.kill()
            break
    stop.set()
    thread.join()
"""


def test_a_fork_predicts_though_another_thread_was_predicting():
    folders = [STORED / name for name in ("model-5-int8", "model-5-reranker")]
    done = succeed(
        sys.executable, "-c", FORKING, *folders, OMP_NUM_THREADS="2", CUDA_VISIBLE_DEVICES=""
    )
    assert done.out.split() == ["0"] * 8


@pytest.mark.parametrize(("given", "used"), [(None, "PASSIVE"), ("ACTIVE", "ACTIVE")])
def test_waiting_threads_sleep_unless_the_user_says_otherwise(monkeypatch, given, used):
    monkeypatch.delenv("OMP_WAIT_POLICY")
    program = "import os, sys, relook; print(os.environ['OMP_WAIT_POLICY'], 'torch' in sys.modules)"
    done = succeed(sys.executable, "-c", program, **({"OMP_WAIT_POLICY": given} if given else {}))
    assert done.out.split() == [used, "False"]  # OpenMP reads it when torch is imported.


def test_threads_keep_to_a_containers_cpu_quota(folders, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)  # It reads the cgroup.
    torch.set_num_threads(8)
    try:
        relook.load(folders / "marginal")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


READ_ONLY = """
import os, sys

def refuse_writing(event, arguments):
    writes = event == "open" and arguments[2] & os.O_CREAT and arguments[0] != os.devnull
    if writes or (event == "os.mkdir" and not os.path.isdir(arguments[0])):
        if not str(arguments[0]).startswith("/dev/shm"):  # A read-only container still has it.
            raise OSError(30, "Read-only file system", arguments[0])

sys.addaudithook(refuse_writing)
import relook

for folder in sys.argv[1:]:
    print(len(relook.load(folder).predict(["Orrin Feld sailed from Ashvale ."])))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")
def test_a_model_needs_no_temporary_folder(monkeypatch):
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)  # torch sets it on import.
    folders = [STORED / name for name in ("model-5-int8", "model-5-reranker", "model-5-span")]
    assert succeed(sys.executable, "-c", READ_ONLY, *folders).out.split() == ["1"] * 3
