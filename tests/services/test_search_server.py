"""OpenSearch through its own client, and through Elasticsearch's by way of the proxy."""

import os
import random
import shutil
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from opensearchpy import OpenSearch
from support import CASES, change, environment, loopback, read_lines_of_json, repro, succeed

import relook
from relook.io import read_documents, read_json
from relook.knowledge.elasticsearch.indices import Indices
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index, open_source, read_manifest
from relook.knowledge.source import SourceError
from relook.pipeline.mlflow.registry import register
from relook.pipeline.mlflow.store import mlflow_client
from relook.pipeline.workspace import create_workspace
from relook.settings import SourceSettings, TrackingSettings

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("plain")]
SECRET = {"RELOOK_SEARCH_USER": "relook", "RELOOK_SEARCH_PASSWORD": "s3cret-password"}


@pytest.fixture
def admin(servers):
    return OpenSearch([servers.search])


def options(source):
    return [part for key, value in source.items() for part in (f"--{key}", value)]


def titles(folder, queries, **how):
    return [[hit.title for hit in hits] for hits in open_source(folder).search(queries, 3, **how)]


# The clients differ only in their calls, which the other tests try on both.
@pytest.mark.parametrize("source", ["elasticsearch"], indirect=True)
def test_the_whole_pipeline_runs_and_dvc_notices_a_lost_index(copy, source, servers, admin):
    embedded = read_json(copy / "reports/metrics.json")
    change(copy, "knowledge", **source)
    change(copy, "tracking", model=source["index"])
    variables = servers.variables | SECRET
    first = succeed("dvc", "repro", cwd=copy, **variables)
    assert first.ran == [
        *(
            "plan",
            "index",
            "match",
            "retrieve",
            "train_fusion",
            "tune",
            "package",
            "evaluate",
            "report",
        )
    ]
    final = read_json(copy / "reports/metrics.json")["dev"]["final"]["f1"]
    assert final > embedded["dev"]["base"]["f1"]
    written = b"".join(file.read_bytes() for file in copy.rglob("*") if file.is_file())
    for secret in (b"s3cret", b64encode(b"relook:s3cret-password")):
        assert secret not in written + (first.out + first.err).encode()

    def fallbacks():
        texts = [document.text for document in read_documents(copy / "artifacts/corpus/dev.jsonl")]
        return {d.fallback for d in relook.load(copy / "artifacts/model").predict(texts)} - {None}

    name = read_manifest(copy / "artifacts/model/index").remote.index
    assert repro(copy, "package").ran == ["plan"]
    admin.delete(index=name, id="0", refresh=True)
    assert repro(copy, "package").ran == ["plan", "index"]
    (index,) = admin.indices.get(index=name).values()
    assert any("-held-by-" in alias for alias in index["aliases"])
    admin.indices.delete(index=f"{name}-*")
    with pytest.raises(SourceError, match="no such index"):
        fallbacks()
    assert repro(copy, "package").ran == ["plan", "index"]
    assert fallbacks() == set()


def test_training_fails_clearly_while_the_server_is_down(copy):
    with loopback(None) as closed:
        change(copy, "knowledge", source="opensearch", url=closed)
    result = repro(copy)
    assert (result.code != 0, result.ran) == (True, ["plan"])
    assert f"error: opensearch at {closed} does not answer" in result.err
    assert "Traceback" not in result.err


def test_the_top_three_agree_with_the_embedded_index(source, tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices("青岚市新港河北山东望舒明华安平", k=2)) for _ in range(150)]
    words += ["".join(rng.choices("aeioulmnrst", k=5)) for _ in range(150)]

    def phrase(most):
        return " ".join(rng.choices(words, k=rng.randint(1, most)))

    awkward = [case["text"] for case in read_lines_of_json(CASES / "texts.jsonl")]
    names = dict.fromkeys([*(phrase(3) for _ in range(4000)), "a:b* AND (c", "长" * 20_000])
    entries = [Entry(name, [("alias", phrase(2)), ("about", phrase(12))]) for name in names]
    queries = [*(phrase(3) for _ in range(300)), *awkward, "a:b* AND (c", "*", "\ud800"]
    build_index(entries, tmp_path / "embedded")
    build_index(entries, tmp_path / "server", SourceSettings(**source), "0" * 16)
    ours, theirs = (titles(tmp_path / name, queries) for name in ("embedded", "server"))
    assert sum(map(bool, ours)) > 300
    assert sum(a == b for a, b in zip(ours, theirs, strict=True)) >= 0.95 * len(queries)
    assert theirs[-3:] == ours[-3:]
    ours, theirs = (titles(tmp_path / n, queries, by_name=True) for n in ("embedded", "server"))
    assert 50 < sum(map(bool, ours)) < 300
    assert ours == theirs
    ours, theirs = (open_source(tmp_path / n).sample(2500, 1) for n in ("embedded", "server"))
    assert len(ours) == 2500
    assert ours == theirs


