"""Exported folders, pickles, and what prediction may import. test_install.py has the wheel."""

import multiprocessing
import pickle
import shutil
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor

import pytest
from support import CASES, ROOT, read_lines_of_json, succeed

import relook
from relook.inference.folder import Manifest, write_model
from relook.inference.loading import load_extractor
from relook.io import write_json
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index
from relook.pipeline.mlflow.registry import _REQUIREMENTS

STORED = ROOT / "tests/stored"
INT8 = STORED / "model-5-int8"
TEXTS = [case["text"][:200] for case in read_lines_of_json(CASES / "texts.jsonl")]
TEXTS += [one["text"] for one in read_lines_of_json(STORED / "model-5-int8.predicted.jsonl")]
FULL, LIGHT = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "runtime")
)


def files(folder):
    return {file.name: file.stat().st_size for file in (folder / "base").iterdir()}


@pytest.mark.parametrize("folder", sorted(STORED.glob("model-*/")), ids=lambda path: path.name)
def test_an_export_predicts_as_its_model_does_on_a_cpu(cli, tmp_path, folder):
    result = cli("export", folder, "--out", tmp_path / "light")
    assert result.code == 0
    has_int8 = any(folder.glob("base/*.onnx"))
    assert ("needs the full distribution" in result.err) == ("span" in folder.name or not has_int8)
    original = load_extractor(folder, "int8") if has_int8 else relook.load(folder)
    exported = relook.load(tmp_path / "light")
    assert exported.predict(TEXTS, explain=True) == original.predict(TEXTS, explain=True)


def test_an_export_holds_no_encoder_twice_and_can_be_exported_and_swapped(cli, tmp_path):
    tagger, again, span = (tmp_path / name for name in ("tagger", "again", "span"))
    cli("export", INT8, "--out", tagger)
    encoder = {"encoder-int8.onnx", "encoder-int8.weights"}
    assert set(files(tagger)) == {*encoder, "tagger.json", "tokenizer.json"}
    assert len({file.stat().st_mode for file in tagger.glob("base/*")}) == 1
    assert not list(tagger.rglob("*.safetensors"))
    assert cli("knowledge", "swap", tagger, INT8 / "index", "--out", tmp_path / "new").code == 0
    assert cli("export", tmp_path / "new", "--out", again).code == 0
    assert relook.load(again).predict(TEXTS) == relook.load(tagger).predict(TEXTS)
    cli("export", STORED / "model-5-span-int8", "--out", span)
    before, after = (files(f)["model.safetensors"] for f in (STORED / "model-5-span-int8", span))
    assert before - after > 80_000


def test_lists_alone_are_exported_for_the_runtime(cli, tmp_path):
    index, prior, model = (tmp_path / name for name in ("index", "prior.json", "model"))
    build_index([Entry("Burger King", [("type", "Chain")])], index)
    write_json(prior, {"units": "words", "types": ["Chain"]})
    manifest = Manifest(lists_only=True, blend=0.0, sample={}, retrieve={}, fusion={})
    write_model(model, manifest, base=model, fusion=model, index=index, prior=prior)
    result = cli("export", model, "--out", tmp_path / "light")
    assert (result.code, result.err) == (0, "")
    (found,) = relook.load(tmp_path / "light").predict("Is Burger King open?")[0].entities
    assert (found.text, found.label) == ("Burger King", "Chain")


def test_the_cards_digests_follow_the_names_and_rules_that_the_folder_holds(cli, file, tmp_path):
    def digests(name, *changes):
        cli("knowledge", "swap", STORED / "model-6-names", *changes, "--out", tmp_path / name)
        return relook.load(tmp_path / name).card["data_sha256"]

    ruled = digests("ruled", "--rules", file("name,label\nZorvik,SHIP\n", "rules.csv"))
    listed = digests("listed", file("name,type\nZorvik,ship\n", "names.csv"))
    assert [key for key in listed if listed[key] != ruled[key]] == ["names", "rules"]


def test_an_export_neither_overwrites_files_nor_hides_damage(cli, tmp_path):
    model = tmp_path / "model"
    cli("export", INT8, "--out", model)
    assert "exists" in cli("export", INT8, "--out", model).err
    assert "lies in the model" in cli("export", model, "--out", model / "index/light").err
    with (model / "base/tokenizer.json").open("a") as file:
        file.write(" ")
    assert "damaged" in cli("export", model, "--out", tmp_path / "light").err
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_predict_on_an_export_imports_nothing_slow(cli, file, tmp_path):
    cli("export", INT8, "--out", tmp_path / "light")
    command = ["-X", "importtime", "-m", "relook", "predict", tmp_path / "light", file("Marden")]
    lines = succeed(sys.executable, *command).err.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    slow = "torch transformers dvc mlflow prefect pandas pyarrow scipy requests relook.pipeline"
    assert "onnxruntime" in imported
    assert not imported & set(slow.split())


def test_the_runtime_and_a_registered_model_ask_for_what_the_full_distribution_does():
    extras = LIGHT["optional-dependencies"]
    assert {*LIGHT["dependencies"], *extras["search"], *extras["parquet"]} < {*FULL["dependencies"]}
    assert extras["ray"] == FULL["optional-dependencies"]["ray"]
    names = {line.partition(">")[0] for line in LIGHT["dependencies"] + extras["search"]}
    doors = {"fastapi", "jinja2", "prometheus-client", "python-calamine", "typer", "uvicorn"}
    assert set(_REQUIREMENTS) == names - doors | {"safetensors", "torch", "transformers"}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_model_that_has_predicted_works_in_other_processes(cli, tmp_path, method):
    cli("export", INT8, "--out", tmp_path / "light")
    model, parts = relook.load(tmp_path / "light"), [TEXTS[n::4] for n in range(4)]
    expected = list(map(model.predict, parts))
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(model.predict, parts, timeout=120)) == expected


def test_a_process_opens_a_pickled_model_once():
    pickled = pickle.dumps(relook.load(INT8))
    assert pickle.loads(pickled) is pickle.loads(pickled)


def test_a_pickle_says_when_its_folder_is_missing_or_holds_another_model(tmp_path):
    model = relook.load(shutil.copytree(INT8, tmp_path / "model"))
    shutil.rmtree(model.folder)
    with pytest.raises(relook.RelookError, match="same path on every machine"):
        pickle.loads(pickle.dumps(model))
    shutil.copytree(STORED / "model-5", model.folder)
    with pytest.raises(relook.RelookError, match="not the model that was pickled"):
        pickle.loads(pickle.dumps(model))
