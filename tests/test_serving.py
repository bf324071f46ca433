"""The real server on loopback. In most tests its model waits until it is told to go on."""

import http.client
import itertools
import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests
import uvicorn
from support import CASES, ROOT, environment, loopback, read_lines_of_json

import relook
from relook.io import document_from
from relook.metrics import entity_items
from relook.progress import between_passes
from relook.serving.app import create_app

STORED = ROOT / "tests" / "stored"


class Held:
    """A real model that notes its batches and passes, and can be held before a batch."""

    max_characters = 3000
    batch_characters = 8000

    def __init__(self, model):
        self.card = {}
        self.model, self.batches, self.go = model, [], threading.Event()
        self.at_each_pass = lambda texts: None
        self.go.set()

    def __getattr__(self, name):
        return getattr(self.model, name)

    def predict(self, texts, **options):
        self.batches.append(texts)
        assert self.go.wait(30)
        if "fail" in texts:
            raise MemoryError
        hook = between_passes.get()
        between_passes.set(lambda: (hook(), self.at_each_pass(texts)))
        return self.model.predict(texts, **options)


@pytest.fixture
def model(folders):
    return Held(relook.load(folders / "marginal"))


@contextmanager
def serving(model, token=None, max_queue=8, hosts=()):
    app = create_app(
        model, name="models/a", token=token, hosts=hosts, max_body=200_000, max_queue=max_queue
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            model.go.set()
            server.should_exit = True
            thread.join()


def extract(url, *texts, **options):
    return requests.post(f"{url}/extract", json={"texts": texts}, **options)


def wait_until(condition):
    deadline = time.time() + 60
    while not condition():
        assert time.time() < deadline
        time.sleep(0.01)


def wait_until_open(url, count):
    wait_until(lambda: f"relook_open_requests {count}.0" in requests.get(f"{url}/metrics").text)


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


def test_the_api_page_describes_each_route_and_needs_no_other_host(model):
    with serving(model) as url:
        page = requests.get(f"{url}/docs")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "//" not in page.text.replace(f"curl {url}/extract", "")
    assert re.findall("<h2><code>(.*?)<", page.text) == [
        "POST /extract",
        "GET /health",
        "GET /metrics",
    ]
    assert '<code>texts</code><td class="words">list of string' in page.text
    linked = set(re.findall('href="#(.*?)"', page.text))
    assert {"Document", "Entity"} < linked == set(re.findall('id="(.*?)"', page.text))


def test_the_api_page_has_an_example_that_works_and_a_line_for_each_field(model, page):
    with serving(model) as url:
        page.goto(f"{url}/docs")
        command, shown = page.locator("pre").all_text_contents()
        _, address, _, body = shlex.split(command)
        (answered,) = requests.post(address, body).json()["documents"]
    (example,) = json.loads(shown)["documents"]
    assert (example.keys(), example["text"]) == (answered.keys(), answered["text"])
    rows = [row.split("\t") for row in page.locator("tr:has(code)").all_inner_texts()]
    assert {"explain", "fallback", "id", "head", "query", "status"} < {row[0] for row in rows}
    assert [name for name, _, meaning in rows if not meaning] == []


def test_health_names_the_model_and_nothing_private_goes_out_without_the_token(model):
    model.card = {"encoder": "secret-encoder", "samples": ["A secret text"]}
    token = {"headers": {"Authorization": "Bearer s3cret"}}
    with serving(model, token="s3cret") as url:
        for path in ("", "about", "docs", "health", "openapi.json"):
            assert not re.search(
                "secret.(text|enc)|LOC|models/a", requests.get(f"{url}/{path}").text
            )
        public = requests.get(f"{url}/health").json()["model"]
        assert requests.get(f"{url}/health", **token).json()["model"] == public | {
            **{"encoder": "secret-encoder", "path": "models/a"},
            **{"labels": ["LOC", "PER"], "relation_labels": []},
        }
    model.card = {"encoder": "another"}
    with serving(model) as url:
        assert requests.get(f"{url}/health").json()["model"]["fingerprint"] != public["fingerprint"]


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(model):
    model.go.clear()
    with serving(model, max_queue=4) as url, ThreadPoolExecutor(4) as pool:
        answers = []
        for number in range(4):
            answers.append(pool.submit(extract, url, *[f"a {number}"] * (number + 1)))
            wait_until_open(url, number + 1)
        refusal = extract(url, "one more")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "1")
        model.go.set()
        texts = [[d["text"] for d in answer.result().json()["documents"]] for answer in answers]
        assert texts == [[f"a {number}"] * (number + 1) for number in range(4)]
        assert list(map(len, model.batches)) == [1, 9]
        metrics = requests.get(f"{url}/metrics").text
    assert 'relook_requests_total{status="429"} 1.0' in metrics
    assert "relook_texts_total 10.0" in metrics