def test_an_interrupted_build_leaves_the_old_index_answering(cli, file, source, admin, tmp_path):
    def served():
        found = admin.search(index=source["index"], body={"query": {"term": {"title": "Ashvale"}}})
        return [hit["_source"]["text"] for hit in found["hits"]["hits"]]

    index = ["knowledge", "index", "--out", tmp_path / "index", *options(source)]
    assert cli(*index, file("Ashvale,type,port\n")).code == 0
    rows = "Ashvale,type,ship\n" + "".join(f"name {n},type,ship\n" for n in range(30_000))
    command = ["relook", *map(str, [*index, file(rows)])]
    with subprocess.Popen(command, env=environment()) as build:
        stats = {"index": f"{source['index']}-*", "metric": "indexing"}
        while admin.indices.stats(**stats)["_all"]["total"]["indexing"]["index_total"] < 1000:
            assert build.poll() is None
            time.sleep(0.01)
        build.kill()
    assert served() == ["type port"]
    assert (
        cli("knowledge", "search", tmp_path / "index", "Ashvale").records[0]["text"] == "type port"
    )
    assert "30,001 entries" in cli(*index, file(rows)).out
    assert served() == ["type ship"]


def test_a_model_keeps_its_index_unless_it_follows_the_alias(cli, file, source, folders, tmp_path):
    index = ["knowledge", "index", "--out", tmp_path / "index", *options(source)]
    swap = ["knowledge", "swap", folders / "marginal", tmp_path / "index", "--out"]
    cli(*index, file("Ashvale,type,port\n"))
    cli(*swap, tmp_path / "pinned")
    cli(*swap, tmp_path / "following", "--follow")
    cli(*index, file("Ashvale,type,ship\n"))
    build_index(
        [Entry("Ashvale", [])], tmp_path / "swept", SourceSettings(**source), "0" * 16, live=False
    )
    sources = (open_source(tmp_path / name / "index") for name in ("pinned", "following"))
    assert [s.search(["Ashvale"], 1)[0][0].text for s in sources] == ["type port", "type ship"]


def test_cleaning_up_keeps_what_a_registered_model_needs(
    cli, source, servers, registry, folders, admin, tmp_path, monkeypatch
):
    create_workspace(tmp_path / "workspace", {f"knowledge.{k}": v for k, v in source.items()})
    monkeypatch.chdir(tmp_path / "workspace")
    settings = SourceSettings(**source)
    registered, unused, live = (Indices(settings).name_for(digit * 16) for digit in "123")
    for digit in "123":
        build_index([Entry("Ashvale", [])], Path("artifacts/index"), settings, digit * 16)
        shutil.copytree("artifacts/index", tmp_path / digit)
    foreign = admin.indices.create(index=f"{source['index']}-of-someone-else")["index"]
    cli("knowledge", "swap", folders / "marginal", tmp_path / "1", "--out", tmp_path / "model")
    store = servers.variables["MLFLOW_TRACKING_URI"]
    with mlflow_client(TrackingSettings(uri=store), "") as client:
        run = client.create_run("0").info.run_id
        register(client, source["index"], tmp_path / "model", Path(os.devnull), run)

    def left_after_cleaning(uri):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        cli("knowledge", "clean")
        indices = set(admin.indices.get(index=f"{source['index']}-*")) - {foreign}
        return {index.rpartition("-")[0] for index in indices} - {live}

    with loopback(None) as closed:
        pass
    assert left_after_cleaning(closed) == {registered, unused}
    assert left_after_cleaning(f"sqlite:///{tmp_path}/another.db") == {registered}
    assert left_after_cleaning(store) == {registered}
    registry.delete_registered_model(source["index"])
    assert left_after_cleaning(store) == set()
    assert admin.indices.exists(index=f"{live},{foreign}")


@pytest.fixture
def workspaces(cli, source, admin, tmp_path, monkeypatch, tiny_encoder):
    """Workspaces that share an alias, and what the server holds."""

    def enter(name):
        if not (tmp_path / name).exists():
            settings = {f"knowledge.{key}": value for key, value in source.items()}
            settings |= {"knowledge.files": ["facts.csv"], "encoder.name": str(tiny_encoder)}
            create_workspace(tmp_path / name, settings)
        monkeypatch.chdir(tmp_path / name)

    def run(name, kind):
        enter(name)
        Path("facts.csv").write_text(f"Ashvale,type,{kind}\n")
        for stage in ("plan", "index"):
            result = cli("stage", stage)
            assert result.code == 0, result.err
        return result

    def kinds(pattern=""):
        found = admin.search(index=source["index"] + pattern)["hits"]["hits"]
        return {hit["_source"]["text"].removeprefix("type ") for hit in found}

    def clean(name, *indices):
        enter(name)
        result = cli("knowledge", "clean", *indices)
        assert result.code == 0, result.err
        return kinds("-*")

    return SimpleNamespace(run=run, live=kinds, clean=clean)


