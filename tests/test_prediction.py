"""The predict path, on untrained models: they doubt everything, so every part of it runs."""

import json
import random
import shutil
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CASES, ROOT, read_lines_of_json

import relook

AWKWARD = [case["text"] for case in read_lines_of_json(CASES / "texts.jsonl")]
SAMPLERS = ["marginal", "top_k", "mc_dropout"]


@pytest.fixture(scope="module")
def model(folders):
    return relook.load(folders / "marginal")


def check_offsets(text, document):
    assert document.text == text
    ends = [0] + [entity.end for entity in document.entities]
    for entity, previous_end in zip(document.entities, ends, strict=False):
        assert previous_end <= entity.start < entity.end
        assert text[entity.start : entity.end] == entity.text == entity.text.strip()
        assert 0 <= entity.score <= 1


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_awkward_texts_get_offsets_into_the_untouched_text(folders, sampler):
    documents = relook.load(folders / sampler).predict(AWKWARD, explain=True)
    for text, document in zip(AWKWARD, documents, strict=True):
        check_offsets(text, document)
    assert (
        sum(bool(d.entities and any(why.query for why in d.explanations)) for d in documents) > 10
    )


@given(text=st.text(st.characters(), max_size=300))
def test_any_unicode_gets_offsets_into_the_untouched_text(model, text):
    check_offsets(text, *model.predict([text]))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_batch_order_and_padding_never_change_a_prediction(folders, sampler):
    model = relook.load(folders / sampler)
    for document in model.predict(random.Random(0).sample(AWKWARD, len(AWKWARD))):
        together, alone = document.entities, model.predict(document.text)[0].entities
        assert [(e.start, e.end, e.label) for e in together] == [
            (e.start, e.end, e.label) for e in alone
        ]
        assert [e.score for e in together] == pytest.approx([e.score for e in alone], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "is NoneType"), ("a" * 1_000_001, "1,000,000")], ids=["type", "size"]
)
def test_bad_texts_are_refused_by_position(model, text, cause):
    with pytest.raises(relook.RelookError, match=rf"texts\[1\].*{cause}"):
        model.predict(["fine", text])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.json", '{"format_version": 99}', "format 99.*Upgrade"),
        ("model.json", "{", "damaged"),
        ("base/model.safetensors", "cut", "damaged"),
        ("fusion/tokenizer.json", "", "damaged"),
        ("index/meta.json", "", "damaged"),
        ("index/index.json", '{"format_version": 99}', "format 99.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_folder_is_named(folders, tmp_path, name, content, cause):
    folder = shutil.copytree(folders / "marginal", tmp_path / "model")
    (folder / name).write_text(content)
    with pytest.raises(relook.RelookError, match=cause):
        relook.load(folder)


def test_loading_writes_nothing_to_the_folder(folders, tmp_path):
    folder = shutil.copytree(
        folders / "marginal", tmp_path / "model", ignore=shutil.ignore_patterns("*.lock")
    )
    before = set(folder.rglob("*"))
    relook.load(folder).predict("Ashvale")
    assert set(folder.rglob("*")) == before


def test_text_lines_give_one_record_each(cli, file, folders, model):
    result = cli(
        "predict", folders / "marginal", file("\ufeff\r\nOrrin Feld\r\n\r\n 青岚市\u2028市")
    )
    assert [record["text"] for record in result.records] == [
        "",
        "Orrin Feld",
        "",
        " 青岚市\u2028市",
    ]
    assert result.records[1] == model.predict("Orrin Feld")[0].to_dict()


def test_json_lines_keep_their_other_keys_and_score_against_themselves(cli, file, folders):
    result = cli("predict", folders / "marginal", CASES / "texts.jsonl")
    given_records = read_lines_of_json(CASES / "texts.jsonl")
    assert [{key: r[key] for key in ("id", "text", "why")} for r in result.records] == given_records
    keys = {tuple(entity) for record in result.records for entity in record["entities"]}
    assert keys == {("start", "end", "label", "text", "score")}
    predicted = file(result.out)
    assert json.loads(cli("score", predicted, predicted).out)["entities"]["f1"] == 1


def test_the_input_format_can_be_named(cli, file, folders):
    path = file("{'text': 'Ashvale'}\n")
    assert "line 1: not valid JSON" in cli("predict", folders / "marginal", path).err
    (record,) = cli("predict", folders / "marginal", path, "--format", "text").records
    assert record["text"] == "{'text': 'Ashvale'}"


def test_a_bad_line_is_reported_and_the_rest_go_on(cli, file, folders):
    bad = [
        b"{oops",
        b'{"text": 3}',
        b'{"text": "\xff"}',
        b"[" * 100_000,
        b'{"text": "%s"}' % (b"a" * 1_000_001),
    ]
    lines = [b'{"text": "first"}', *bad, b"", b'{"text": "last"}']
    result = cli("predict", folders / "marginal", file(b"\n".join(lines)))
    assert [record["text"] for record in result.records] == ["first", "last"]
    assert [line.split(", ")[1][:7] for line in result.err.splitlines()] == [
        f"line {n}:" for n in range(2, 7)
    ]
    assert result.code == 1


def test_a_pipe_is_answered_line_by_line_without_the_pipelines_libraries(folders):
    command = [sys.executable, "-X", "importtime", "-m", "relook", "predict", folders / "marginal"]
    with (
        (folders / "imports").open("w") as imports,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=imports
        ) as process,
    ):
        for text in ("Ashvale", "青岚市"):
            process.stdin.write(f"{text}\n".encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["text"] == text
    assert process.returncode == 0
    imported = {
        line.split("|")[-1].strip() for line in (folders / "imports").read_text().splitlines()
    }
    assert "torch" in imported
    assert imported.isdisjoint({"dvc", "mlflow", "prefect"})


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_list_is_read_as_its_records(cli, file, folders, indent):
    listed = file(json.dumps([{"text": "a", "id": 1}, 7, "b"], indent=indent))
    result = cli("predict", folders / "marginal", listed)
    assert [(r["text"], r.get("id")) for r in result.records] == [("a", 1), ("b", None)]
    assert (result.code, "record 2: the record has no" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("青岚市\nb\nc".encode("utf-16"), "in.txt", "--encoding"),
        ("Ashvale\nb\nc".encode("utf-16-le"), "in.txt", "--encoding"),
        ("id,text\n1,a", "in.CSV", "--format text"),
        ('[\n{"text": "a"},\n{oops}\n]', "in.txt", "line 3, column 2"),
    ],
)
def test_input_that_is_wrong_as_a_whole_gets_one_message(cli, file, folders, content, name, cause):
    result = cli("predict", folders / "marginal", file(content, name))
    assert (result.out, result.err.count("\n"), cause in result.err) == ("", 1, True)


