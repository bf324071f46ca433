"""How concurrent requests share the model."""

import http.client
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from servers import Held, extract, serving, wait_until, wait_until_open

import relook
from relook.io import document_from
from relook.metrics import entity_items


@pytest.fixture
def model(folders):
    return Held(relook.load(folders / "marginal"))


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
