"""The real server on loopback. In most tests its model waits until it is told to go on."""

import http.client
import json
import re
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
import uvicorn
from support import CASES, environment, read_lines_of_json

import relook
from relook.inference.loading import load_looks
from relook.io import document_from
from relook.metrics import entity_items
from relook.serving.app import create_app


class HeldLooks:
    max_characters = 3000

    def __init__(self, looks):
        self.looks, self.batches, self.go = looks, [], threading.Event()
        self.go.set()

    def trace(self, texts):
        self.batches.append(batch := list(texts))
        assert self.go.wait(30)
        if "fail" in batch:
            raise MemoryError
        return self.looks.trace(batch)


@pytest.fixture
def looks(folders):
    return HeldLooks(load_looks(folders / "marginal"))


@contextmanager
def serving(looks, token=None, max_queue=8):
    app = create_app(looks, token=token, max_body=200_000, max_queue=max_queue)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            looks.go.set()
            server.should_exit = True
            thread.join()


def extract(url, *texts, **options):
    return requests.post(f"{url}/extract", json={"texts": texts}, **options)


def wait_until_open(url, count):
    deadline = time.time() + 30
    while f"relook_open_requests {count}.0" not in requests.get(f"{url}/metrics").text:
        assert time.time() < deadline
        time.sleep(0.01)


def test_answers_are_the_librarys(looks, folders):
    texts = [record["text"][:500] for record in read_lines_of_json(CASES / "texts.jsonl")]
    texts += ["", "a \ud800"]
    expected = relook.load(folders / "marginal").predict(texts, explain=True)
    with serving(looks) as url:
        answer = requests.post(f"{url}/extract", json.dumps({"texts": texts, "explain": True}))
        assert extract(url).json() == {"documents": []}
        assert requests.get(f"{url}/health").json() == {"status": "ok"}
        assert requests.head(f"{url}/health").ok
        described = requests.get(f"{url}/openapi.json").json()["paths"]["/extract"]["post"]
    assert answer.json() == {"documents": [document.to_dict() for document in expected]}
    assert described["requestBody"]["content"]["application/json"]["schema"]["required"] == [
        "texts"
    ]


def test_the_api_page_describes_each_route_and_needs_no_other_host(looks):
    with serving(looks) as url:
        page = requests.get(f"{url}/docs")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "//" not in page.text
    assert re.findall("<h2><code>(.*?)<", page.text) == [
        "POST /extract",
        "GET /health",
        "GET /metrics",
    ]
    assert '<code>texts</code><td class="words">list of string' in page.text
    linked = set(re.findall('href="#(.*?)"', page.text))
    assert {"Document", "Entity"} < linked == set(re.findall('id="(.*?)"', page.text))


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(looks):
    looks.go.clear()
    with serving(looks, max_queue=4) as url, ThreadPoolExecutor(4) as pool:
        answers = []
        for number in range(4):
            answers.append(pool.submit(extract, url, *[f"a {number}"] * (number + 1)))
            wait_until_open(url, number + 1)
        refusal = extract(url, "one more")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "1")
        looks.go.set()
        texts = [[d["text"] for d in answer.result().json()["documents"]] for answer in answers]
        assert texts == [[f"a {number}"] * (number + 1) for number in range(4)]
        assert list(map(len, looks.batches)) == [1, 9]
        metrics = requests.get(f"{url}/metrics").text
    assert 'relook_requests_total{status="429"} 1.0' in metrics
    assert "relook_texts_total 10.0" in metrics


def test_a_failing_or_abandoned_request_costs_its_neighbours_nothing(looks):
    looks.go.clear()
    with serving(looks) as url, ThreadPoolExecutor(3) as pool:
        answers = []
        for number, text in enumerate(["a", "fail", "b"], 1):
            answers.append(pool.submit(extract, url, text))
            wait_until_open(url, number)
        with pytest.raises(requests.Timeout):
            extract(url, "abandoned", timeout=0.2)
        wait_until_open(url, 4)
        looks.go.set()
        assert [answer.result().status_code for answer in answers] == [200, 500, 200]
        assert "MemoryError" in answers[1].result().json()["detail"]
        wait_until_open(url, 0)
        assert 'relook_requests_total{status="499"} 1.0' in requests.get(f"{url}/metrics").text
    assert not any("abandoned" in batch for batch in looks.batches)


def test_bad_requests_are_refused_with_their_cause(looks):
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
    with serving(looks) as url:
        for body, status, cause in refusals:
            answer = requests.post(f"{url}/extract", body)
            assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), cause
        announced = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
        announced.request("POST", "/extract", headers={"Content-Length": 10**12})
        assert announced.getresponse().status == 413
        announced.close()
        wait_until_open(url, 0)
    assert looks.batches == []


def test_a_stalled_upload_gives_up_its_place(looks, monkeypatch):
    monkeypatch.setattr("relook.serving.gate._UPLOAD_SECONDS", 0.05)
    with serving(looks, max_queue=1) as url:
        stalled = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
        stalled.request("POST", "/extract", headers={"Content-Length": 10})
        assert stalled.getresponse().status == 408
        stalled.close()
        monkeypatch.undo()
        assert extract(url, "a").ok


def test_a_token_guards_all_but_health_and_the_empty_pages(looks):
    with serving(looks, token="s3cret") as url:
        for offered, status in (("", 401), ("Bearer wrong\xe9", 401), ("bearer s3cret", 200)):
            headers = {"Authorization": offered}
            assert extract(url, "a", headers=headers).status_code == status
            assert requests.get(f"{url}/metrics", headers=headers).status_code == status
            assert (
                requests.post(f"{url}/view", '{"texts": []}', headers=headers).status_code == status
            )
        assert all(requests.get(f"{url}/{path}").ok for path in ("health", "", "docs"))


def test_the_page_shows_entities_and_evidence_and_markup_stays_text(looks, page):
    text = '<img src=x onerror="broken()"> 青岚市'
    with serving(looks, token="s3cret") as url:
        page.goto(url)
        page.fill("#text", text)
        page.fill("#token", "wrong")
        page.click("button")
        page.get_by_text("No result: the token is missing or wrong").wait_for()
        page.fill("#token", "s3cret")
        page.click("button")
        page.get_by_text("type place").first.wait_for()
    assert page.locator("img").count() == 0
    assert re.fullmatch(r"(LOC|PER) \d\.\d\d", page.locator(".relook-label").first.text_content())
    page.locator(".relook-label").evaluate_all("labels => labels.forEach(one => one.remove())")
    assert page.text_content(".relook-text") == text


def test_the_command_finishes_its_requests_when_it_is_stopped(folders):
    text = "Ashvale asked. " * 1500
    command = ["relook", "serve", folders / "marginal", "--port", "0"]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.fullmatch(r"Serving on (http://127.0.0.1:\d+)\n", server.stderr.readline())[1]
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
