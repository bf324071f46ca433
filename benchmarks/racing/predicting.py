"""Each contestant predicts the same test texts once, after a warm-up on dev.

The peers get the base model's own weights. Libraries are imported late, so that loading is timed.
"""

import resource
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from racing.workspaces import model_of

import relook
from relook.corpus.splits import take_sample
from relook.document import Document, Entity
from relook.io import read_documents
from relook.metrics import entity_counts
from relook.pipeline import layout

Figures = dict[str, Any]
Predict = Callable[[list[str]], Sequence[Document]]

_LATENCY_TEXTS = 200
# A GPU loads each kernel at its first use, and large batches use others than small ones.
_WARM_UP_TEXTS = {"cpu": 8, "cuda": 512}
_TUNED_BATCH = {"cpu": 16, "cuda": 256}


def pipeline(workspace: Path, count: int) -> Figures:
    return _timed(_transformers_pipeline(workspace, tuned=False), workspace, count)


def tuned_pipeline(workspace: Path, count: int) -> Figures:
    return _timed(_transformers_pipeline(workspace, tuned=True), workspace, count)


def bare_int8(workspace: Path, count: int) -> Figures:
    """ONNX Runtime's own dynamic quantisation. Only the encoder is timed; Relook does the rest."""
    from relook.inference.loading import load_looks

    base = load_looks(model_of(workspace, "full"), "fp32").base
    base.encode = _stock_int8_encoder(base)
    return _timed(_base_alone(base), workspace, count, clock=_EncoderClock([base]))


def first_look(workspace: Path, count: int) -> Figures:
    """Relook's base alone, in fp32: the F1 that the two profiles are held to."""
    from relook.inference.loading import load_looks

    base = load_looks(model_of(workspace, "full"), "fp32").base
    return _timed(_base_alone(base), workspace, count)


def full(workspace: Path, count: int) -> Figures:
    return _relook(workspace, "full", count)


def int8(workspace: Path, count: int) -> Figures:
    return _relook(workspace, "int8", count)


def fast(workspace: Path, count: int) -> Figures:
    return _relook(workspace, "fast", count)


def fast_int8(workspace: Path, count: int) -> Figures:
    return _relook(workspace, "fast_int8", count)


def fast_unlabelled(workspace: Path, count: int) -> Figures:
    return _relook(workspace, "fast_unlabelled", count)


