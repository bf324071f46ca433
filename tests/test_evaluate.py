"""`relook evaluate`, on stored models."""

import json
import re
from dataclasses import replace
from importlib.metadata import version
from unittest.mock import Mock

import pytest
from support import ROOT, marked

import relook
from relook.document import Document

DEV = ROOT / "examples/harbour/dev.conll"
STRONG, WEAK, SPAN = (ROOT / f"tests/stored/model-5{n}" for n in ("-reranker", "", "-span"))


@pytest.fixture
def answers(monkeypatch):
    """Makes every model give these documents."""

    def give(*documents):
        monkeypatch.setattr(type(relook.load(WEAK)), "predict", lambda _, texts: list(documents))

    return give


def test_the_scores_are_those_of_predict_and_score(cli, file):
    texts = [record["text"] for record in cli("convert", DEV).records]
    predicted = file([document.to_dict() for document in relook.load(WEAK).predict(texts)])
    scores = json.loads(cli("score", DEV, predicted).out)
    assert json.loads(cli("evaluate", WEAK, DEV, "--json").out) == scores
    rows = {
        line.split()[0]: line.split()[1:] for line in cli("evaluate", WEAK, DEV).out.splitlines()
    }
    assert list(rows) == ["Entities", "COMPANY", "PERSON", "PLACE", "SHIP", "All"]
    ship = scores["entities"]["labels"]["SHIP"]
    assert rows["SHIP"] == ["32", *(f"{100 * ship[k]:.1f}" for k in ("precision", "recall", "f1"))]


def test_a_comparison_has_an_interval_and_the_texts_that_differ(cli):
    figures = json.loads(cli("evaluate", STRONG, DEV, "--against", WEAK, "--json").out)
    gain, ours, theirs = (
        figures["gain"]["entities"],
        figures["entities"],
        figures["against"]["entities"],
    )
    assert gain["f1"] == pytest.approx(ours["f1"] - theirs["f1"])
    assert 0 < gain["low"] < gain["f1"] < gain["high"]
    errors = [side["gold"] + side["predicted"] - 2 * side["correct"] for side in (theirs, ours)]
    balance = [len(text["better"]) - len(text["worse"]) for text in figures["differences"]]
    assert (sum(balance), balance) == (errors[0] - errors[1], sorted(balance))
    assert (
        "The model is worse than the other" in cli("evaluate", WEAK, DEV, "--against", STRONG).out
    )
    same = cli("evaluate", WEAK, DEV, "--against", WEAK).out
    assert "do not show which model is better.\nThe models differ on 0 texts" in same


def test_relations_get_a_table_and_an_interval(cli, file):
    record = marked("[Orrin|PER] works for [Tamros|ORG] .").to_dict()
    corpus = file([record | {"relations": [{"head": 0, "tail": 1, "label": "founded"}]}])
    result = cli("evaluate", SPAN, corpus, "--against", WEAK)
    assert "\nfounded" in result.out
    assert "Relations: +0.0 F1" in result.out
    assert f"{WEAK} does not know ORG, PER, founded" in result.err


def test_gold_ids_are_scored(cli, file, answers):
    def with_ids(*ids):
        document = marked("[Ashvale|PLACE] and [Galford|PLACE]")
        entities = [replace(e, id=id) for e, id in zip(document.entities, ids, strict=True)]
        return replace(document, entities=entities)

    answers(with_ids("Q1", None))
    corpus = file([with_ids("Q1", "Q2").to_dict()])
    links = json.loads(cli("evaluate", WEAK, corpus, "--json").out)["links"]
    assert (links["precision"], links["recall"]) == (1, 0.5)
    assert cli("evaluate", WEAK, corpus).out.split()[-3:] == ["100.0", "50.0", "66.7"]
    answers(with_ids("wd:Q1", "Q3"))  # A corpus may leave out the prefix.
    cli("evaluate", WEAK, corpus, "--report", report := corpus.with_name("report.html"))
    assert re.findall(r"(\w+): (\w+) \S+ \S+ is (\S+)", report.read_text()) == [
        ("missed", "Galford", "Q2"),
        ("wrong", "Galford", "Q3"),
    ]


def test_an_answer_without_the_knowledge_is_not_scored(cli, file, answers):
    answers(Document("Ashvale", fallback="the server is down"))
    result = cli("evaluate", WEAK, file([marked("[Ashvale|PLACE]").to_dict()]))
    assert (result.code, result.out, "the server is down" in result.err) == (1, "", True)


def test_a_corpus_needs_labels_and_is_never_overwritten(cli, file):
    assert "has no entities" in cli("evaluate", WEAK, file([Document("a").to_dict()])).err
    corpus = file(DEV.read_bytes())
    assert "would overwrite" in cli("evaluate", WEAK, corpus, "--report", corpus).err
    assert corpus.read_bytes() == DEV.read_bytes()


def test_the_report_shows_users_text_as_text_and_fits_a_phone(cli, file, page, tmp_path):
    text = "<img src=x onerror=alert(1)> \x1b[2J They rented a cottage in "
    records = cli("convert", DEV).records[:9]
    odd = Document(f"{text}Wenoris .", [relook.Entity(0, 4, "<b>青", "<img")]).to_dict()
    corpus, report = file([*records, odd]), tmp_path / "new/report.html"
    result = cli("evaluate", STRONG, corpus, "--against", WEAK, "--report", report)
    assert "onerror" in result.out
    assert "\x1b" not in result.out
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report.as_uri())
    assert f"differ on {page.locator('article').count()} texts" in result.out
    assert "<b>青" in page.inner_text("table")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_report_is_written_although_the_reader_leaves(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("builtins.print", Mock(side_effect=BrokenPipeError))  # As after `| head`.
    cli("evaluate", WEAK, DEV, "--report", tmp_path / "report.html")
    assert "Texts with errors" in (tmp_path / "report.html").read_text()


def test_the_version_is_the_installed_one(cli):
    assert cli("--version") == (0, f"relook {version('relook')}\n", "")