@pytest.mark.parametrize("source", ["opensearch"], indirect=True)
def test_a_run_leaves_the_alias_and_the_indices_of_others(cli, file, source, workspaces, tmp_path):
    workspaces.run("ours", "port")
    assert "stays with" in workspaces.run("theirs", "ship").err
    assert workspaces.live() == {"port"}
    workspaces.run("ours", "town")
    assert workspaces.live() == {"town"}
    assert workspaces.clean("theirs") == {"port", "ship", "town"}
    assert workspaces.clean("ours") == {"ship", "town"}

    index = ["knowledge", "index", "--out", tmp_path / "newer", *options(source)]
    cli(*index, file("Ashvale,type,city\n"))
    city = read_manifest(tmp_path / "newer").remote.index
    cli(*index, file("Ashvale,type,capital\n"))
    plan = read_json(tmp_path / "ours/artifacts/plan/index.json")
    workspaces.run("ours", "town")
    assert read_json(tmp_path / "ours/artifacts/plan/index.json") == plan  # DVC reruns nothing.
    assert workspaces.live() == {"capital"}
    assert workspaces.clean("ours") == {"ship", "town", "city", "capital"}
    live = read_manifest(tmp_path / "newer").remote.index
    assert workspaces.clean("ours", city, live) == {"ship", "town", "capital"}


@pytest.mark.parametrize("source", ["opensearch"], indirect=True)
def test_a_copy_of_a_workspace_leaves_the_alias_and_a_moved_one_keeps_it(workspaces, tmp_path):
    workspaces.run("ours", "port")
    shutil.copytree(tmp_path / "ours", tmp_path / "copy")
    workspaces.run("copy", "port")
    assert "stays with" in workspaces.run("copy", "ship").err
    assert workspaces.live() == {"port"}
    (tmp_path / "ours").rename(tmp_path / "moved")
    workspaces.run("moved", "town")
    assert (workspaces.live(), workspaces.clean("copy")) == ({"town"}, {"port", "ship", "town"})
    workspaces.run("moved", "ship")  # The index that the copy built.
    workspaces.run("copy", "city")
    assert workspaces.live() == {"ship"}


@pytest.mark.parametrize("source", ["elasticsearch"], indirect=True)
def test_an_undone_edit_is_served_and_the_later_index_is_kept(workspaces):
    for kind in ("port", "ship", "port"):
        workspaces.run("ours", kind)
    assert (workspaces.live(), workspaces.clean("ours")) == ({"port"}, {"port", "ship"})


@contextmanager
def guarded(source, refusal):
    """The source behind a gateway, which answers a request itself if `refusal` gives a reply."""

    def answer(request):
        if not (reply := refusal(request)):
            names = {"Accept", "Content-Type"} & set(map(str.title, request.headers))
            headers = {name: request.headers[name] for name in names}
            url = source["url"] + request.path
            sent = requests.request(request.command, url, data=request.body, headers=headers)
            reply = sent.status_code, sent.content
        return *reply, {"X-Elastic-Product": "Elasticsearch"}

    with loopback(answer) as url:
        yield SourceSettings(**source | {"url": url})


def test_a_build_keeps_within_the_servers_limit(source, tmp_path):
    entries = [Entry(f"市{n}", [("描述", "青岚新港" * 100)]) for n in range(1100)]
    sizes = []

    def refusal(request):
        sizes.append(len(request.body))
        return (413, b"<html>") if sizes[-1] > 700_000 else None

    with guarded(source, refusal) as settings:
        assert build_index(entries, tmp_path / "index", settings, "0" * 16).subjects == 1100
        assert (max(sizes) <= 5_000_000, sum(size > 700_000 for size in sizes)) == (True, 3)
        huge = Entry("青岚市", [("描述", "青岚新港" * 30_000)])
        with pytest.raises(SourceError, match="'青岚市' as too large"):
            build_index([entries[0], huge], tmp_path / "index", settings, "1" * 16)


@pytest.mark.parametrize("busy", ["bulk", "item", "refresh"])
def test_a_build_waits_minutes_for_a_busy_server(source, tmp_path, monkeypatch, busy):
    waited = []
    monkeypatch.setattr(time, "sleep", waited.append)
    rejected = {"status": 429, "error": {"type": "rejected_execution", "reason": "full"}}

    def refusal(request):
        if sum(waited) < 180 and busy.replace("item", "bulk") in request.path:
            items = {"errors": True, "items": [{"index": dict(rejected)}]}
            return (200, items) if busy == "item" else (429, rejected)
        return None

    with guarded(source, refusal) as settings:
        build_index([Entry("Ashvale", [])], tmp_path / "index", settings, "0" * 16)
        assert titles(tmp_path / "index", ["Ashvale"]) == [["Ashvale"]]
    assert sum(waited) >= 180


def test_a_server_that_refuses_shard_settings_gets_none(source, tmp_path):
    def refusal(request):
        if b"number_of_shards" in request.body or b"auto_expand_replicas" in request.body:
            return 400, {"error": {"type": "x", "reason": "not available in serverless mode"}}
        return None

    with guarded(source, refusal) as settings:
        build_index([Entry("Ashvale", [])], tmp_path / "index", settings, "0" * 16)
        assert titles(tmp_path / "index", ["Ashvale"]) == [["Ashvale"]]
