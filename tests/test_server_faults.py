"""Both clients against a mock: faults, credentials and TLS. tests/services has a real server."""

import ssl
from base64 import b64encode
from types import SimpleNamespace

import pytest
import trustme
from support import loopback

from relook.errors import RelookError
from relook.knowledge.elasticsearch.search import ServerIndex
from relook.knowledge.source import SourceError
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
def mock(request):
    state = SimpleNamespace(replies=[], requests=[])

    def answer(asked):
        state.requests.append(asked)
        reply = state.replies.pop(0) if state.replies else second_search(FOUND)
        return *reply, {"X-Elastic-Product": "Elasticsearch"}

    def search(url=None):
        settings = SourceSettings(source=request.param, url=url or state.url)
        return [hit.title for hit in ServerIndex(settings).search(["Ashvale"], 3)[0]]

    state.answer, state.search = answer, search
    with loopback(answer) as state.url:
        yield state


@pytest.mark.parametrize(
    "reply",
    [
        (503, {"error": "starting"}),
        (502, b"<html>"),
        item_error(429, "the queue is full"),
        second_search({**FOUND, "timed_out": True}),
        second_search({**FOUND, "_shards": {"failed": 1}}),
    ],
)
def test_a_passing_fault_is_tried_again_until_it_lasts(mock, reply):
    mock.replies = [reply] * 3
    assert mock.search() == ["Ashvale"]
    mock.replies = [reply] * 4
    with pytest.raises(SourceError, match=mock.url):
        mock.search()
    assert len(mock.requests) == 8


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (item_error(404, "no such index"), "no such index"),
        ((401, {"error": "who?"}), "RELOOK_SEARCH_API_KEY"),
        ((200, {"hello": "world"}), "that kind of server"),
    ],
)
def test_a_lasting_fault_is_named_at_once(mock, reply, cause):
    mock.replies = [reply]
    with pytest.raises(SourceError, match=cause):
        mock.search()
    assert len(mock.requests) == 1


def test_a_server_that_is_down_is_named(mock):
    with loopback(None) as closed:
        pass
    with pytest.raises(SourceError, match=f"{closed} does not answer"):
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
        with pytest.raises(SourceError, match="RELOOK_SEARCH_CA_FILE"):
            mock.search(url)
        monkeypatch.setenv("RELOOK_SEARCH_CA_FILE", str(tmp_path / "ca.pem"))
        assert mock.search(url) == ["Ashvale"]
