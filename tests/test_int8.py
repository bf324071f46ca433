"""The int8 encoders, and the check on dev that decides whether a model keeps them."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import CASES, ROOT, linked, read_lines_of_json, rows_of, steady

import relook
from relook.inference.folder import read_model_manifest
from relook.inference.loading import load_extractor
from relook.models.families import INT8_FILE, load_model, new_model, save_model
from relook.models.runtime import Int8Encoder
from relook.models.span.relations import relation_examples
from relook.pipeline.params import changed_params, check_settings
from relook.settings import EncoderSettings, SpanSettings, TuneSettings
from relook.training.quantisation import check as quantising
from relook.training.quantisation.check import add_int8
from relook.training.quantisation.export import export_int8
from relook.training.quantisation.linear import Int8Linear
from relook.training.quantisation.rounding import level_steps, round_with_feedback
from relook.training.quantisation.statistics import Inputs

AWKWARD = [case["text"][:400] for case in read_lines_of_json(CASES / "texts.jsonl")]


def own_predictions(folder):
    """As gold, they give fp32 an F1 of 1."""
    return load_extractor(folder, "fp32").predict(AWKWARD)


def copied_from(quantised):
    """In place of an export, which takes seconds."""
    return lambda _, rows, file: shutil.copyfile(quantised / file.parent.name / INT8_FILE, file)


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders / "marginal", tmp_path / "model")


@pytest.fixture(scope="module")
def quantised(folders, tmp_path_factory):
    folder = shutil.copytree(folders / "marginal", tmp_path_factory.mktemp("int8") / "model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantising, "MAX_F1_DROP", 1.0)  # Untrained models are full of near ties.
        dev = own_predictions(folder)
        add_int8(folder, dev, dev, TuneSettings())
    return folder


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU does not use int8")
def test_both_looks_use_int8_and_load_no_other_encoder(quantised):
    extractor = load_extractor(quantised)
    models = (extractor.first, extractor.second.model)
    assert [type(model.network) for model in models] == [Int8Encoder] * 2
    check = read_model_manifest(quantised).int8
    assert check.fp32_f1 == 1
    assert check.int8_f1 > 0.9
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_model_in_int8_never_imports_transformers(quantised):
    program = "import relook, sys; relook.load(sys.argv[1]).predict('a'); print(*sys.modules)"
    on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    imported = subprocess.check_output([sys.executable, "-c", program, quantised], env=on_cpu)
    assert {b"onnxruntime", b"transformers"} & set(imported.split()) == {b"onnxruntime"}


@pytest.mark.parametrize("threads", [1, 2])
def test_a_rows_encoding_is_the_same_to_the_bit_in_any_batch(quantised, monkeypatch, threads):
    monkeypatch.setattr("relook.models.runtime.thread_count", lambda: threads)
    model = load_model(quantised / "base", "int8")
    rows = rows_of(model, ["青岚市在", "去了。，", "a", "the ship left . " * 9, "已发往。"])
    for row, together in zip(rows, model.score(rows), strict=True):
        assert (together == model.score([row])[0]).all()


def test_feedback_halves_the_error_of_rounding_on_new_inputs_that_move_together():
    torch.manual_seed(0)
    inputs = torch.randn(600, 10) @ torch.randn(10, 70) + 0.3 * torch.randn(600, 70)
    seen, new = inputs.chunk(2)
    weights = torch.rand(70, 20) * 126 - 63
    levels = round_with_feedback(weights, seen.T @ seen)
    assert levels.equal(levels.round())
    assert (new @ (levels - weights)).norm() < (new @ (weights.round() - weights)).norm() / 2
    assert round_with_feedback(weights, torch.zeros(70, 70)).equal(weights.round())


def test_levels_use_the_eighth_bit_but_no_two_neighbours_overflow_sixteen():
    torch.manual_seed(0)
    inputs = torch.randn(300, 5) @ torch.randn(5, 70)
    weights = torch.randn(70, 400) ** 3
    levels = round_with_feedback(weights / level_steps(weights), inputs.T @ inputs)
    assert levels.abs().amax(0).median() > 100
    assert levels.abs().max() == 127
    for pair in ([255, 255], [255, 0], [0, 255]):
        assert (pair[0] * levels[:-1] + pair[1] * levels[1:]).abs().max() < 2**15


def test_a_layer_gets_a_fixed_scale_unless_pieces_are_few_or_some_dwarf_the_rest():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(8, 4), torch.rand(500, 8) * 4 - 1
    step, zero_level = Int8Linear(layer, Inputs.of(inputs)).scale
    assert (step, zero_level) == (pytest.approx(4 / 255, rel=0.01), 64)
    spiked = Inputs.of(inputs).joined(Inputs.of(inputs[:1] * 100))
    assert Int8Linear(layer, spiked).scale is None
    assert Int8Linear(layer, Inputs.of(inputs[:50])).scale is None


def test_the_bias_keeps_a_layers_mean_output():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(8, 4), torch.randn(500, 8) + 50
    rounded = Int8Linear(layer, Inputs.of(inputs))
    outputs = inputs * rounded.damping @ (rounded.levels * rounded.steps) + rounded.bias
    torch.testing.assert_close(outputs.mean(0), layer(inputs).mean(0), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("span", "fewest"),
    [(None, 1000), (None, 1), (SpanSettings(), 1)],
    ids=["tagger, a scale a piece", "tagger, fixed scales", "span"],
)
def test_int8_reads_hints_names_knowledge_and_prompts_as_fp32_does(
    tiny_encoder, tmp_path, monkeypatch, span, fewest
):
    monkeypatch.setattr("relook.training.quantisation.linear._FEWEST_PIECES", fewest)
    document = linked("the ship left the port", [(4, 8, "A"), (18, 22, "B")], [(0, 1, "r")])
    settings = EncoderSettings(name=str(tiny_encoder))
    model = steady(
        new_model([document], settings, span, seed=0, second_look=True, reads_names=True)
    )
    network = model.network
    torch.nn.init.normal_(network.label_embedding.weight[1:], std=0.05)
    torch.nn.init.normal_(network.name_embedding.weight, std=0.02)
    torch.nn.init.normal_((network.pointers.names if span else network.head_names).weight, std=0.1)
    network.encoder.embeddings.LayerNorm.weight.data[3] = 30  # As in BERT, one channel stands out.
    save_model(model, tmp_path)
    tokens, whole = model.splitter.split([document.text]), (np.array([0]), np.array([5]))
    named = replace(tokens, names=np.random.default_rng(0).random((5, model.name_features), "f4"))
    rows = model.rows(tokens, *whole) + model.rows(tokens, *whole, np.arange(1, 6), [[9, 8, 7]])
    rows += model.rows(named, *whole)
    rows += [example.row for example in relation_examples(model, named, [document])]
    expected = model.score(rows)
    export_int8(model, rows, tmp_path / INT8_FILE)
    found = load_model(tmp_path, "int8", second_look=True).score(rows)
    error = max(np.abs(one - other).max() for one, other in zip(found, expected, strict=True))
    for changed in expected[1:3]:
        assert 0 < error < np.abs(expected[0] - changed).max() / 20


@pytest.mark.parametrize(
    ("attempts", "kept"),
    [
        ([(0.7975, 0.9, 0.3)], True),
        ([(0.7965, 0.9, 0.3), (0.8, 0.9, 0.3)], True),
        ([(0.7965, 0.9, 0.3), (0.81, 0.89, 0.3), (0.81, 0.9, 0.31)], False),
    ],
)
def test_int8_is_kept_only_within_f1_precision_and_budget(
    folder, quantised, monkeypatch, capsys, attempts, kept
):
    figures = iter([(0.8, 0.9, 0.3), *attempts])
    monkeypatch.setattr(quantising, "_measure", lambda *_: quantising._OnDev(*next(figures)))
    monkeypatch.setattr(quantising, "export_int8", copied_from(quantised))
    texts = [linked("a b", [])]
    add_int8(folder, texts, texts, TuneSettings(min_precision=0.9, max_lookup_rate=0.3))
    check = read_model_manifest(folder).int8
    assert check.kept == (folder / "base" / INT8_FILE).exists() == kept
    assert (check.int8_f1, list(figures)) == (attempts[-1][0], [])
    said = [line for line in capsys.readouterr().err.splitlines() if "attempt" in line]
    assert len(said) == len(attempts)
    assert said[0] == (
        f"int8, attempt 1 of 3: dev F1 {attempts[0][0]}, precision 0.9000, 30.0% looked up. "
        "Without it: dev F1 0.8000, precision 0.9000, 30.0% looked up."
    )


def test_a_user_may_keep_int8_whatever_dev_says(folder, quantised, monkeypatch):
    monkeypatch.setattr(quantising, "export_int8", copied_from(quantised))
    monkeypatch.setattr(quantising, "MAX_F1_DROP", -1.0)
    manifest = folder / "model.json"
    manifest.write_text(manifest.read_text().replace('"precision": "fp32"', '"precision": "int8"'))
    texts = [linked("a b", [])]
    add_int8(folder, texts, texts, TuneSettings())
    assert read_model_manifest(folder).int8.kept
    assert load_extractor(folder, "int8").second.model.network.runtime == "int8"


def test_int8_is_refused_for_a_sampler_that_needs_dropout():
    changes = {"package.precision": "int8", "sample.sampler": "mc_dropout"}
    with pytest.raises(relook.RelookError, match="package has the precision int8"):
        check_settings(changed_params(ROOT / "params.yaml", changes), "params.yaml")


def test_an_encoder_that_cannot_be_exported_stays_in_fp32(folder, monkeypatch, capsys):
    before = own_predictions(folder)
    monkeypatch.setattr(quantising, "export_int8", lambda _, rows, file: file.write_text("no"))
    add_int8(folder, before, before, TuneSettings())
    assert "cannot be exported to int8" in capsys.readouterr().err
    assert list(folder.rglob("*.onnx")) == []
    assert relook.load(folder).predict(AWKWARD) == before


@pytest.mark.parametrize("damage", [lambda file: file.write_text("cut"), os.remove])
def test_a_damaged_encoder_is_named(quantised, tmp_path, damage):
    folder = shutil.copytree(quantised, tmp_path / "model")
    damage(folder / "fusion" / INT8_FILE)
    with pytest.raises(relook.RelookError, match=f"damaged.*{INT8_FILE}"):
        load_extractor(folder, "int8")


def test_a_swap_of_knowledge_keeps_int8(quantised, cli, tmp_path):
    new = tmp_path / "model"
    assert cli("knowledge", "swap", quantised, quantised / "index", "--out", new).code == 0
    assert relook.load(new).predict(AWKWARD) == relook.load(quantised).predict(AWKWARD)