def test_a_failing_or_abandoned_request_costs_its_neighbours_nothing(model):
    model.go.clear()
    with serving(model) as url, ThreadPoolExecutor(3) as pool:
        answers = []
        for number, text in enumerate(["a", "fail", "b"], 1):
            answers.append(pool.submit(extract, url, text))
            wait_until_open(url, number)
        with pytest.raises(requests.Timeout):
            extract(url, "abandoned", timeout=0.2)
        wait_until(lambda: 'status="499"} 1.0' in requests.get(f"{url}/metrics").text)
        wait_until_open(url, 3)
        model.go.set()
        assert [answer.result().status_code for answer in answers] == [200, 500, 200]
        assert "MemoryError" in answers[1].result().json()["detail"]
        wait_until_open(url, 0)
    assert not any("abandoned" in batch for batch in model.batches)


LONG = "Ashvale asked. " * 700


def hold_in_first_pass(model):
    """The passes of each batch, as its first text, and an event that lets the long text go on."""
    passes, go_on = [], threading.Event()
    model.max_characters = len(LONG)
    model.at_each_pass = lambda texts: (passes.append(texts[0]), texts != [LONG] or go_on.wait(60))
    return passes, go_on


def test_a_small_request_is_answered_in_the_middle_of_a_long_text(model):
    passes, go_on = hold_in_first_pass(model)
    with serving(model) as url, ThreadPoolExecutor(1) as pool:
        long = pool.submit(extract, url, LONG)
        wait_until(lambda: passes)
        assert extract(url, "Ashvale", timeout=30).ok
        assert not long.done()
        go_on.set()
        (document,) = long.result().json()["documents"]
    assert entity_items(document_from(document)) == entity_items(*model.model.predict(LONG))


def test_a_long_text_pauses_while_a_small_request_is_read(model, monkeypatch):
    monkeypatch.setattr("relook.serving.batcher._YIELD_SECONDS", 60)
    passes, go_on = hold_in_first_pass(model)
    with serving(model) as url, ThreadPoolExecutor(2) as pool:
        long = pool.submit(extract, url, LONG)
        wait_until(lambda: passes)
        model.go.clear()
        small = pool.submit(extract, url, "Ashvale")
        wait_until(lambda: len(model.batches) == 2)
        go_on.set()
        time.sleep(0.3)  # The long text's chance to run on.
        model.go.set()
        assert (small.result().ok, long.result().ok) == (True, True)
    assert [text for text, _ in itertools.groupby(passes)] == [LONG, "Ashvale", LONG]


def test_a_client_that_leaves_frees_its_place_and_its_work_stops(model):
    passes, go_on = hold_in_first_pass(model)
    with serving(model, max_queue=1) as url:
        leaving = http.client.HTTPConnection(url.removeprefix("http://"))
        leaving.request("POST", "/extract", json.dumps({"texts": [LONG]}))
        wait_until(lambda: passes)
        leaving.close()
        wait_until_open(url, 0)
        go_on.set()
        assert extract(url, LONG.lower()).ok
    assert passes.count(LONG) == 1 < passes.count(LONG.lower())


