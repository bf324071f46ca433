"""What earlier releases stored still opens. Never regenerate tests/stored: add to it."""

import shutil

import pytest
from support import ROOT, change, read_lines_of_json, succeed

import relook
from relook.knowledge.folder import read_manifest
from relook.params import read_settings, read_yaml
from relook.pipeline.workspace import create_workspace

STORED = ROOT / "tests" / "stored"


@pytest.mark.parametrize("name", ["model-1"])
def test_a_stored_model_predicts_as_it_did(name):
    expected = read_lines_of_json(STORED / f"{name}.predicted.jsonl")
    for entity in (entity for record in expected for entity in record["entities"]):
        entity["score"] = pytest.approx(entity["score"], abs=1e-3)
    predicted = relook.load(STORED / name).predict(record["text"] for record in expected)
    assert [document.to_dict() for document in predicted] == expected


def test_a_stored_note_still_names_its_server_index():
    manifest = read_manifest(STORED / "server-index-1")
    assert (manifest.remote.index, manifest.alias) == ("relook-7a843781cd19bf61", "relook")


@pytest.mark.parametrize("name", ["workspace-1"])
def test_a_stored_workspace_runs(name, tmp_path, tiny_encoder):
    graph, params = STORED / name / "dvc.yaml", STORED / name / "params.yaml"
    same_settings = read_settings(params) == read_settings(ROOT / "params.yaml")
    if same_settings and read_yaml(graph) == read_yaml(ROOT / "dvc.yaml"):
        pytest.skip("it is today's workspace, which test_pipeline.py runs")
    create_workspace(tmp_path, {})
    shutil.copytree(STORED / name, tmp_path, dirs_exist_ok=True)
    change(tmp_path, "encoder", name=str(tiny_encoder), layers=None)
    assert "final F1" in succeed("relook", "run", cwd=tmp_path).out
