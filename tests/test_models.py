import random
import shutil

import numpy as np
import pytest
import torch
from encoders import OTHER_FAMILIES, encoder_of
from safetensors.torch import load_file, save_file
from support import marked, needs_cuda

from relook.document import Document
from relook.errors import RelookError
from relook.models.alignment import decode
from relook.models.families import load_model, new_model
from relook.models.model import INT8_FILE
from relook.models.tags import BEGIN, OUTSIDE
from relook.settings import EncoderSettings, TrainSettings
from relook.training import loop, stepper
from relook.training.first_look import first_look_examples, train_first_look
from relook.training.quantisation.export import export_int8

CORPUS = [
    marked("[岑望舒|PER]去了[青岚市|LOC]。"),
    marked("新款[Lumo|BRAND][Pad12|MODEL][256GB|SIZE]版"),
    marked("订单[2024|YEAR][0017|NUMBER]已发往[青岚市|LOC]。"),
    marked("已发往。"),
]
QUICK = TrainSettings(epochs=60, batch_size=4, learning_rate=5e-3, head_learning_rate=1e-2)


def predictions(tagger, texts):
    split = [tagger.splitter.split(text) for text in texts]
    return [decode(*pair) for pair in zip(split, tagger.read(split), strict=True)]


def spans(documents):
    return [[(e.start, e.end, e.label) for e in document.entities] for document in documents]


@pytest.fixture
def tagger(tiny_encoder):
    return new_model(CORPUS, EncoderSettings(name=str(tiny_encoder), units="characters"), seed=0)


@pytest.mark.parametrize("storage", [torch.float32, torch.float16])
def test_overfits_then_saves_and_reloads(tagger, tmp_path, storage):
    trained = train_first_look(
        tagger, CORPUS, CORPUS, settings=QUICK, seed=0, title="", storage=storage
    )
    tagger.save(tmp_path, trained.checkpoints[0].weights)
    assert {w.dtype for w in load_file(tmp_path / "model.safetensors").values()} == {storage}
    assert spans(predictions(load_model(tmp_path), [d.text for d in CORPUS])) == spans(CORPUS)


def test_training_starts_from_how_common_each_tag_is(tagger):
    still = TrainSettings(epochs=1, learning_rate=1e-9, head_learning_rate=1e-9)
    train_first_look(tagger, CORPUS[:1] * 10, CORPUS, settings=still, seed=0, title="")
    shares = tagger.head[-1].bias.softmax(0).tolist()
    each_once_more = 90 + len(tagger.tags)
    assert shares[OUTSIDE] == pytest.approx(31 / each_once_more)
    assert shares[tagger.tags.tag("PER", BEGIN)] == pytest.approx(11 / each_once_more)
    assert shares[tagger.tags.tag("YEAR", BEGIN)] == pytest.approx(1 / each_once_more)


@pytest.mark.parametrize(("left_out", "is_used"), [("encoder.layer.1.", True), ("pooler.", False)])
def test_missing_weights_are_warned_of_if_used(tiny_encoder, tmp_path, capsys, left_out, is_used):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    weights = load_file(tiny_encoder / "model.safetensors")
    kept = {name: weight for name, weight in weights.items() if not name.startswith(left_out)}
    assert len(kept) < len(weights)
    save_file(kept, folder / "model.safetensors")
    new_model(CORPUS, EncoderSettings(name=str(folder)), seed=0)
    assert (f"weights, such as {left_out}" in capsys.readouterr().err) == is_used


def test_only_a_model_that_learnt_nothing_is_warned_of(tagger, capsys):
    unmarked = [Document(document.text, []) for document in CORPUS]
    train_first_look(tagger, unmarked, CORPUS, settings=QUICK, seed=0, title="base")
    assert "warning: base found nothing right on dev" in capsys.readouterr().err
    train_first_look(tagger, CORPUS, CORPUS, settings=QUICK, seed=0, title="base")
    assert "warning" not in capsys.readouterr().err


def test_trains_in_mixed_precision(tagger, monkeypatch):
    monkeypatch.setattr(stepper, "training_precision", lambda device: torch.bfloat16)
    seen = set()
    tagger.head[1].register_forward_hook(
        lambda layer, _, out: seen.add((layer.training, out.dtype))
    )
    trained = train_first_look(tagger, CORPUS, CORPUS, settings=QUICK, seed=0, title="")
    assert seen == {(True, torch.bfloat16), (False, torch.bfloat16)}
    assert trained.curves["loss"][-1] < trained.curves["loss"][0] / 10


@needs_cuda
def test_trains_on_cuda(tagger):
    trained = train_first_look(tagger, CORPUS, CORPUS, settings=QUICK, seed=0, title="")
    assert tagger.device.type == "cuda"
    assert trained.checkpoints[0].dev_f1 == 1


