import random
import shutil
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pytest
import torch
from encoders import OTHER_FAMILIES, encoder_of
from safetensors.torch import load_file, save_file
from support import TINY_RUN, linked, loss_of, marked, needs_cuda, rows_of, steady
from tokenizers import pre_tokenizers
from transformers import AutoModel, RobertaTokenizer

import relook
from relook.document import Document
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.io import read_json, write_json, write_records
from relook.models.encoder_config import encoder_size
from relook.models.families import INT8_FILE, load_model, new_model, save_model
from relook.models.tags import BEGIN, OUTSIDE
from relook.pipeline.stages import stage_names
from relook.pipeline.workspace import create_workspace
from relook.settings import EncoderSettings, SpanSettings, TrainSettings
from relook.training import loop, stepper
from relook.training.distillation import imitation_examples
from relook.training.first_look import first_look_examples, labelled, train_first_look
from relook.training.quantisation.export import export_int8

CORPUS = [
    marked("[岑望舒|PER]去了[青岚市|LOC]。"),
    marked("新款[Lumo|BRAND][Pad12|MODEL][256GB|SIZE]版"),
    marked("订单[2024|YEAR][0017|NUMBER]已发往[青岚市|LOC]。"),
    marked("已发往。"),
]
QUICK = TrainSettings(epochs=60, batch_size=4, learning_rate=5e-3, head_learning_rate=1e-2)


def trained_on(tagger, corpus, dev, *, settings=QUICK, title="", **options):
    both = labelled(tagger, corpus), labelled(tagger, dev)
    return train_first_look(tagger, *both, settings=settings, seed=0, title=title, **options)


def examples_of(tagger, corpus):
    return first_look_examples(tagger, labelled(tagger, corpus))


def spans(documents):
    return [[(e.start, e.end, e.label) for e in document.entities] for document in documents]


@pytest.fixture
def tagger(tiny_encoder):
    return new_model(CORPUS, EncoderSettings(name=str(tiny_encoder), units="characters"), seed=0)


@pytest.mark.parametrize("storage", [torch.float32, torch.float16])
def test_overfits_then_saves_and_reloads(tagger, tmp_path, storage):
    trained = trained_on(tagger, CORPUS, CORPUS, storage=storage)
    save_model(tagger, tmp_path, trained.checkpoints[0].weights)
    assert {w.dtype for w in load_file(tmp_path / "model.safetensors").values()} == {storage}
    assert spans(Extractor(load_model(tmp_path)).predict([d.text for d in CORPUS])) == spans(CORPUS)


def test_training_starts_from_how_common_each_tag_is(tagger):
    still = TrainSettings(epochs=1, learning_rate=1e-9, head_learning_rate=1e-9)
    trained_on(tagger, CORPUS[:1] * 10, CORPUS, settings=still)
    shares = tagger.network.head[-1].bias.softmax(0).tolist()
    each_once_more = 90 + len(shares)
    assert shares[OUTSIDE] == pytest.approx(31 / each_once_more)
    assert shares[1 + 4 * tagger.labels.index("PER") + BEGIN] == pytest.approx(11 / each_once_more)
    assert shares[1 + 4 * tagger.labels.index("YEAR") + BEGIN] == pytest.approx(1 / each_once_more)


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
    trained_on(tagger, unmarked, CORPUS, title="base")
    assert "warning: base found nothing right on dev" in capsys.readouterr().err
    trained_on(tagger, CORPUS, CORPUS, title="base")
    assert "warning" not in capsys.readouterr().err


def test_trains_in_mixed_precision(tagger, monkeypatch):
    monkeypatch.setattr(stepper, "training_precision", lambda device: torch.bfloat16)
    seen = set()
    tagger.network.head[1].register_forward_hook(
        lambda layer, _, out: seen.add((layer.training, out.dtype))
    )
    trained = trained_on(tagger, CORPUS, CORPUS)
    assert seen == {(True, torch.bfloat16), (False, torch.bfloat16)}
    assert trained.curves["loss"][-1] < trained.curves["loss"][0] / 10


@needs_cuda
def test_trains_on_cuda(tagger):
    trained = trained_on(tagger, CORPUS, CORPUS)
    assert tagger.network.device.type == "cuda"
    assert trained.checkpoints[0].dev_f1 == 1


