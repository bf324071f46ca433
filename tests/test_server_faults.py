"""Both clients against a mock: faults, credentials and TLS. tests/services has a real server."""

import ssl
from base64 import b64encode
from types import SimpleNamespace

import pytest
import trustme
from support import loopback

from relook.errors import RelookError
from relook.io import write_json
from relook.knowledge.elasticsearch.search import ServerIndex
from relook.knowledge.folder import open_source
from relook.knowledge.source import OutageError, SourceError
from relook.settings import SourceSettings

pytestmark = pytest.mark.usefixtures("no_pauses")
HIT = {"_source": {"title": ["Ashvale"], "text": "type port"}, "sort": [2.0, 0]}
FOUND = {"timed_out": False, "_shards": {"failed": 0}, "hits": {"hits": [HIT]}}
SECRET = "s3cret:pässword"


def second_search(answer):
    return 200, {"responses": [FOUND, answer]}


def item_error(status, reason):
    return second_search({"status": status, "error": {"type": "x", "reason": reason}})


@pytest.fixture(params=["elasticsearch", "opensearch"])
def mock(request, tmp_path, monkeypatch):
    state = SimpleNamespace(replies=[], requests=[])

    def answer(asked):
        state.requests.append(asked)
        reply = state.replies.pop(0) if state.replies else second_search(FOUND)
        return *reply[:2], {"X-Elastic-Product": "Elasticsearch", **dict(*reply[2:])}

    def search(url=None):
        settings = SourceSettings(source=request.param, url=url or state.url)
        return [hit.title for hit in ServerIndex(settings).search(["Ashvale"], 3)[0]]

    def through_a_folder(url):
        remote = {"source": request.param, "url": url, "index": "relook"}
        write_json(tmp_path / "index/index.json", {"format_version": 1, "remote": remote})
        return open_source(tmp_path / "index").search(["Ashvale"], 3)[0]

    monkeypatch.chdir(tmp_path)
    state.answer, state.search, state.through_a_folder = answer, search, through_a_folder
    with loopback(answer) as state.url:
        yield state


@pytest.mark.parametrize(
    "reply",
    [
        (503, {"error": "starting"}),
        (502, b"<html>"),
        (408, b""),
        item_error(429, "the queue is full"),
        second_search({**FOUND, "timed_out": True}),
        second_search({**FOUND, "_shards": {"failed": 1}}),
    ],
)
def test_a_passing_fault_is_tried_again_until_it_lasts(mock, reply):
    mock.replies = [reply] * 3
    assert mock.search() == ["Ashvale"]
    mock.replies = [reply] * 4
    with pytest.raises(OutageError, match=mock.url):
        mock.search()
    assert len(mock.requests) == 8


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (item_error(404, "no such index"), "no such index"),
        ((401, {"error": "who?"}), "RELOOK_SEARCH_API_KEY"),
        (item_error(403, "no read privilege"), "RELOOK_SEARCH_API_KEY"),
        (item_error(400, "the index is closed"), "the index is closed"),
        ((404, {"error": "no such index"}), "no such index"),
        ((401, b"<html>"), "RELOOK_SEARCH_API_KEY"),
        ((403, b"denied", {"Content-Type": "application/xml"}), "RELOOK_SEARCH_API_KEY"),
        ((302, b"", {"Location": "/login"}), "that kind of server"),
        ((200, b"<html>"), "that kind of server"),
        ((200, {"hello": "world"}), "that kind of server"),
        ((200, {"responses": []}), "that kind of server"),
    ],
)
def test_a_lasting_fault_is_named_at_once(mock, reply, cause):
    mock.replies = [reply]
    with pytest.raises(SourceError, match=cause) as refusal:
        mock.search()
    assert (len(mock.requests), isinstance(refusal.value, OutageError)) == (1, False)


def test_a_server_that_is_down_is_named(mock):
    with loopback(None) as closed:
        pass
    with pytest.raises(OutageError, match=f"{closed} does not answer"):
        mock.search(closed)


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({}, None),
        ({"API_KEY": "a2V5\n"}, "ApiKey a2V5"),
        ({"USER": "u", "PASSWORD": SECRET}, f"Basic {b64encode(f'u:{SECRET}'.encode()).decode()}"),
    ],
)
def test_credentials_come_from_the_environment(mock, monkeypatch, variables, header):
    for name, value in variables.items():
        monkeypatch.setenv(f"RELOOK_SEARCH_{name}", value)
    mock.search()
    assert mock.requests[0].headers["Authorization"] == header


@pytest.mark.parametrize("named_by", ["the folder", "another's params", "params", "environment"])
def test_credentials_go_only_where_the_user_says(mock, monkeypatch, file, named_by):
    monkeypatch.setenv("RELOOK_SEARCH_API_KEY", "a2V5")
    params = "knowledge: {source: opensearch, url: '%s/'}"
    file(params % (mock.url if named_by == "params" else f"{mock.url}/other"), "params.yaml")
    if named_by == "another's params":
        file(params % mock.url, "index/params.yaml")
    if named_by == "environment":
        monkeypatch.setenv("RELOOK_SEARCH_URL", mock.url)
    assert mock.through_a_folder(mock.url)
    expected = "ApiKey a2V5" if named_by in ("params", "environment") else None
    assert mock.requests[0].headers["Authorization"] == expected


def test_a_refusal_says_why_no_credentials_were_sent(mock):
    mock.replies = [(401, {"error": "who?"})]
    with pytest.raises(SourceError, match=f"RELOOK_SEARCH_URL={mock.url}"):
        mock.through_a_folder(mock.url)


def test_the_environment_names_another_server(mock, monkeypatch, cli, file):
    with loopback(None) as closed:
        pass
    monkeypatch.setenv("RELOOK_SEARCH_URL", mock.url)
    assert mock.through_a_folder(closed)
    build = ["knowledge", "index", file("a,b,c\n"), "--out", "new", "--source", "opensearch"]
    assert "redirects --url" in cli(*build, "--url", closed).err
    monkeypatch.setenv("RELOOK_SEARCH_URL", mock.url.replace("//", "//u:s3cret@"))
    result = cli("knowledge", "search", "index", "a")
    assert ("RELOOK_SEARCH_URL" in result.err, "s3cret" in result.err) == (True, False)


def test_a_hit_has_only_the_start_of_many_facts(mock):
    long = {**HIT, "_source": {"title": ["Ashvale"], "text": "x" * 100_000}}
    mock.replies = [(200, {"responses": [{**FOUND, "hits": {"hits": [long]}}] * 2})]
    assert mock.through_a_folder(mock.url)[0].text == "x" * 1999 + "…"


@pytest.mark.parametrize("name", ["API_KEY", "PASSWORD"])
def test_unusable_credentials_are_refused_unseen(mock, monkeypatch, name):
    monkeypatch.setenv(f"RELOOK_SEARCH_{name}", SECRET)
    with pytest.raises(RelookError, match=name) as refusal:
        mock.search()
    assert "s3cret" not in str(refusal.value)


def test_a_private_certificate_needs_the_ca_file(mock, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with loopback(mock.answer, tls) as url:
        with pytest.raises(SourceError, match="RELOOK_SEARCH_CA_FILE") as refusal:
            mock.search(url)
        assert not isinstance(refusal.value, OutageError)
        monkeypatch.setenv("RELOOK_SEARCH_CA_FILE", str(tmp_path / "ca.pem"))
        assert mock.search(url) == ["Ashvale"]
