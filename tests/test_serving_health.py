"""What /health, and the exit code of `predict`, say of the model and its knowledge source."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import requests
from servers import STORED, Held, extract, serving, wait_until
from support import loopback, read_lines_of_json

import relook


@pytest.fixture
def model(folders):
    return Held(relook.load(folders / "marginal"))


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
        assert "<button" in requests.get(f"{url}/about").text


@pytest.mark.filterwarnings("error::RuntimeWarning")  # It would say the same again, with source.
@pytest.mark.parametrize(("fault", "code", "records"), [(200, 0, 1), (503, 3, 1), (401, 1, 0)])
def test_the_exit_code_of_predict_shows_a_failing_source(search, cli, file, fault, code, records):
    search.status = fault
    result = cli("predict", search.folder, file(search.text))
    assert (result.code, len(result.records)) == (code, records)
    assert (search.url in result.err) == bool(code)
