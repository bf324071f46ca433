"""Web search against a loopback mock of SearXNG, and models over a source that can fail."""

import hashlib
import shutil
import ssl
import threading
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
from support import loopback, marked

import relook
from relook.analysis.cases import predict_cases
from relook.document import Hit
from relook.io import read_json, write_json
from relook.knowledge import outages, web
from relook.knowledge.source import OutageError, SourceError
from relook.settings import SourceSettings

pytestmark = pytest.mark.usefixtures("no_pauses")
NOTHING = (200, {"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}, {})
TEXT = "Ashvale 青岚市 sailed"


@pytest.fixture
def engine(monkeypatch):
    """Answers with `replies` while there are any, and then with results about the query."""
    monkeypatch.setenv("RELOOK_WEB_RATE", "1000")
    state = SimpleNamespace(asked=[], languages=[], replies=[])

    def answer(request):
        address = urlsplit(request.path)
        fields = parse_qs(address.query)
        assert (address.path, fields["format"]) == ("/search", ["json"])
        state.asked += fields["q"]
        state.languages += fields.get("language", [None])
        if state.replies:
            reply = state.replies.pop(0)
            return reply() if callable(reply) else reply
        results = [{"title": f"{fields['q'][0]} {n}", "content": "a ship"} for n in range(3)]
        return 200, {"results": [{"title": None}, *results], "unresponsive_engines": []}, {}

    with loopback(answer) as state.url:
        yield state


def source(engine):
    return web.WebSearch(SourceSettings(source="web", url=engine.url))


def test_candidate_spans_are_never_sent_out(engine):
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
    ("reply", "tries", "kind", "cause"),
    [
        ((403, b"Forbidden", {}), 1, SourceError, r"JSON is not enabled.*search\.formats"),
        ((404, b"", {}), 1, SourceError, "status 404"),
        ((429, b"", {}), 4, OutageError, "limiter"),
        ((502, b"<html>", {}), 4, OutageError, "status 502"),
        ((200, b"<html>", {}), 1, SourceError, "did not answer with search results"),
        ((302, b"", {"Location": "/elsewhere"}), 1, SourceError, "status 302"),
        (NOTHING, 2, OutageError, "CAPTCHA"),
        ((200, b" " * 11_000_000, {}), 1, SourceError, "over 10 MB"),
    ],
    ids=["403", "404", "429", "502", "html", "redirect", "engines", "size"],
)
def test_a_failure_is_classed_and_never_cached(engine, reply, tries, kind, cause):
    engine.replies = [reply] * tries
    with pytest.raises(kind, match=cause) as failure:
        source(engine).search(["a"], 1)
    assert failure.type is kind
    assert source(engine).search(["a"], 1)[0]
    assert len(engine.asked) == tries + 1


def test_a_certificate_that_fails_is_no_outage():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with loopback(None, tls) as url, pytest.raises(SourceError, match="CA_BUNDLE") as failure:
        source(SimpleNamespace(url=url)).search(["a"], 1)
    assert failure.type is SourceError


def test_nothing_found_while_an_engine_fails_is_no_outage_and_is_not_kept(engine):
    engine.replies, searcher = [NOTHING], source(engine)
    assert searcher.search(["unknown", "unknown"], 1) == [[], []]
    assert engine.asked == ["unknown", "encyclopedia"]
    assert searcher.search(["unknown"], 1)[0]


def test_nothing_found_by_every_engine_is_kept(engine):
    engine.replies = [(200, {"results": []}, {})]
    assert [source(engine).search(["unknown"], 1) for _ in range(2)] == [[[]], [[]]]
    assert engine.asked == ["unknown"]


def test_a_cache_of_format_1_is_believed_where_it_found_something(engine, tmp_path):
    for query, pages in {"known": [["Kept", "a port"]], "lost": []}.items():
        key = hashlib.sha256(f"{engine.url}\n{query}".encode()).hexdigest()
        write_json(tmp_path / f"web-cache/format-1/{key[:2]}/{key}.json", pages)
    found = source(engine).search(["known", "lost"], 1)
    assert found == [[Hit("Kept", "a port", 1.0)], [Hit("lost 0", "a ship", 1.0)]]
    assert engine.asked == ["lost"]


def test_infoboxes_lead_the_hits_and_no_hit_is_long(engine):
    facts = [{"label": "Country", "value": "Norway"}, {"label": "Flag", "image": {"src": "x"}}]
    box = {"infobox": "Ashvale", "content": "a port", "attributes": facts}
    page = {"title": "Visit", "content": "x" * 9000}
    engine.replies = [(200, {"results": [page], "infoboxes": [box]}, {})]
    assert source(engine).search(["Ashvale"], 3) == [
        [Hit("Ashvale", "a port; Country Norway", 1.0), Hit("Visit", "x" * 1999 + "…", 0.5)]
    ]


def test_the_script_of_a_span_gives_its_language(engine):
    source(engine).search(["青岚市", "Ashvale", "東京タワー", "QQ音乐"], 1)
    assert engine.languages == ["zh", None, "ja", "zh"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
def test_no_proxy_sees_what_is_meant_for_this_machine(engine, monkeypatch, host, variable):
    seen = []
    with loopback(lambda request: (seen.append(request.path), NOTHING)[1]) as proxy:
        for name in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(variable, proxy)
        found = source(SimpleNamespace(url=engine.url.replace("127.0.0.1", host))).search(["a"], 1)
    assert (seen, found) == ([], [[Hit("a 0", "a ship", 1.0)]])


def test_the_environment_names_another_engine(engine, monkeypatch):
    monkeypatch.setenv("RELOOK_WEB_URL", engine.url)
    with loopback(None) as closed:
        pass
    assert source(SimpleNamespace(url=closed)).search(["a"], 1)[0]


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
    assert (result.code, result.err.count("warning")) == (3, 1)
    assert affected["fallback"].startswith("first look only: SearXNG")
    assert "fallback" not in unaffected
    first_look = shutil.copytree(model, model.with_name("first-look"))
    write_json(first_look / "model.json", read_json(model / "model.json") | {"blend": 0})
    assert affected["entities"] == relook.load(first_look).predict(TEXT)[0].to_dict()["entities"]


def test_after_an_outage_the_circuit_stays_open_for_a_while(model, engine, monkeypatch):
    engine.replies = [(503, b"", {})] * 4
    extractor = relook.load(model)
    assert all(extractor.predict(TEXT)[0].fallback for _ in range(3))
    assert len(engine.asked) == 4
    later = outages.time.monotonic() + outages.REST_SECONDS
    monkeypatch.setattr(outages, "time", SimpleNamespace(monotonic=lambda: later))
    assert extractor.predict(TEXT)[0].fallback is None


def test_a_refusal_stops_prediction(model, engine):
    engine.replies = [(403, b"", {})]
    with pytest.raises(SourceError, match="status 403"):
        relook.load(model).predict(TEXT)


def test_evaluation_never_falls_back(model, engine):
    engine.replies = [(503, b"", {})] * 99
    with pytest.raises(relook.RelookError, match="status 503"):
        predict_cases(relook.load(model), [marked(TEXT)])
