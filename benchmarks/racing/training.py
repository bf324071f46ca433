"""Each contestant trains one epoch on the same pieces, in batches of the same size."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.trainer_pt_utils import get_length_grouped_indices

from relook.corpus.splits import take_sample
from relook.io import read_documents
from relook.models.batches import pad
from relook.models.families import new_model
from relook.models.hardware import has_bfloat16
from relook.models.model import Model
from relook.models.rows import Example
from relook.pipeline import layout
from relook.pipeline.params import read_settings
from relook.settings import Settings
from relook.training.first_look import first_look_examples
from relook.training.loop import train

_IGNORED = -100


def trainer(workspace: Path, count: int) -> dict[str, float]:
    return _transformers_trainer(workspace, count, tuned=False)


def tuned_trainer(workspace: Path, count: int) -> dict[str, float]:
    return _transformers_trainer(workspace, count, tuned=True)


def relook(workspace: Path, count: int) -> dict[str, float]:
    settings, model, examples = _prepared(workspace, count)
    one_epoch = settings.train.model_copy(update={"epochs": 1})
    started = time.perf_counter()
    train(model, examples, dev_f1=lambda: 0.0, settings=one_epoch, seed=0, title="epoch")
    return _figures(examples, time.perf_counter() - started)


def _prepared(workspace: Path, count: int) -> tuple[Settings, Model, list[Example]]:
    settings, corpus = (
        read_settings(workspace / layout.PARAMS),
        read_documents(workspace / layout.TRAIN),
    )
    model = new_model(corpus, settings.encoder, seed=0)
    return settings, model, first_look_examples(model, take_sample(corpus, count, 0))


def _figures(examples: list[Example], seconds: float) -> dict[str, float]:
    speed = round(sum(map(len, examples)) / seconds)
    return {"texts": len(examples), "seconds": round(seconds, 2), "pieces_a_second": speed}


def _transformers_trainer(workspace: Path, count: int, *, tuned: bool) -> dict[str, float]:
    settings, ours, examples = _prepared(workspace, count)
    size, device = settings.train.batch_size, ours.device
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        settings.encoder.name, num_labels=len(ours.tags)
    )
    torch.backends.cuda.enable_cudnn_sdp(not tuned)  # As Relook does: see `attending`.

    class GroupingTrainer(transformers.Trainer):
        def _get_train_sampler(self, *_: Any) -> Any:
            # As it groups a corpus of real size. On a sample, its own groups would be looser.
            return get_length_grouped_indices(list(map(len, examples)), size, mega_batch_mult=50)

    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=1,
            per_device_train_batch_size=size,
            bf16=tuned and has_bfloat16(device),
            use_cpu=device.type == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            remove_unused_columns=False,
        )
        runner = (GroupingTrainer if tuned else transformers.Trainer)(
            model, arguments, data_collator=_collate, train_dataset=examples
        )
        started = time.perf_counter()
        runner.train()
        return _figures(examples, time.perf_counter() - started)


def _collate(batch: list[Example]) -> dict[str, torch.Tensor]:
    cpu, labels = torch.device("cpu"), [[_IGNORED] * len(example) for example in batch]
    for own, example in zip(labels, batch, strict=True):
        for position, tag in zip(example.row.positions, example.targets, strict=True):
            own[position] = tag
    return {
        "input_ids": pad([example.row.ids for example in batch], 0, cpu),
        "attention_mask": pad([[1] * len(example) for example in batch], 0, cpu),
        "labels": pad(labels, _IGNORED, cpu),
    }