@pytest.mark.parametrize(("killed_in", "average"), [(2, False), (4, False), (3, True)])
def test_resumed_training_ends_with_the_same_weights(tiny_encoder, tmp_path, killed_in, average):
    def run(scores, resume):
        tagger = new_model(CORPUS, EncoderSettings(name=str(tiny_encoder)), seed=0)
        return loop.train(
            tagger,
            examples_of(tagger, CORPUS * 3),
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
        return tagger.network.head[3].bias.detach().cpu().clone()

    tagger.network.register_forward_pre_hook(lambda *_: steps.append(bias()))
    trained = loop.train(
        tagger,
        examples_of(tagger, CORPUS)[:2],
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
        biases.append(tagger.network.head[3].bias.detach().cpu().clone())
        return next(scores)

    trained = loop.train(
        tagger,
        examples_of(tagger, CORPUS),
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
    (layer,) = short.network.encoder.encoder.layer
    assert torch.equal(
        layer.output.dense.weight, tagger.network.encoder.encoder.layer[0].output.dense.weight
    )
    with pytest.raises(RelookError, match=r"encoder\.layers is 3.* has 2"):
        new_model(CORPUS, EncoderSettings(name=str(tiny_encoder), layers=3), seed=0)


@pytest.mark.parametrize(
    ("family", "typical_texts"), [*((family, 30) for family in OTHER_FAMILIES), ("modernbert", 1)]
)
def test_other_encoder_families_reload_export_and_ignore_padding(
    tiny_encoder, tmp_path, family, typical_texts
):
    """With few typical texts each piece gets its own scale, and with many a layer's is fixed."""
    folder = encoder_of(family, tiny_encoder, tmp_path / "encoder")
    tagger = steady(new_model(CORPUS, EncoderSettings(name=str(folder), layers=2), seed=0))
    save_model(tagger, tmp_path / "saved")
    both = tagger.splitter.split(["去了青岚市。" * 40, "青岚市"])
    exact = load_model(tmp_path / "saved").read(both).scores
    np.testing.assert_allclose(exact[-3:], tagger.read(both.take(np.array([1]))).scores, atol=1e-4)
    rng = random.Random(0)
    texts = ["".join(rng.choices("去了青岚市。", k=k)) for k in [40, 2] * typical_texts]
    export_int8(tagger, rows_of(tagger, texts), tmp_path / "saved" / INT8_FILE)
    errors = load_model(tmp_path / "saved", "int8").read(both).scores - exact
    for text in (slice(-3), slice(-3, None)):
        assert errors[text].std() < exact[text].std(0).mean() / 10


def test_an_entity_across_a_window_edge_comes_out_whole(tiny_encoder):
    rng = random.Random(0)

    def document(before, after):
        filler = ["".join(rng.choices("已发往去了在。", k=length)) for length in (before, after)]
        return marked(f"{filler[0]}[青岚市|LOC]{filler[1]}")

    corpus = [document(n % 30, 29 - n % 30) for n in range(60)]
    tagger = new_model(corpus, EncoderSettings(name=str(tiny_encoder), window=32), seed=0)
    settings = QUICK.model_copy(update={"epochs": 8})
    trained_on(tagger, corpus, corpus[:1], settings=settings)
    every_offset = [document(before, 90 - before) for before in range(91)]
    assert spans(Extractor(tagger).predict([d.text for d in every_offset])) == spans(every_offset)


@pytest.mark.parametrize("taught_by", ["gold", "teacher"])
@pytest.mark.parametrize("span", [None, SpanSettings()], ids=["tagger", "span"])
def test_a_static_shape_changes_neither_loss_nor_gradients(tiny_encoder, span, taught_by):
    corpus = [linked("a left b " * n, [(0, 1, "A"), (7, 8, "B")], [(0, 1, "r")]) for n in (1, 3, 7)]
    settings = EncoderSettings(name=str(tiny_encoder))
    model, teacher = (
        steady(new_model(corpus, settings, span, seed=n, reads_names=True)) for n in (0, 1)
    )
    taught = labelled(model, corpus)
    names = np.random.default_rng(0).random((len(taught.tokens), model.name_features), "f4")
    taught = taught._replace(tokens=replace(taught.tokens, names=names))
    examples = (
        first_look_examples(model, taught, relations=True)
        if taught_by == "gold"
        else imitation_examples(teacher, taught.tokens)
    )
    shapes, results = set(), []
    for static in (False, True):
        shapes.add(model.lesson(examples, static=static)["pieces"].shape)
        model.network.zero_grad()
        loss = loss_of(model, examples, static=static)
        loss.backward()
        results.append([loss.detach(), *(one.grad for one in model.network.parameters())])
    assert len(shapes) == 2
    assert model.network.name_embedding.weight.grad.any()
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


def test_a_space_before_punctuation_changes_nothing_under_a_byte_level_tokenizer(
    tiny_encoder, tmp_path
):
    folder = encoder_of("roberta", tiny_encoder, tmp_path)
    pieces = [*pre_tokenizers.ByteLevel.alphabet(), "Ġ,", "ĠB", "ĠI"]
    vocabulary = {
        piece: n
        for n, piece in enumerate(["<pad>", "<s>", "</s>", "<unk>", "<mask>", *sorted(pieces)])
    }
    merges = [("Ġ", ","), ("Ġ", "B"), ("Ġ", "I")]
    RobertaTokenizer(vocab=vocabulary, merges=merges).save_pretrained(folder)
    encoder = AutoModel.from_pretrained(folder)
    encoder.resize_token_embeddings(len(vocabulary), mean_resizing=False)
    encoder.save_pretrained(folder)
    corpus = [marked("[Boise , Idaho|LOC] won"), marked("[Boise|ORG] won , [Idaho|ORG] lost")]
    tagger = new_model(corpus, EncoderSettings(name=str(folder)), seed=0)
    assert vocabulary["Ġ,"] in tagger.splitter.spell("Boise , Idaho")
    assert tagger.splitter.spell("Boise, Idaho") == tagger.splitter.spell("Boise , Idaho")
    trained_on(tagger, corpus, corpus)
    spaced, typed = Extractor(tagger).predict(["Boise , Idaho won", "Boise, Idaho won"])
    assert spans([spaced, typed]) == [[(0, 13, "LOC")], [(0, 12, "LOC")]]
    assert typed.entities[0].score == pytest.approx(spaced.entities[0].score, abs=1e-5)


@pytest.mark.parametrize("says_so", [True, False])
def test_a_decoder_is_refused(tiny_encoder, tmp_path, says_so):
    """Its config tells before any training, or else its outputs do."""
    settings = EncoderSettings(name=str(encoder_of("gpt2", tiny_encoder, tmp_path)))
    if says_so:
        config = read_json(tmp_path / "config.json") | {"architectures": ["GPT2LMHeadModel"]}
        write_json(tmp_path / "config.json", config)
    with pytest.raises(RelookError, match=r"encoder\.name: .* is a decoder"):
        encoder_size(settings) if says_so else new_model(CORPUS, settings, seed=0)


def test_every_stage_starts_from_the_revision_that_the_plan_found(
    tiny_encoder, tmp_path, cli, monkeypatch
):
    cached, planned, later = tmp_path / "hub/models--made--up", "a" * 40, "b" * 40
    shutil.copytree(tiny_encoder, cached / "snapshots" / planned)
    encoder_of("roberta", tiny_encoder, cached / "snapshots" / later)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(planned)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (workspace := tmp_path / "workspace").mkdir()
    write_records(workspace / "train.jsonl", (document.to_dict() for document in CORPUS))
    changes = {"encoder.name": "made/up", "data.train": "train.jsonl", "data.dev": "train.jsonl"}
    create_workspace(workspace, changes | TINY_RUN | {"folds": [], "train.epochs": 1})
    monkeypatch.chdir(workspace)
    assert cli("stage", "plan").code == 0
    (cached / "refs/main").write_text(later)
    for stage in takewhile("evaluate".__ne__, stage_names([])[1:]):
        assert cli("stage", stage).code == 0
    assert read_json(workspace / "artifacts/model/base/config.json")["model_type"] == "bert"
    card = relook.load("artifacts/model").card
    assert (card["encoder"], card["encoder_revision"]) == ("made/up", planned)
