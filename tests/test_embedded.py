"""The embedded index: damage, read-only machines, long entries, batches and forks."""

import multiprocessing
import random
import shutil
import tempfile
import threading

import pytest
import tantivy
from support import ROOT, read_lines_of_json

import relook
from relook.errors import RelookError
from relook.io import read_json, write_json
from relook.knowledge import embedded
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index, open_source

STORED = ROOT / "tests/stored/model-5-reranker"


@pytest.fixture
def index(tmp_path):
    return shutil.copytree(STORED / "index", tmp_path / "index")


def zeroed(content):
    return content[:8] + bytes(len(content) // 4) + content[8 + len(content) // 4 :]


@pytest.mark.parametrize("pattern", ["*.idx", "*.term", "*.store", "*.fieldnorm", "meta.json"])
@pytest.mark.parametrize(
    "damage", [zeroed, lambda content: content[:-20], lambda _: b"", None], ids=range(4)
)
def test_a_damaged_file_is_named(cli, index, pattern, damage):
    (file,) = index.glob(pattern)
    if damage:
        file.write_bytes(damage(file.read_bytes()))
    else:
        file.unlink()
    result = cli("knowledge", "search", index, "Ashvale")
    assert (result.code, f"{file}: the index is damaged" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("meta.json", {"segments": []}),
        ("meta.json", {"segments": [{}]}),
        ("meta.json", {"schema": []}),
        ("index.json", {"subjects": 5}),
        ("index.json", {"remote": {}}),
    ],
)
def test_files_that_disagree_are_named(index, name, change):
    write_json(index / name, read_json(index / name) | change)
    with pytest.raises(RelookError, match=name):
        open_source(index)


def test_a_model_needs_no_temporary_folder_and_writes_nothing_to_its_own(monkeypatch, tmp_path):
    texts = [r["text"] for r in read_lines_of_json(STORED.with_suffix(".predicted.jsonl"))]
    expected = relook.load(STORED).predict(texts, explain=True)
    model = shutil.copytree(STORED, tmp_path / "model")
    before = {path: path.stat().st_mtime_ns for path in model.rglob("*")}
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert relook.load(model).predict(texts, explain=True) == expected
    assert {path: path.stat().st_mtime_ns for path in model.rglob("*")} == before


def test_a_machine_with_nowhere_to_write_is_not_blamed_on_the_model(monkeypatch, tmp_path):
    monkeypatch.setattr("relook.knowledge.segments._SCRATCH_PLACES", [tmp_path / "missing"])
    with pytest.raises(RelookError, match="Set TMPDIR"):
        relook.load(STORED)


@pytest.mark.parametrize("stored_whole", [False, True])
def test_a_hit_has_only_the_start_of_many_facts(monkeypatch, tmp_path, stored_whole):
    entry = Entry("Ashvale", [*(("street", f"s{n}") for n in range(5000)), ("type", "port")])
    with monkeypatch.context() as patch:
        if stored_whole:  # As the first release did.
            patch.setattr(embedded, "shortened", str, raising=False)
        build_index([entry], tmp_path / "index")
    source = open_source(tmp_path / "index")
    hits = [
        *source.search(["s4999"], 1)[0],
        *source.search(["Ashvale"], 1, by_name=True)[0],
        *source.sample(1, 0),
    ]
    assert [hit.text for hit in hits] == [entry.text[:1999] + "…"] * 3


def test_a_sample_is_seeded_and_reaches_every_segment(tmp_path):
    build_index([Entry(f"a{n}", [("type", "ship")]) for n in range(3)], tmp_path / "index")
    for letter, size in (("b", 40), ("c", 7)):  # As a large build does, when its memory fills.
        writer = tantivy.Index.open(str(tmp_path / "index")).writer(num_threads=1)
        for n in range(size):
            writer.add_document(embedded._document(Entry(f"{letter}{n}", [("type", "ship")])))
        writer.commit()
        writer.wait_merging_threads()
    write_json(tmp_path / "index/index.json", {"format_version": 1, "subjects": 50})
    source = open_source(tmp_path / "index")
    assert len({hit.title for hit in source.sample(99, 0)}) == 50
    assert [hit.text for hit in source.sample(10, 0)] == ["type ship"] * 10
    assert source.sample(10, 0) == source.sample(10, 0) != source.sample(10, 1)


def queries(source, count):
    rng, titles = random.Random(0), [hit.title for hit in source.sample(300, 0)]
    return [" ".join(rng.choices(titles, k=rng.randint(1, 2))) for _ in range(count)]


@pytest.mark.parametrize("by_name", [False, True])
def test_a_batch_finds_what_its_queries_find_alone(index, by_name):
    together, alone = open_source(index), open_source(index)
    batch = queries(alone, 301)
    expected = [alone.search([query], 3, by_name=by_name)[0] for query in batch]
    assert sum(map(bool, expected)) > 100
    assert together.search(batch, 3, by_name=by_name) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_searches_although_it_was_forked_during_a_search(index):
    source, done = open_source(index), threading.Event()
    batch = queries(source, 200)
    expected = open_source(index).search(batch, 2)

    def keep_searching():
        for limit in range(3, 1000):  # So that no cache answers.
            if not done.is_set():
                source.search(batch, limit)

    def child():
        assert source.search(batch, 2) == expected

    (thread := threading.Thread(target=keep_searching)).start()
    children = [multiprocessing.get_context("fork").Process(target=child) for _ in range(4)]
    for process in children:
        process.start()
    done.set()
    thread.join()
    for process in children:
        process.join(60)
        process.kill()
    assert [process.exitcode for process in children] == [0] * 4