def _relook(workspace: Path, profile: str, count: int) -> Figures:
    started = time.perf_counter()
    model = relook.load(model_of(workspace, profile))
    load_seconds, looks = time.perf_counter() - started, model._looks
    encoders = _EncoderClock([looks.base, *([looks.second.model] if looks.second else [])])
    looked_up: list[bool] = []

    def predict(texts: list[str]) -> list[Document]:
        encoders.seconds, traces = 0.0, looks.trace(texts)
        documents, looked_up[:] = zip(*((t.final, t.looked_up) for t in traces), strict=True)
        return list(documents)

    figures = _timed(predict, workspace, count)
    figures["outside_encoders"] = round(1 - encoders.seconds / figures["seconds"], 4)
    if looks.base.runtime == "cuda":
        import torch

        figures["peak_gpu_memory_mb"] = torch.cuda.max_memory_allocated() // 2**20
    latencies = []
    for document in take_sample(read_documents(workspace / layout.DEV), _LATENCY_TEXTS, 0):
        started = time.perf_counter()
        model.predict(document.text)
        latencies.append(1000 * (time.perf_counter() - started))
    return figures | {
        "runtime": looks.base.runtime,
        "lookup_rate": statistics.fmean(looked_up),
        "median_ms": round(statistics.median(latencies), 1),
        "p99_ms": round(statistics.quantiles(latencies, n=100)[-1], 1),
        "load_seconds": round(load_seconds, 1),
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def _timed(
    predict: Predict, workspace: Path, count: int, clock: Callable[[], float] = time.perf_counter
) -> Figures:
    from relook.models.hardware import best_device

    warm_up = read_documents(workspace / layout.DEV)[: _WARM_UP_TEXTS[best_device().type]]
    predict([document.text for document in warm_up])
    gold = take_sample(read_documents(workspace / layout.TEST), count, 0)
    texts = [document.text for document in gold]
    started = clock()
    found = predict(texts)
    seconds = clock() - started
    return {
        "texts": len(texts),
        "seconds": round(seconds, 3),
        "characters_a_second": round(sum(map(len, texts)) / seconds),
        "f1": entity_counts(gold, found).f1,
    }


class _EncoderClock:
    """Runs only while one of the models encodes."""

    def __init__(self, models: Sequence[Any]) -> None:
        self.seconds = 0.0
        for model in models:
            # On a GPU, `encode` returns before its work is done.
            method = "score" if model.runtime == "cuda" else "encode"
            setattr(model, method, self._counted(getattr(model, method)))

    def __call__(self) -> float:
        return self.seconds

    def _counted(self, encode: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def counted(rows: Any) -> Any:
            started = time.perf_counter()
            hidden = encode(rows)
            self.seconds += time.perf_counter() - started
            return hidden

        return counted


def _base_alone(base: Any) -> Predict:
    from relook.models.alignment import decode

    def predict(texts: list[str]) -> list[Document]:
        split = list(map(base.splitter.split, texts))
        return list(map(decode, split, base.read(split)))

    return predict


def _transformers_pipeline(workspace: Path, *, tuned: bool) -> Predict:
    import torch
    import transformers

    from relook.models.families import load_model
    from relook.models.hardware import has_bfloat16

    base = load_model(model_of(workspace, "full") / "base")
    tags = ["O", *(f"{part}-{label}" for label in base.tags.labels for part in "BIIB")]
    base.encoder.config.id2label = dict(enumerate(tags))  # The pipeline knows no E or S.
    model = transformers.BertForTokenClassification(base.encoder.config)
    model.bert, model.classifier = base.encoder, base.head
    if tuned and has_bfloat16(base.device):
        model.bfloat16()
    torch.backends.cuda.enable_cudnn_sdp(not tuned)  # As Relook does: see `attending`.
    tagger = transformers.pipeline(
        "token-classification",
        model=model.eval(),
        tokenizer=transformers.PreTrainedTokenizerFast(
            tokenizer_object=base.splitter.tokenizer, pad_token="[PAD]", model_max_length=512
        ),
        aggregation_strategy="simple" if base.unit_kind == "characters" else "first",
        device=base.device,
    )

    def predict(texts: list[str]) -> list[Document]:
        asked, options = texts, {}
        if tuned:
            asked = sorted(texts, key=lambda text: len(tagger.tokenizer.tokenize(text)))
            options = {"batch_size": _TUNED_BATCH[base.device.type]}
        found = dict(zip(asked, tagger(asked, **options), strict=True))
        return [Document(text, [_entity(text, one) for one in found[text]]) for text in texts]

    return predict


def _entity(text: str, found: dict[str, Any]) -> Entity:
    start, end = found["start"], found["end"]
    return Entity(start, end, found["entity_group"], text[start:end])


def _stock_int8_encoder(base: Any) -> Callable[[Any], Any]:
    import onnxruntime
    import torch
    from onnxruntime.quantization import quantize_dynamic

    from relook.models.batches import pad

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = base.encoder

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state

    base.encoder.set_attn_implementation("eager")
    example = torch.tensor([[1, 1], [1, 0]])
    has_vnni = any(on for name, on in torch.cpu.get_capabilities().items() if "vnni" in name)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exact, quantised = f"{scratch}/fp32.onnx", f"{scratch}/int8.onnx"
        torch.onnx.export(
            Encoder().eval(),
            (example, example),
            exact,
            dynamo=False,
            opset_version=20,
            input_names=["ids", "mask"],
            dynamic_axes={name: {0: "rows", 1: "pieces"} for name in ("ids", "mask")},
        )
        quantize_dynamic(exact, quantised, ["MatMul"], per_channel=True, reduce_range=not has_vnni)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(quantised, options, ["CPUExecutionProvider"])

    def encode(rows: Any) -> torch.Tensor:
        ids = pad([row.ids for row in rows], base.framing.padding_id, base.device).numpy()
        mask = pad([[1] * len(row.ids) for row in rows], 0, base.device).numpy()
        return torch.from_numpy(session.run(None, {"ids": ids, "mask": mask})[0])

    return encode