@pytest.mark.parametrize(("killed_in", "average"), [(2, False), (4, False), (3, True)])
def test_resumed_training_ends_with_the_same_weights(tiny_encoder, tmp_path, killed_in, average):
    def run(scores, resume):
        tagger = new_model(CORPUS, EncoderSettings(name=str(tiny_encoder)), seed=0)
        return loop.train(
            tagger,
            first_look_examples(tagger, CORPUS * 3),
            dev_f1=lambda: scores.pop(0),
            settings=TrainSettings(epochs=4, batch_size=2, average=average),
            seed=0,
            title="",
            keep=2,
            storage=torch.float16,
            resume=resume,
        )

    an_epoch = 2 if average else 1
    scores = [f1 for f1 in (0.8, 0.1, 0.2, 0.9) for _ in range(an_epoch)]
    done = (killed_in - 1) * an_epoch
    whole = run(scores.copy(), None)
    with pytest.raises(IndexError):
        run(scores[:done], tmp_path / "state")
    resumed = run(scores[done:], tmp_path / "state")
    assert [kept.epoch for kept in resumed.checkpoints] == [4, 1]
    exactly = {} if torch.cuda.is_available() else {"rtol": 0, "atol": 0}
    torch.testing.assert_close(resumed.curves, whole.curves, **exactly)
    torch.testing.assert_close(
        *([c.weights for c in t.checkpoints] for t in (resumed, whole)), **exactly
    )


@pytest.mark.parametrize(("scores", "kept"), [([0.9, 0.5], 0), ([0.5, 0.9], 1)])
def test_dev_chooses_between_the_latest_and_the_averaged_weights(tagger, scores, kept):
    steps, scored, scores = [], [], iter(scores)

    def bias():
        return tagger.head[3].bias.detach().cpu().clone()

    tagger.register_forward_pre_hook(lambda *_: steps.append(bias()))
    trained = loop.train(
        tagger,
        first_look_examples(tagger, CORPUS)[:2],
        dev_f1=lambda: scored.append(bias()) or next(scores),
        settings=QUICK.model_copy(update={"epochs": 1, "batch_size": 1, "average": True}),
        seed=0,
        title="",
    )
    latest, averaged = scored
    assert not latest.equal(averaged)
    torch.testing.assert_close(averaged, (steps[1] + 5 * latest) / 6)
    assert trained.checkpoints[0].weights["head.3.bias"].equal(scored[kept])
    assert bias().equal(latest)


def test_the_best_epochs_on_dev_are_kept_best_first(tagger):
    scores, biases = iter([0.2, 0.9, 0.5, 0.1]), []

    def dev_f1():
        biases.append(tagger.head[3].bias.detach().cpu().clone())
        return next(scores)

    trained = loop.train(
        tagger,
        first_look_examples(tagger, CORPUS),
        dev_f1=dev_f1,
        settings=QUICK.model_copy(update={"epochs": 4}),
        seed=0,
        title="",
        keep=2,
    )
    assert [checkpoint.epoch for checkpoint in trained.checkpoints] == [2, 3]
    assert torch.equal(trained.checkpoints[0].weights["head.3.bias"], biases[1])
    assert not torch.equal(biases[1], biases[3])


def test_batches_hold_every_example_once_and_like_lengths():
    lengths = [10, 100, 1000] * 8
    batches = loop.grouped_batches(lengths, 4, random.Random(0))
    assert sorted(n for batch in batches for n in batch) == list(range(24))
    assert all(len({lengths[n] for n in batch}) == 1 for batch in batches)


def test_only_the_first_layers_are_kept(tiny_encoder, tagger):
    short = new_model(CORPUS, EncoderSettings(name=str(tiny_encoder), layers=1), seed=0)
    (layer,) = short.encoder.encoder.layer
    assert torch.equal(
        layer.output.dense.weight, tagger.encoder.encoder.layer[0].output.dense.weight
    )
    with pytest.raises(RelookError, match=r"encoder\.layers is 3.* has 2"):
        new_model(CORPUS, EncoderSettings(name=str(tiny_encoder), layers=3), seed=0)


@pytest.mark.parametrize("typical_texts", [1, 30], ids=["a scale a piece", "fixed scales"])
@pytest.mark.parametrize("family", OTHER_FAMILIES)
def test_other_encoder_families_reload_export_and_ignore_padding(
    tiny_encoder, tmp_path, family, typical_texts
):
    folder = encoder_of(family, tiny_encoder, tmp_path / "encoder")
    tagger = new_model(CORPUS, EncoderSettings(name=str(folder), layers=2), seed=0).eval()
    tagger.save(tmp_path / "saved", tagger.state_dict())
    short, long = (tagger.splitter.split(text) for text in ("青岚市", "去了青岚市。" * 40))
    together = load_model(tmp_path / "saved").read([long, short])
    np.testing.assert_allclose(together[1].scores, tagger.read([short])[0].scores, atol=1e-4)
    rng = random.Random(0)
    rows = [tagger.row(rng.choices(long.pieces, k=k)) for k in [40, 2] * typical_texts]
    export_int8(tagger, rows, tmp_path / "saved" / INT8_FILE)
    in_int8 = load_model(tmp_path / "saved", int8=True).read([long, short])
    for found, exact in zip(in_int8, together, strict=True):
        assert (found.scores - exact.scores).std() < exact.scores.std(0).mean() / 10


def test_an_entity_across_a_window_edge_comes_out_whole(tiny_encoder):
    rng = random.Random(0)

    def document(before, after):
        filler = ["".join(rng.choices("已发往去了在。", k=length)) for length in (before, after)]
        return marked(f"{filler[0]}[青岚市|LOC]{filler[1]}")

    corpus = [document(n % 30, 29 - n % 30) for n in range(60)]
    tagger = new_model(corpus, EncoderSettings(name=str(tiny_encoder), window=32), seed=0)
    settings = QUICK.model_copy(update={"epochs": 8})
    train_first_look(tagger, corpus, corpus[:1], settings=settings, seed=0, title="")
    every_offset = [document(before, 90 - before) for before in range(91)]
    assert spans(predictions(tagger, [d.text for d in every_offset])) == spans(every_offset)
