"""Relook's speed beside its peers': `python benchmarks/speed.py FOLDER CORPUS --data DATA`.

FOLDER is benchmarks/accuracy.py's, which holds the models. Each system runs in a new process. The
figures replace the corpus's in results/speed.json or, with --gpu, in results/speed-gpu.json.
The peers need the control's weights and Relook's pieces, which only private modules give.
"""

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from accuracy import RESULTS, TIMED

import relook
from relook import Document, Entity
from relook.corpus.reader import read_corpus
from relook.metrics import entity_counts
from relook.pipeline.record import hardware, library_commit
from relook.settings import EncoderSettings, ReadingSettings, TrainSettings

Figures = dict[str, Any]
Predict = Callable[[list[str]], Sequence[Document]]


def split(options: Any, name: str) -> list[Document]:
    corpus, size = options.corpus.split("-")
    file = options.data / f"pairs/{corpus}/{name.replace('N', size)}.jsonl.xz"
    return read_corpus(file, ReadingSettings()).documents


def timed(predict: Predict, options: Any) -> Figures:
    """On test, after a warm-up on dev. A GPU reads all training texts too, to be kept busy."""
    gold = split(options, "test")
    gold = gold if options.gpu else gold[:: len(gold) // options.texts or 1][: options.texts]
    texts = [one.text for one in gold + (split(options, "train") if options.gpu else [])]
    predict([one.text for one in split(options, "dev")[: 500 if options.gpu else 8]])
    started = time.perf_counter()
    found = predict(texts)
    seconds = time.perf_counter() - started
    return {
        "texts": len(texts),
        "seconds": round(seconds, 3),
        "characters_a_second": round(sum(map(len, texts)) / seconds),
        "f1": round(entity_counts(gold, found[: len(gold)]).f1, 4) if found else None,
    }


def profile(suffix: str, options: Any) -> Figures:
    model = relook.load(options.folder / f"models/{options.corpus}{suffix}/model")
    figures, latencies = timed(model.predict, options), []
    for document in split(options, "dev")[-50:]:
        started = time.perf_counter()
        model.predict(document.text)
        latencies.append(1000 * (time.perf_counter() - started))
    return figures | {
        "runtime": model.first.network.runtime,
        "median_ms": round(statistics.median(latencies), 1),
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def control(options: Any) -> Any:
    from relook.models.families import load_model

    return load_model(options.folder / f"models/{options.corpus}-quick/control")


def peer_model(options: Any) -> Figures:
    """The peer's weights under Relook's decoding: the best F1 that they give."""
    from relook.inference.extractor import Extractor
    from relook.models.hardware import has_bfloat16

    model = control(options)
    model.network.in_bfloat16 = has_bfloat16(model.network.device)
    return timed(Extractor(model).predict, options)


def peer_parts(options: Any) -> tuple[Any, Any]:
    """The control as a transformers model, tuned, and a tokenizer that cuts words as it learnt."""
    import torch
    import transformers
    from tokenizers import Regex, pre_tokenizers

    from relook.models.hardware import has_bfloat16

    ours = control(options)
    encoder, backend = ours.network.encoder, ours.splitter.tokenizer
    tags = ["O", *(f"{part}-{label}" for label in ours.labels for part in "BIIB")]
    encoder.config.id2label = dict(enumerate(tags))  # The pipeline knows no E or S.
    model = transformers.AutoModelForTokenClassification.from_config(encoder.config)
    setattr(model, model.base_model_prefix, encoder)
    model.classifier = ours.network.head
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would plan anew for each shape.
    token = r"\S" if ours.description.units == "characters" else r"\p{L}+|\d+|\S"
    steps = [pre_tokenizers.Split(Regex(token), "removed", invert=True)]
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel):
        steps.append(pre_tokenizers.ByteLevel(add_prefix_space=True))
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
    padding = backend.id_to_token(ours.framing.padding_id)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token=padding, model_max_length=ours.framing.max_pieces
    )
    return (model.bfloat16() if has_bfloat16(model.device) else model).eval(), tokenizer


def tuned_pipeline(options: Any) -> Figures:
    """Sorted by length, in batches, in bf16 where that is native, a word's first piece deciding."""
    import transformers

    model, tokenizer = peer_parts(options)
    words = "simple" if options.corpus.startswith("ecommerce") else "first"
    is_byte_level = tokenizer.tokenize("a")[0].startswith("\u0120")

    class ByWords(transformers.TokenClassificationPipeline):
        def gather_pre_entities(self, *given: Any, **named: Any) -> Any:
            """Left to itself, it takes all between two spaces for one word of such a tokenizer."""
            pieces = super().gather_pre_entities(*given, **named)
            for piece in pieces if is_byte_level else ():
                piece["is_subword"] = not piece["word"].startswith("\u0120")
            return pieces

    warnings.filterwarnings("ignore", "Tokenizer does not support real words")
    tagger = ByWords(
        model=model,
        tokenizer=tokenizer,
        aggregation_strategy=words,
        device=model.device,
    )

    def predict(texts: list[str]) -> list[Document]:
        asked = sorted(texts, key=len)
        found = dict(zip(asked, tagger(asked, batch_size=256 if options.gpu else 16), strict=True))
        return [
            Document(t, [Entity(e["start"], e["end"], e["entity_group"], "") for e in found[t]])
            for t in texts
        ]

    return timed(predict, options)


