"""Web search against a loopback mock of SearXNG, and models over a source that can fail."""

import threading
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from support import loopback, marked

import relook
from relook.analysis.cases import predict_cases
from relook.document import Hit
from relook.inference.loading import load_looks
from relook.knowledge import outages, web
from relook.knowledge.source import SourceError
from relook.settings import SourceSettings

pytestmark = pytest.mark.usefixtures("no_pauses")
NOTHING = (200, {"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}, {})
TEXT = "Ashvale 青岚市 sailed"


@pytest.fixture
def engine(monkeypatch):
    """Answers with `replies` while there are any, and then with results about the query."""
    monkeypatch.setenv("RELOOK_WEB_RATE", "1000")
    state = SimpleNamespace(asked=[], replies=[])

    def answer(request):
        address = urlsplit(request.path)
        fields = parse_qs(address.query)
        assert (address.path, fields["format"]) == ("/search", ["json"])
        state.asked += fields["q"]
        if state.replies:
            reply = state.replies.pop(0)
            return reply() if callable(reply) else reply
        results = [{"title": f"{fields['q'][0]} {n}", "content": "a ship"} for n in range(3)]
        return 200, {"results": [{"title": None}, *results], "unresponsive_engines": []}, {}

    with loopback(answer) as state.url:
        yield state


def source(engine):
    return web.WebSearch(SourceSettings(source="web", url=engine.url))


def test_rival_spans_are_never_sent_out(engine):
    assert source(engine).search(["Ashvale", "Ash"], 3, by_name=True) == [[], []]
    assert engine.asked == []


def test_a_query_is_sent_once_and_reruns_repeat(engine):
    first = source(engine).search(["青岚 & co=1#"], 2)
    assert first == [[Hit("青岚 & co=1# 0", "a ship", 1.0), Hit("青岚 & co=1# 1", "a ship", 0.5)]]
    assert source(engine).search(["青岚 & co=1#"], 3)[0][:2] == first[0]
    assert engine.asked == ["青岚 & co=1#"]


@pytest.mark.parametrize(
    ("query", "sent"),
    [
        ("!!g Ashvale", ["g Ashvale"]),
        (':fr <3 !wp "!x" -y', ["fr 3 wp x y"]),
        ("site:a.b !:!images", ["site a.b images"]),
        ("Wham! Jay-Z", ["Wham! Jay-Z"]),
        ("!! :", []),
        ("\ud800", []),
    ],
)
def test_text_is_never_search_syntax(engine, query, sent):
    source(engine).search([query], 1)
    assert engine.asked == sent


def test_requests_keep_to_the_rate(engine, monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(web, "time", clock)
    monkeypatch.setenv("RELOOK_WEB_RATE", "0.5")
    source(engine).search(["a", "b", "a", "c"], 1)
    assert clock.now == 104


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [
        ((403, b"Forbidden", {}), 1, r"JSON is not enabled.*search\.formats"),
        ((429, b"", {}), 4, "RELOOK_WEB_RATE"),
        ((200, b"<html>", {}), 1, "did not answer with search results"),
        ((302, b"", {"Location": "/elsewhere"}), 1, "status 302"),
        (NOTHING, 2, "CAPTCHA"),
        ((200, b" " * 11_000_000, {}), 1, "over 10 MB"),
    ],
    ids=["403", "429", "html", "redirect", "engines", "size"],
)
def test_a_failure_is_named_and_never_cached(engine, reply, tries, cause):
    engine.replies = [reply] * tries
    with pytest.raises(SourceError, match=cause):
        source(engine).search(["a"], 1)
    assert source(engine).search(["a"], 1)[0]
    assert len(engine.asked) == tries + 1


def test_one_failed_engine_does_not_make_an_unknown_name_an_outage(engine):
    engine.replies = [NOTHING]
    assert source(engine).search(["unknown", "unknown"], 1) == [[], []]
    assert engine.asked == ["unknown", "encyclopedia"]


def test_a_broken_cache_costs_only_requests(engine, file, tmp_path, monkeypatch, capsys):
    hits = source(engine).search(["a"], 1)
    next(tmp_path.rglob("*.json")).write_text("")
    assert source(engine).search(["a"], 1) == hits
    monkeypatch.setenv("RELOOK_WEB_CACHE", str(file("not a folder")))
    assert source(engine).search(["a", "a"], 1) == hits * 2
    assert capsys.readouterr().err.count("RELOOK_WEB_CACHE") == 1


def test_a_silent_engine_times_out(engine, monkeypatch):
    monkeypatch.setenv("RELOOK_SEARCH_TIMEOUT", "0.05")
    never = threading.Event()
    engine.replies = [never.wait] * 4
    with pytest.raises(SourceError, match="ReadTimeout"):
        source(engine).search(["a"], 1)
    never.set()


@pytest.fixture
def model(cli, engine, folders, tmp_path):
    """Trained over an embedded index, and now over web search."""
    index = ["--source", "web", "--url", engine.url, "--out", tmp_path / "web"]
    assert cli("knowledge", "index", *index).code == 0
    swap = [folders / "marginal", tmp_path / "web", "--out", tmp_path / "model"]
    assert cli("knowledge", "swap", *swap).code == 0
    engine.asked.clear()
    return tmp_path / "model"


def test_swapped_knowledge_is_read_by_the_same_weights(model, folders, engine):
    before, after = (relook.load(folder).predict(TEXT) for folder in (folders / "marginal", model))
    assert engine.asked
    assert before != after
    weights = "fusion/model.safetensors"
    assert (model / weights).read_bytes() == (folders / "marginal" / weights).read_bytes()


def test_a_swap_never_overwrites(cli, model, folders):
    assert "exists" in cli("knowledge", "swap", model, folders / "index", "--out", model).err


def test_prediction_falls_back_and_says_so_in_each_affected_record(cli, file, model, engine):
    engine.replies = [(503, b"", {})] * 99
    result = cli("predict", model, file([{"text": TEXT}, {"text": "", "fallback": "old"}]))
    affected, unaffected = result.records
    assert (result.code, result.err.count("warning")) == (0, 1)
    assert affected["fallback"].startswith("first look only: SearXNG")
    assert "fallback" not in unaffected
    first_look = replace(load_looks(model), second=None)
    assert affected["entities"] == next(first_look.trace([TEXT])).final.to_dict()["entities"]


def test_a_source_that_failed_rests_and_is_then_used_again(model, engine, monkeypatch):
    engine.replies = [(503, b"", {})] * 4
    extractor = relook.load(model)
    assert all(extractor.predict(TEXT)[0].fallback for _ in range(3))
    assert len(engine.asked) == 4
    later = outages.time.monotonic() + outages.REST_SECONDS
    monkeypatch.setattr(outages, "time", SimpleNamespace(monotonic=lambda: later))
    assert extractor.predict(TEXT)[0].fallback is None


def test_evaluation_never_falls_back(model, engine):
    engine.replies = [(503, b"", {})] * 99
    with pytest.raises(SourceError, match="status 503"):
        predict_cases(load_looks(model), [marked(TEXT)])