def test_weights_with_a_quarter_zeroed_are_refused(folders, tmp_path):
    folder = shutil.copytree(folders / "marginal", tmp_path / "model")
    weights = (folder / "base/model.safetensors").read_bytes()
    quarter = len(weights) // 4
    (folder / "base/model.safetensors").write_bytes(weights[:-quarter] + bytes(quarter))
    with pytest.raises(relook.RelookError, match=r"damaged: model\.safetensors"):
        relook.load(folder)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("tagger.json", lambda held: held["labels"].pop()),
        ("tagger.json", lambda held: held["framing"].update(opening=[10**6])),
        ("tagger.json", lambda held: held["framing"].update(unknown_id=10**6)),
        ("tagger.json", lambda held: held["framing"].update(max_pieces=4000)),
        ("tagger.json", lambda held: held.update(window=0)),
        ("config.json", lambda held: held.update(num_hidden_layers=5)),
        ("config.json", lambda held: held.update(num_attention_heads=5)),
        (
            "tokenizer.json",
            lambda held: held["model"]["vocab"].update(zzz=len(held["model"]["vocab"])),
        ),
    ],
)
@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_file_that_does_not_fit_the_others_is_named(folders, tmp_path, name, edit, has_checksums):
    source = folders / "marginal" if has_checksums else ROOT / "tests/stored/model-5"
    file = shutil.copytree(source, tmp_path / "model") / "base" / name
    held = json.loads(file.read_bytes())
    edit(held)
    file.write_text(json.dumps(held))
    with pytest.raises(relook.RelookError, match=f"damaged: .*{name}"):
        relook.load(tmp_path / "model")


def test_a_long_chinese_text_takes_under_a_kilobyte_a_character():
    model = relook.load(ROOT / "tests/stored/model-5-reranker")
    text = "".join(random.Random(0).choices([*"新款版售价元青岚市在去了。，", "Ashvale"], k=10_000))
    model.predict(text[:300])
    tracemalloc.start()
    try:
        (document,) = model.predict(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert document.entities
    assert peak < 1000 * len(text)
