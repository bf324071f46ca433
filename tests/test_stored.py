"""What earlier releases stored still opens. Never regenerate tests/stored: add to it.

test_upgrade.py runs the stored workspace.
"""

import pickle
import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, ROOT, read_lines_of_json

import relook
from relook.io import read_json
from relook.knowledge.folder import read_manifest

STORED = ROOT / "tests" / "stored"
FOLDERS = sorted(STORED.glob("model-*/"))
AWKWARD = [case["text"][:600] for case in read_lines_of_json(CASES / "texts.jsonl")]


def approximately(value, tolerance):
    if isinstance(value, dict):
        return {key: approximately(part, tolerance) for key, part in value.items()}
    if isinstance(value, list):
        return [approximately(part, tolerance) for part in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


@pytest.fixture(scope="module", params=FOLDERS, ids=lambda path: path.name)
def model(request):
    return relook.load(request.param)


def test_a_stored_model_predicts_and_explains_as_it_did(model):
    folder = model.folder
    expected = read_lines_of_json(folder.with_suffix(".predicted.jsonl"))
    texts, explain = [record["text"] for record in expected], "explanations" in expected[0]
    predicted = model.predict(texts, explain=explain)
    # Another processor may round an int8 layer's input to the next level.
    tolerance = 2e-2 if "int8" in folder.name else 1e-4
    assert [document.to_dict() for document in predicted] == approximately(expected, tolerance)


@pytest.mark.parametrize("name", ["model-5-reranker", "model-5-int8", "model-5-span"])
def test_a_swap_keeps_a_model_predicting_as_it_did(cli, tmp_path, name):
    old, new = STORED / name, tmp_path / "model"
    assert cli("knowledge", "swap", old, old / "index", "--out", new).code == 0
    texts = [record["text"] for record in read_lines_of_json(old.with_suffix(".predicted.jsonl"))]
    assert relook.load(new).predict(texts) == relook.load(old).predict(texts)
    assert [read_json(one / "model.json")["format_version"] for one in (old, new)] == [5, 6]


def test_a_stored_note_still_names_its_server_index():
    manifest = read_manifest(STORED / "server-index-1")
    assert (manifest.remote.index, manifest.alias) == ("relook-7a843781cd19bf61", "relook")


@settings(max_examples=15)
@given(texts=st.lists(st.text(st.characters(), max_size=80) | st.sampled_from(AWKWARD), max_size=4))
def test_any_unicode_gets_offsets_into_the_untouched_text(model, texts):
    for text, document in zip(texts, model.predict(texts, explain=True), strict=True):
        assert document.text == text
        assert document.entities == sorted(document.entities)
        for part in (*document.entities, *document.explanations):
            assert "" != text[part.start : part.end] == part.text == part.text.strip()
        assert all(0 <= one.score <= 1 for one in (*document.entities, *document.relations))
        assert all(max(r.head, r.tail) < len(document.entities) for r in document.relations)


def test_batch_order_and_padding_never_change_a_prediction(model):
    known = read_lines_of_json(model.folder.with_suffix(".predicted.jsonl"))[:8]
    texts = [*AWKWARD, *(record["text"] for record in known)]
    random.Random(0).shuffle(texts)
    together = [document.to_dict() for document in model.predict(texts)]
    assert any(record["entities"] for record in together)
    assert together == approximately([model.predict(text)[0].to_dict() for text in texts], 1e-3)


def test_a_pickle_is_small_and_predicts_in_a_spawned_process(monkeypatch, tmp_path):
    monkeypatch.chdir(STORED)
    model = relook.load("model-5-int8")
    monkeypatch.chdir(tmp_path)
    assert len(pickle.dumps(model)) < 1000
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = pool.submit(model.predict, AWKWARD).result()
    assert found == model.predict(AWKWARD)
