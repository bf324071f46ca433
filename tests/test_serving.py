"""The server's answers and refusals, and the command that starts it."""

import http.client
import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from servers import Held, extract, serving, wait_until_open
from support import CASES, environment, read_lines_of_json

import relook
from relook.io import document_from
from relook.metrics import entity_items


@pytest.fixture
def model(folders):
    return Held(relook.load(folders / "marginal"))


def test_answers_are_the_librarys(model, folders):
    texts = [record["text"][:500] for record in read_lines_of_json(CASES / "texts.jsonl")]
    texts += ["", "a \ud800"]
    expected = relook.load(folders / "marginal").predict(texts, explain=True)
    with serving(model) as url:
        answer = requests.post(f"{url}/extract", json.dumps({"texts": texts, "explain": True}))
        assert extract(url).json() == {"documents": []}
        assert requests.get(f"{url}/health").json()["status"] == "ok"
        assert requests.head(f"{url}/health").ok
        described = requests.get(f"{url}/openapi.json").json()["paths"]["/extract"]["post"]
    assert answer.json() == {"documents": [document.to_dict() for document in expected]}
    assert described["requestBody"]["content"]["application/json"]["schema"]["required"] == [
        "texts"
    ]


def test_a_foreign_host_is_refused_unless_it_is_allowed_or_has_the_token(model):
    def statuses(url, host, **headers):
        headers["Host"] = host
        pages = ("", "health", "docs", "openapi.json")
        answers = [requests.get(f"{url}/{page}", headers=headers) for page in pages]
        return {answer.status_code for answer in [*answers, extract(url, "a", headers=headers)]}

    with serving(model, hosts=["NER.example"]) as url:
        for host in ("localhost:1", "127.0.0.1", "[::1]:8000", "LOCALHOST.", "ner.example:443"):
            assert statuses(url, host) == {200}, host
        for host in ("other.example", "127.0.0.1.example", "localhost.example:80", "[", ""):
            assert statuses(url, host, Authorization="Bearer any") == {403}, host
        refusal = extract(url, "a", headers={"Host": "other.example:80"})
        assert "--allow-host other.example." in refusal.json()["detail"]
    with serving(model, token="s3cret") as url:
        assert statuses(url, "other.example", Authorization="Bearer wrong") == {403}
        assert statuses(url, "other.example", Authorization="Bearer s3cret") == {200}


def test_bad_requests_are_refused_with_their_cause(model):
    refusals = [
        (b"{", 422, "not valid JSON"),
        (b"[" * 100_000, 422, "nested too deeply"),
        (b"\xff", 422, "not UTF-8"),
        (b"[]", 422, "should be an object"),
        (b'{"text": "a"}', 422, "texts is missing"),
        (b'{"texts": "a"}', 422, "valid list"),
        (b'{"texts": ["a", 1]}', 422, "texts.1 is 1"),
        (b'{"texts": [], "\\ud800": 1}', 422, "the body"),
        (json.dumps({"texts": [""] * 1001}), 413, "1,000 texts"),
        (json.dumps({"texts": ["", "a" * 3001]}), 413, "texts.1: the text is over"),
        (iter([b" " * 100_001] * 2), 413, "200,000 bytes"),
    ]
    with serving(model) as url:
        for body, status, cause in refusals:
            answer = requests.post(f"{url}/extract", body)
            assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), cause
        announced = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
        announced.request("POST", "/extract", headers={"Content-Length": 10**12})
        assert announced.getresponse().status == 413
        announced.close()
        wait_until_open(url, 0)
    assert model.batches == []


def test_a_stalled_upload_gives_up_its_place(model, monkeypatch):
    monkeypatch.setattr("relook.serving.gate._UPLOAD_SECONDS", 0.05)
    with serving(model, max_queue=1) as url:
        stalled = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
        stalled.request("POST", "/extract", headers={"Content-Length": 10})
        assert stalled.getresponse().status == 408
        stalled.close()
        monkeypatch.undo()
        assert extract(url, "a").ok


def test_a_token_guards_all_but_health_and_the_empty_pages(model):
    with serving(model, token="s3cret") as url:
        for offered, status in (("", 401), ("Bearer wrong\xe9", 401), ("bearer s3cret", 200)):
            headers = {"Authorization": offered}
            assert extract(url, "a", headers=headers).status_code == status
            assert requests.get(f"{url}/metrics", headers=headers).status_code == status
            assert (
                requests.post(f"{url}/view", '{"texts": []}', headers=headers).status_code == status
            )
        assert all(requests.get(f"{url}/{path}").ok for path in ("health", "", "docs"))


def test_the_command_finishes_its_requests_when_it_is_stopped(folders):
    text = "Ashvale asked. " * 1500
    command = ["relook", "serve", folders / "marginal", "--port", "0", "--allow-host", "a.example"]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.fullmatch(r"Serving on (http://127.0.0.1:\d+)\n", server.stderr.readline())[1]
            hosts = [{"Host": f"{name}.example"} for name in "ab"]
            assert [requests.get(url, headers=host).status_code for host in hosts] == [200, 403]
            with ThreadPoolExecutor(1) as pool:
                answer = pool.submit(extract, url, text)
                wait_until_open(url, 1)
                server.terminate()
                (document,) = answer.result().json()["documents"]
            assert (server.wait(30), server.stderr.read()) == (-signal.SIGTERM, "")
        finally:
            server.kill()
    (expected,) = relook.load(folders / "marginal").predict(text)
    assert entity_items(document_from(document)) == entity_items(expected)


@pytest.mark.parametrize(("token", "warned"), [(None, True), ("s3cret", False)])
def test_an_open_address_without_a_token_is_warned_of(cli, monkeypatch, tmp_path, token, warned):
    class Unbound(socket.socket):
        def getsockname(self):
            return ("0.0.0.0", 8000)

    monkeypatch.setattr("relook.cli.serving._listening", lambda host, port: Unbound())
    if token:
        monkeypatch.setenv("RELOOK_TOKEN", token)
    assert ("Set RELOOK_TOKEN" in cli("serve", tmp_path, "--host", "0.0.0.0").err) == warned


def test_a_taken_port_or_an_empty_token_is_refused(cli, monkeypatch, folders):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = ("serve", folders / "marginal", "--port", taken.getsockname()[1])
        assert "Choose another --host or --port" in cli(*arguments).err
        monkeypatch.setenv("RELOOK_TOKEN", "")
        assert "RELOOK_TOKEN is empty" in cli(*arguments).err
