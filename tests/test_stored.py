"""What earlier releases stored still opens. Never regenerate tests/stored: add to it.

test_pipeline.py runs the stored workspace.
"""

import shutil

import pytest
from support import ROOT, read_lines_of_json

import relook
from relook.inference.folder import read_model_manifest, write_model_manifest
from relook.inference.loading import load_looks
from relook.io import read_json
from relook.knowledge.folder import read_manifest
from relook.pipeline.layout import PARAMS
from relook.pipeline.params import changed_params
from relook.pipeline.plan import workspace_settings
from relook.pipeline.prefect.graph import read_stages
from relook.pipeline.workspace import create_workspace

STORED = ROOT / "tests" / "stored"


@pytest.mark.parametrize("name", [f"model-{v}" for v in (1, 2, "2-span", 3, 4, 5)])
def test_a_stored_model_predicts_as_it_did(name):
    expected = read_lines_of_json(STORED / f"{name}.predicted.jsonl")
    for record in expected:
        for found in [*record["entities"], *record.get("relations", [])]:
            found["score"] = pytest.approx(found["score"], abs=1e-3)
    predicted = relook.load(STORED / name).predict(record["text"] for record in expected)
    assert [document.to_dict() for document in predicted] == expected


def test_only_a_model_stored_with_a_context_reads_excerpts_and_overrules_its_first_look():
    old, new = (load_looks(STORED / name).second for name in ("model-4", "model-5"))
    assert (old.context, old.overrules, new.context, new.overrules) == (None, False, 3, True)


def test_a_manifest_is_written_with_the_keys_that_its_format_was_released_with(tmp_path):
    write_model_manifest(tmp_path, read_model_manifest(STORED / "model-5"))
    assert read_json(tmp_path / "model.json") == read_json(STORED / "model-5" / "model.json")


def test_a_swap_keeps_a_model_of_format_1_predicting_as_it_did(cli, tmp_path):
    old, new = STORED / "model-1", tmp_path / "model"
    assert cli("knowledge", "swap", old, old / "index", "--out", new).code == 0
    texts = [record["text"] for record in read_lines_of_json(STORED / "model-1.predicted.jsonl")]
    assert relook.load(new).predict(texts) == relook.load(old).predict(texts)


def test_a_worker_of_a_stored_workspace_fetches_the_samples_for_tuning(tmp_path, monkeypatch):
    create_workspace(tmp_path, {})
    shutil.copytree(STORED / "workspace-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (tune,) = (stage for stage in read_stages() if stage.name == "tune")
    assert {"sample@0", "sample@1", "sample@2", "train_fusion"} < set(tune.upstream)


def test_a_stored_note_still_names_its_server_index():
    manifest = read_manifest(STORED / "server-index-1")
    assert (manifest.remote.index, manifest.alias) == ("relook-7a843781cd19bf61", "relook")


@pytest.mark.parametrize("name", ["workspace-1", "workspace-2"])
def test_a_stored_workspace_opens_and_says_if_it_lacks_the_fast_profile(
    name, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(STORED / name, tmp_path / name))
    settings = workspace_settings()
    assert settings.package.precision == "auto"
    assert (settings.span.subject_floor, settings.span.mark_objects) == (0.0, False)
    PARAMS.write_text(changed_params(PARAMS, {"profile": "fast", "fast.layers": 2}))
    if name == "workspace-1":
        with pytest.raises(relook.RelookError, match="no stage for the fast profile"):
            workspace_settings()
    else:
        assert workspace_settings().fast.layers == 2