@pytest.fixture
def search(tmp_path, no_pauses, monkeypatch):
    """A stored model whose index is on a server, which answers with `search.status`."""
    monkeypatch.setattr("relook.knowledge.outages.REST_SECONDS", 0)
    monkeypatch.setattr("relook.serving.health._PROBE_SECONDS", 0.01)
    state = SimpleNamespace(status=200, folder=tmp_path / "model")
    nothing = {"timed_out": False, "_shards": {"failed": 0}, "hits": {"hits": []}}

    def answer(asked):
        found = {"responses": [nothing] * (asked.body.count(b"\n") // 2)}
        body = found if state.status == 200 else {"error": "no"}
        return state.status, body, {"X-Elastic-Product": "Elasticsearch"}

    shutil.copytree(STORED / "model-5-reranker", state.folder, ignore=lambda *_: ["index"])
    note = json.loads((STORED / "server-index-1" / "index.json").read_text())
    records = read_lines_of_json(STORED / "model-5-reranker.predicted.jsonl")
    state.text = next(r["text"] for r in records if any(e["query"] for e in r["explanations"]))
    with loopback(answer) as state.url:
        note["remote"] |= {"source": "elasticsearch", "url": state.url}
        (state.folder / "index").mkdir()
        (state.folder / "index" / "index.json").write_text(json.dumps(note))
        yield state


@pytest.mark.parametrize(
    ("fault", "answered", "health"),
    [(503, 200, (200, "degraded")), (401, 502, (503, "failing")), (404, 502, (503, "failing"))],
)
def test_health_shows_a_failing_source_and_recovers_unasked(search, fault, answered, health):
    token = {"headers": {"Authorization": "Bearer s3cret"}}
    with serving(Held(relook.load(search.folder)), token="s3cret") as url:
        search.status = fault
        answer = extract(url, search.text, **token)
        assert (answer.status_code, search.url in answer.text) == (answered, True)
        assert extract(url, "", **token).ok  # It needs no look-up, and so shows no recovery.
        public = requests.get(f"{url}/health")
        assert (public.status_code, public.json()["status"]) == health
        assert search.url not in public.text
        assert search.url in requests.get(f"{url}/health", **token).json()["detail"]
        search.status = 200
        wait_until(lambda: requests.get(f"{url}/health").json()["status"] == "ok")


def test_health_shows_a_wrong_password_before_any_request(search):
    model, search.status = Held(relook.load(search.folder)), 401
    model.card = {"samples": [search.text]}
    with serving(model) as url:
        wait_until(lambda: requests.get(f"{url}/health").status_code == 503)
        assert "RELOOK_SEARCH_PASSWORD" in requests.get(f"{url}/health").json()["detail"]


@pytest.mark.parametrize(("fault", "code", "records"), [(200, 0, 1), (503, 3, 1), (401, 1, 0)])
def test_the_exit_code_of_predict_shows_a_failing_source(search, cli, file, fault, code, records):
    search.status = fault
    result = cli("predict", search.folder, file(search.text))
    assert (result.code, len(result.records)) == (code, records)
    assert (search.url in result.err) == bool(code)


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


def test_the_page_shows_entities_and_evidence_and_markup_stays_text(model, page):
    text = '<img src=x onerror="broken()"> 青岚市'
    with serving(model, token="s3cret") as url:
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


def test_the_page_offers_samples_and_is_busy_in_place_of_the_old_result(model, page):
    model.card = {"samples": ["Ashvale <b>asked</b>"]}
    with serving(model, token="s3cret") as url:
        page.goto(url)
        page.fill("#token", "s3cret")
        page.press("#token", "Tab")
        page.get_by_role("button", name="Ashvale <b>asked</b>").click()
        page.locator("main mark").first.wait_for()
        assert page.locator(".labels .relook-entity").all_text_contents() == ["LOC", "PER"]
        model.go.clear()
        page.fill("#text", " ")
        page.click("button")
        assert page.inner_text("main") == "Reading…"
        model.go.set()
        page.get_by_text("No entities found.").wait_for()


def test_the_page_says_what_went_wrong_in_a_persons_words(model, page):
    faults = {
        "could not get an answer (status 502)": lambda r: r.fulfill(status=502, body="<html>"),
        "cannot be reached": lambda route: route.abort(),
        "is busy": lambda route: route.fulfill(status=429, json={"detail": "64 requests"}),
        "wrong password": lambda r: r.fulfill(status=502, json={"detail": "wrong password"}),
    }
    with serving(model, token="s3cret") as url:
        page.goto(url)
        page.fill("#text", "a")
        page.fill("#token", "密码")
        page.click("button")
        page.get_by_role("alert").get_by_text("token is missing or wrong").wait_for()
        page.fill("#token", "s3cret")
        for words, fault in faults.items():
            page.route("**/view", fault)
            page.click("button")
            page.get_by_role("alert").get_by_text(words).wait_for()


def test_evidence_opens_from_its_entity_and_fits_a_phone(page):
    model = Held(relook.load(STORED / "model-5-reranker"))
    records = read_lines_of_json(STORED / "model-5-reranker.predicted.jsonl")
    (document,) = model.model.predict(" ".join(r["text"] for r in records)[:600], explain=True)
    why = next(one for one in document.explanations if one.facts and len(one.final) == 1)
    page.set_viewport_size({"width": 390, "height": 700})
    with serving(model) as url:
        page.goto(url)
        page.fill("#text", document.text)
        page.click("button")
        page.locator(f'mark[data-start="{why.final[0].start}"]').press("Enter")
    assert page.locator("main tbody tr").count() > 1 == page.locator("aside tbody tr").count()
    assert why.facts[0].text[:80] in page.inner_text("aside")
    overflowing = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert page.locator("html, .relook-evidence").evaluate_all(overflowing) == 0
    heights = "all => all.map(one => one.offsetHeight / parseFloat(getComputedStyle(one).fontSize))"
    assert max(page.locator(".relook-label").evaluate_all(heights)) < 2, "a label was broken"
    page.keyboard.press("Escape")
    assert page.locator("aside").is_hidden()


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
