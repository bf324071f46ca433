"""What earlier releases stored still opens. Never regenerate tests/stored: add to it.

test_pipeline.py runs the stored workspace.
"""

import pytest
from support import ROOT, read_lines_of_json

import relook
from relook.inference.folder import read_model_manifest, write_model_manifest
from relook.io import read_json
from relook.knowledge.folder import read_manifest

STORED = ROOT / "tests" / "stored"


def approximately(value, tolerance):
    if isinstance(value, dict):
        return {key: approximately(part, tolerance) for key, part in value.items()}
    if isinstance(value, list):
        return [approximately(part, tolerance) for part in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


@pytest.mark.parametrize("folder", sorted(STORED.glob("model-*/")), ids=lambda path: path.name)
def test_a_stored_model_predicts_and_explains_as_it_did(folder):
    expected = read_lines_of_json(folder.with_suffix(".predicted.jsonl"))
    texts, explain = [record["text"] for record in expected], "explanations" in expected[0]
    predicted = relook.load(folder).predict(texts, explain=explain)
    # Another processor may round an int8 layer's input to the next level.
    tolerance = 2e-2 if "int8" in folder.name else 1e-4
    assert [document.to_dict() for document in predicted] == approximately(expected, tolerance)


def test_a_manifest_is_written_with_the_keys_that_its_format_was_released_with(tmp_path):
    write_model_manifest(tmp_path, read_model_manifest(STORED / "model-5"))
    assert read_json(tmp_path / "model.json") == read_json(STORED / "model-5" / "model.json")


def test_a_swap_keeps_a_model_predicting_as_it_did(cli, tmp_path):
    old, new = STORED / "model-5-reranker", tmp_path / "model"
    assert cli("knowledge", "swap", old, old / "index", "--out", new).code == 0
    texts = [
        record["text"] for record in read_lines_of_json(STORED / "model-5-reranker.predicted.jsonl")
    ]
    assert relook.load(new).predict(texts) == relook.load(old).predict(texts)


def test_a_stored_note_still_names_its_server_index():
    manifest = read_manifest(STORED / "server-index-1")
    assert (manifest.remote.index, manifest.alias) == ("relook-7a843781cd19bf61", "relook")
