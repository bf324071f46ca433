"""A model of lists and rules alone, from `relook.train` to every door."""

import json
import pickle
import shutil
import sys

import pytest
from fastapi.testclient import TestClient
from support import call, change, marked, succeed

import relook
from relook.pipeline.params import read_settings
from relook.serving.app import create_app

LISTS = """ID,Name,Category,Synonyms
c1,Kentucky Fried Chicken,Chain,KFC
c2,Burger King,Chain,
c3,Notice,Chain,
c4,The,Chain,
c5,Mercury,Chain,
d1,fried chicken,dish,
d2,burger,dish,
d3,Mercury,dish,
d4,宫保鸡丁,dish,
o1,World Health Organization,Body,WHO
o2,Alpha Foods,Body,AID;BK
u1,Ashvale,,
"""
RULES = "name,pattern,label,rule\n,#\\d+,Order,always\nburgers,,,never\n"


def found(model, text):
    return [(e.text, e.label, e.id) for e in model.predict(text)[0].entities]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, warm_stages):
    folder = tmp_path_factory.mktemp("day one")
    dev = marked("[KFC|Shop] has [fried chicken|Dish] and [slaw|Dish]").to_dict()
    dev["entities"][0]["id"] = "c1"
    files = {"knowledge": LISTS, "rules": RULES, "dev": json.dumps(dev)}
    paths = {name: folder / f"{name}.{'jsonl' if name == 'dev' else 'csv'}" for name in files}
    for name, content in files.items():
        paths[name].write_text(content)
    settings = {"knowledge": {"labels": {"Chain": "Shop"}}, "tracking.model": "lists"}
    trained = relook.train(folder / "w", **paths, encoder="no/such", quick=True, settings=settings)
    assert trained.labels == ["Body", "Dish", "Entity", "Shop", "Order"]
    return folder / "w"


@pytest.fixture(scope="module")
def model(workspace):
    return relook.load(workspace / "artifacts/model")


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("Is Kentucky Fried Chicken open?", [("Kentucky Fried Chicken", "Shop", "c1")]),
        ("a burger from kfc", [("burger", "Dish", "d2"), ("kfc", "Shop", "c1")]),
        ("我要宫保鸡丁。", [("宫保鸡丁", "Dish", "d4")]),
        ("Off to Ashvale", [("Ashvale", "Entity", "u1")]),
        ("Two burgers for #12", [("#12", "Order", None)]),
        ("Who asked the WHO for aid, not ice?", [("WHO", "Body", "o1")]),
        ("The Mercury", [("Mercury", "Shop", "c5")]),
        ("Ask BK", [("BK", "Body", "o2")]),
        ("Burger King (BK)", [("Burger King", "Shop", "c2"), ("BK", "Shop", "c2")]),
        ("", []),
    ],
)
def test_it_extracts_and_links_by_the_lists_and_rules(model, text, entities):
    assert found(model, text) == entities


def test_an_explanation_shows_the_entries_and_the_rule(model):
    name, order = model.predict("Mercury #7", explain=True)[0].explanations
    assert ([e.label for e in name.rivals], name.facts[0].title) == (["Dish"], "Mercury")
    assert "rules.csv, line 2" in order.rule


def test_the_run_scores_dev_with_its_links(workspace):
    dev = json.loads((workspace / "reports/metrics.json").read_text())["dev"]
    assert (dev["final"]["f1"], dev["links"]["recall"]) == (pytest.approx(0.8), 1)
    assert "slaw" in (workspace / "reports/report.html").read_text()


def test_it_pickles_and_serves(model):
    assert found(pickle.loads(pickle.dumps(model)), "KFC") == [("KFC", "Shop", "c1")]
    app = create_app(model, name="lists", token=None, hosts=None, max_body=1000, max_queue=4)
    with TestClient(app) as client:
        assert '"c1"' in client.post("/extract", json={"texts": ["KFC"]}).text
        assert client.get("/").status_code == 200


def test_commands_take_it_from_the_registry(workspace, cli, file, monkeypatch):
    monkeypatch.chdir(workspace)
    name = "models:/lists@champion"
    texts = file("".join(f"Table {n} wants KFC\n" for n in range(30)) + "Nothing listed here\n")
    assert cli("predict", name, texts).records[0]["entities"][0]["id"] == "c1"
    assert cli("evaluate", name, workspace.parent / "dev.jsonl").code == 0
    tasks = cli("review", name, texts, "--to", "doccano", "--limit", 5).records
    assert sorted(len(task["label"]) for task in tasks) == [0, 1]


def test_a_swap_brings_hundreds_of_other_types(workspace, cli, file, tmp_path):
    rows = "".join(f"Item {n},Kind {n}\n" for n in range(600))
    swap = ["knowledge", "swap", workspace / "artifacts/model"]
    lists = file(f"name,type\n{rows}", "many.csv")
    assert cli(*swap, lists, "--label", "Kind 5=Fifth", "--out", tmp_path / "new").code == 0
    swapped = relook.load(tmp_path / "new")
    labels = [label for _, label, _ in found(swapped, "KFC, Item 599, Item 5, #1" + " " * 50_000)]
    assert labels == ["Kind 599", "Fifth", "Order"]
    lists = file(f"name,type\n{rows}{rows.replace('Kind', 'Sort')}", "many.csv")
    assert "1,200 types" in cli(*swap, lists, "--out", tmp_path / "more").err


def test_rules_alone_run_with_no_dev_and_without_torch(file, tmp_path):
    file("raise RuntimeError('torch was imported')", "barred/torch/__init__.py")
    folder, barred = tmp_path / "w", {"PYTHONPATH": str(tmp_path / "barred"), "HF_HUB_OFFLINE": "1"}
    succeed("relook", "init", folder, "--rules", file(RULES, "rules.csv"), "--quick", **barred)
    assert read_settings(folder / "params.yaml").data.train is None
    assert "Training: none" in succeed("relook", "check", cwd=folder, **barred).out
    assert "relook predict" in succeed("relook", "run", cwd=folder, **barred).out
    program = "import relook; print(relook.load('artifacts/model').predict('#1')[0].entities)"
    assert "Order" in succeed(sys.executable, "-c", program, cwd=folder, **barred).out
    change(folder, "rules", files=[])
    assert "there are no lists to go by" in call("relook", "run", cwd=folder).err


def test_labelled_text_makes_the_workspace_an_ordinary_one(workspace, file, tmp_path, tiny_encoder):
    folder = shutil.copytree(workspace, tmp_path / "copy")
    train = file([marked(f"[KFC|Shop] sold {n} [pies|Dish]").to_dict() for n in range(20)])
    settings = {"train.epochs": 1, "names.control": False, "package.precision": "fp32"}
    with pytest.raises(relook.RelookError, match=r"Did you mean train\.epochs"):
        relook.train(folder, settings={"train.epoch": 1})
    with pytest.raises(relook.RelookError, match="cannot find 'no/such/one'"):
        relook.train(folder, train=train, encoder="no/such/one")
    trained = relook.train(folder, encoder=tiny_encoder, settings=settings)
    assert trained.labels == ["Dish", "Shop", "Order"]
    assert (folder / "artifacts/model/base/model.safetensors").is_file()