def bare_encoder(options: Any) -> Figures:
    """Tokenising and the encoder, with no head and no decoding."""
    import torch

    model, tokenizer = peer_parts(options)

    @torch.no_grad()
    def predict(texts: list[str]) -> list[Document]:
        asked = sorted(texts, key=len)
        for first in range(0, len(asked), 512):
            batch = tokenizer(asked[first : first + 512], padding=True, truncation=True)
            given = {
                k: torch.tensor(batch[k], device="cuda") for k in ("input_ids", "attention_mask")
            }
            model.base_model(**given)
        torch.cuda.synchronize()
        return []

    return timed(predict, options)


def spacy_pipeline(options: Any) -> Figures:
    """spaCy's default CPU recogniser, trained on the same texts for 10 epochs."""
    import random

    import spacy
    from spacy.training import Example

    saved = options.folder / f"models/{options.corpus}/spacy"
    if not saved.exists():
        spacy.util.fix_random_seed(0)
        language = spacy.blank("zh" if options.corpus.startswith("ecommerce") else "en")
        language.add_pipe("ner")
        examples = []
        for one in split(options, "train-N"):
            gold = language.make_doc(one.text)
            spans = (
                gold.char_span(e.start, e.end, e.label, alignment_mode="expand")
                for e in one.entities
            )
            gold.ents = spacy.util.filter_spans(filter(None, spans))
            examples.append(Example(language.make_doc(one.text), gold))
        language.initialize(lambda: examples)
        for _ in range(10):
            for batch in spacy.util.minibatch(random.sample(examples, len(examples)), 16):
                language.update(batch, drop=0.1)
        language.to_disk(saved)
    language = spacy.load(saved)

    def predict(texts: list[str]) -> list[Document]:
        return [
            Document(one.text, [Entity(e.start_char, e.end_char, e.label_, "") for e in one.ents])
            for one in language.pipe(texts)
        ]

    return timed(predict, options)


def epoch(trainer: Callable[[Any, list[Any], str], Callable[[], Any]], options: Any) -> Figures:
    """One epoch of the corpus's training texts, after a few steps that load the GPU's kernels."""
    import torch

    from relook.models.families import new_model
    from relook.training.first_look import first_look_examples, labelled

    corpus, name = split(options, "train-N"), control(options).description.encoder
    for part in (corpus[:48], corpus):
        model = new_model(corpus, EncoderSettings(name=name), seed=0)
        run = trainer(model, first_look_examples(model, labelled(model, part)), name)
        started = time.perf_counter()
        run()
        torch.cuda.synchronize()
    return {"texts": len(corpus), "seconds": round(time.perf_counter() - started, 3)}


def relook_trainer(model: Any, examples: list[Any], _: str) -> Callable[[], Any]:
    from relook.training.loop import train

    once = TrainSettings(epochs=1)
    return partial(train, model, examples, dev_f1=lambda: 0.0, settings=once, seed=0, title="epoch")


def tuned_trainer(ours: Any, examples: list[Any], name: str) -> Callable[[], Any]:
    """transformers' Trainer on the same pieces: bf16, fused AdamW, batches of like length."""
    import torch
    import transformers
    from transformers.trainer_pt_utils import get_length_grouped_indices

    torch.backends.cuda.enable_cudnn_sdp(False)

    class Grouping(transformers.Trainer):
        def _get_train_sampler(self, *_: Any) -> Any:
            return get_length_grouped_indices(list(map(len, examples)), 16, mega_batch_mult=50)

    def collate(batch: list[Any]) -> dict[str, Any]:
        pieces = torch.from_numpy(ours.batch([one.row for one in batch])["pieces"])
        labels = torch.full(pieces.shape[:2], -100)
        for row, one in zip(labels, batch, strict=True):
            row[one.row.positions] = torch.from_numpy(one.targets)
        return {"input_ids": pieces[..., 0], "attention_mask": pieces[..., 3], "labels": labels}

    model = transformers.AutoModelForTokenClassification.from_pretrained(
        name, num_labels=ours.score_shape[0], dtype=torch.float32
    )
    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(),
        num_train_epochs=1,
        per_device_train_batch_size=16,
        bf16=True,
        optim="adamw_torch_fused",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
    )
    return Grouping(model, arguments, collate, examples).train


PROFILES = {"full": "", "quick": "-quick", "fast": "-fast", "student": "-student"}
BOTH: dict[str, Callable[[Any], Figures]] = {
    "tuned_pipeline": tuned_pipeline,
    "peer_model": peer_model,
    **{name: partial(profile, suffix) for name, suffix in PROFILES.items()},
}
ON_A_CPU = BOTH | ({"spacy": spacy_pipeline} if find_spec("spacy") else {})
ON_A_GPU = BOTH | {
    "bare_encoder": bare_encoder,
    "tuned_trainer": partial(epoch, tuned_trainer),
    "training": partial(epoch, relook_trainer),
}


def measured(system: Callable[[Any], Figures], options: Any) -> Figures:
    with redirect_stdout(sys.stderr):
        return system(options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("corpus", choices=TIMED)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--systems", nargs="+", choices=ON_A_CPU | ON_A_GPU)
    parser.add_argument("--texts", type=int, default=500, help="How many a CPU predicts.")
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()
    if not options.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    systems, figures = ON_A_GPU if options.gpu else ON_A_CPU, {}
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as process:
        for name in options.systems or systems:
            figures[name] = process.submit(measured, systems[name], options).result()
            print(name, figures[name], file=sys.stderr)
        machine = process.submit(hardware).result() | {"cores": len(os.sched_getaffinity(0))}
    file = options.results / ("speed-gpu.json" if options.gpu else "speed.json")
    whole = json.loads(file.read_text()) if file.is_file() else {}
    whole[options.corpus] = {"systems": figures, "commit": library_commit(), "hardware": machine}
    file.write_text(json.dumps(whole, indent=1) + "\n")


if __name__ == "__main__":
    main()
