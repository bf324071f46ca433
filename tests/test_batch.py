"""`relook predict` on folders and tables, and into files."""

import csv
import json
import os
import pty
import subprocess
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pyarrow
import pytest
from pyarrow import parquet
from support import ROOT, environment, read_lines_of_json

import relook
from relook import Document, Entity, Relation

MODEL = ROOT / "tests" / "stored" / "model-5-reranker"
PART = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
TEXTS = [" Ashvale, he said", 'a "ship"\r\nfrom 青岚市', "=1+1"]


@pytest.fixture(scope="module")
def model():
    return relook.load(MODEL)


@pytest.fixture
def capitals(monkeypatch):
    """In place of a model, so that tests can state its answers: each capital letter is found."""

    def find(text):
        found = [Entity(n, n + 1, "X", c, 0.5, f"id{c}") for n, c in enumerate(text) if c.isupper()]
        return Document(text, found, [Relation(0, 1, "near", 0.25)] if found[1:] else [])

    def predict(texts, explain):
        if "refused" in texts:
            raise relook.RelookError("the source refuses.")
        return list(map(find, texts))

    finder = SimpleNamespace(max_characters=50_000, batch_characters=8000, predict=predict)
    monkeypatch.setattr(relook, "load", lambda path: finder)


def places(records):
    return [[(e["start"], e["end"], e["label"]) for e in r["entities"]] for r in records]


def write_table(path, rows, **options):
    if path.suffix == ".parquet":
        parquet.write_table(
            pyarrow.table({name: cells for name, *cells in zip(*rows, strict=True)}), path
        )
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, **options).writerows(rows)
    return path


def write_workbook(path, sheets):
    """The least that a reader takes for xlsx."""
    cell = '<c t="inlineStr"><is><t>{}</t></is></c>'
    names = [f'<sheet name="{name}" r:id="{name}"/>' for name in sheets]
    parts = [
        f'<Relationship Id="{n}" Target="worksheets/{n}.xml" Type="{PART}/worksheet"/>'
        for n in sheets
    ]
    with zipfile.ZipFile(path, "w") as book:
        root = f'<Relationship Id="a" Target="xl/workbook.xml" Type="{PART}/officeDocument"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr("xl/workbook.xml", f"<workbook><sheets>{''.join(names)}</sheets></workbook>")
        book.writestr(
            "xl/_rels/workbook.xml.rels", f"<Relationships>{''.join(parts)}</Relationships>"
        )
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell.format, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
    return path


def read_csv(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_folders_files_are_one_text_each_and_a_wrapped_name_is_found(
    cli, file, tmp_path, folders
):
    folder = folders / "marginal"  # Untrained, it takes runs of words for names.
    (plain,) = relook.load(folder).predict("Captain Orrin Feld said that she would retire in May")
    text, name = plain.text, next(entity for entity in plain.entities if " " in entity.text)
    wrapped = name.text.replace(" ", "\r\n")
    whole = text[: name.start] + wrapped + text[name.end :]
    first, second = file(f"\ufeff{whole}", "in/a.txt"), file("", "in/deep/b")
    file(b"\xff", "in/.DS_Store")
    result = cli("predict", folder, tmp_path / "in")
    assert (result.code, result.err) == (0, "")
    assert [(r["file"], r["text"]) for r in result.records] == [
        (str(first), whole),
        (str(second), ""),
    ]
    assert (wrapped, name.label) in [(e["text"], e["label"]) for e in result.records[0]["entities"]]


def test_a_bad_file_is_reported_and_the_rest_go_on(cli, file, tmp_path, capitals):
    for name, content in {
        "a": b"%PDF-1.7",
        "b": b"fine\n\xff",
        "c": "c" * 50_001,
        "d": "d",
    }.items():
        file(content, f"in/{name}")
    (tmp_path / "empty").mkdir()
    others = [tmp_path / "empty", file("a,b", "t.csv"), file("e\nf")]
    result = cli("predict", MODEL, tmp_path / "in", *others)
    found = [(Path(r["file"]).name, r["text"]) for r in result.records]
    assert (result.code, found) == (1, [("d", "d"), ("input.txt", "e"), ("input.txt", "f")])
    causes = ["a PDF", "b, line 2", "over the limit", "no files", "--text-key"]
    assert all(c in line for c, line in zip(causes, result.err.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("name", "separator"), [("t.csv", ","), ("t.csv", ";"), ("t.tsv", "\t"), ("t.parquet", "")]
)
def test_a_column_is_read_exactly_and_the_others_are_kept(cli, tmp_path, model, name, separator):
    rows = [["id", "Body", "text"], *([f"00{n}", text, "x"] for n, text in enumerate(TEXTS))]
    table = write_table(tmp_path / name, rows, delimiter=separator)
    records = cli("predict", MODEL, table, "--text-key", "body").records
    assert [[r["id"], r["text"], r["input_text"]] for r in records] == rows[1:]
    assert places(records) == places(document.to_dict() for document in model.predict(TEXTS))
    assert "--text-key" in cli("predict", MODEL, table).err
    assert "no column is named 'b'" in cli("predict", MODEL, table, "--text-key", "b").err


@pytest.mark.parametrize(
    ("content", "texts", "cause"),
    [
        ("Reviews of May,,\n\nid,body,\n1,a,\n,,\n  \n2\n", ["a", ""], ""),
        ("body\na, b; c\n", ["a, b; c"], ""),
        ('id\tbody\n1\t"a" said\n2\t"b\n3\tc\n', ['"a" said', '"b', "c"], ""),
        ("id,body\n1,a, b\n2,c\n", ["c"], "line 2: 3 cells under 2 headings"),
        ('id,body\n1,"a" said\n2,c\n', ["c"], "line 2: not valid CSV."),
        ('id,body\n1,a\n2,"b\n3,c\n', ["a"], "line 3: not valid CSV, up to line 4"),
        (
            '{"body": "a"}\n{"text": "b"}\n{"body": "c"}\n',
            ["a", "c"],
            'line 2: the record has no "body"',
        ),
        ('[\n{"body": "a"}\n]', ["a"], ""),
        ("id,body\n1,青岚市".encode("gbk"), [], "--encoding"),
        ("", [], "it is empty"),
        ("id,words\n1,body\n2,a\n", [], "one of: id, words."),
    ],
)
def test_an_untidy_table_is_read_or_its_fault_is_placed(cli, file, capitals, content, texts, cause):
    result = cli("predict", MODEL, file(content), "--text-key", "body")
    assert [record["text"] for record in result.records] == texts
    assert (result.code, cause in result.err) == (int(bool(cause)), True)


@pytest.mark.parametrize("name", ["gold.tsv", "gold.csv", "gold.parquet"])
def test_a_table_that_is_a_labelled_corpus_gives_its_texts(cli, tmp_path, capitals, name):
    rows = [["id", "word", "tag"], [1, "to", "O"], [1, "Ely", "B-LOC"], [2, "go", "O"]]
    if name.endswith("parquet"):
        rows = [["tokens", "ner_tags"], [["to", "Ely"], ["O", "B-LOC"]], [["go"], ["O"]]]
    table = write_table(tmp_path / name, rows, delimiter="\t" if "tsv" in name else ",")
    assert [record["text"] for record in cli("predict", MODEL, table).records] == ["to Ely", "go"]


@pytest.mark.parametrize("name", ["orders.csv", "orders.parquet"])
def test_a_column_of_zeros_makes_no_corpus(cli, tmp_path, capitals, name):
    rows = [["text", "label"], *([word, "O" if "csv" in name else "0"] for word in "abcd")]
    result = cli("predict", MODEL, write_table(tmp_path / name, rows))
    assert (result.records, "--text-key" in result.err) == ([], True)


def test_with_a_text_key_a_folders_files_are_tables(cli, file, capitals):
    parts = file("", "parts/_SUCCESS").parent
    for text in "ab":
        write_table(parts / f"{text}.parquet", [["body"], [text]])
    result = cli("predict", MODEL, parts, "--text-key", "body")
    assert (result.code, [record["text"] for record in result.records]) == (0, ["a", "b"])


def test_every_sheet_with_the_column_is_read(cli, tmp_path, capitals):
    sheets = {"May": [["id", "body"], ["1", "a"]], "Notes": [["x"]], "June": [["body"], ["b"]]}
    book = write_workbook(tmp_path / "t.xlsx", sheets)
    result = cli("predict", MODEL, book, "--text-key", "body", "--out", tmp_path / "out.csv")
    rows = [(row["sheet"], row["id"], row["text"]) for row in read_csv(tmp_path / "out.csv")]
    assert (result.code, rows) == (0, [("May", "1", "a"), ("June", "", "b")])
    assert result.err.count("sheet 'Notes' has no column 'body'") == 1


def test_csv_has_a_row_an_entity_and_no_cell_is_a_formula(cli, file, tmp_path, capitals):
    records = [
        {"text": "=A+B", "id": "-5"},
        {"text": "none \ud800", "@late": " +cmd", "entity_id": [1]},
        {"text": f"{'a' * 3000}C{'b' * 3000}"},
    ]
    assert cli("predict", MODEL, file(records), "--out", tmp_path / "out.csv") == (0, "", "")
    a, b, none, c = read_csv(tmp_path / "out.csv")
    assert {key: value for key, value in a.items() if value} == {
        **{"text_number": "1", "id": "-5", "text": "'=A+B", "relations": "near: B"},
        **{"entity_start": "1", "entity_end": "2", "entity_label": "X", "entity_text": "A"},
        **{"entity_score": "0.5", "entity_id": "idA"},
    }
    assert (b["text_number"], b["entity_text"], b["relations"]) == ("1", "B", "")
    assert (none["'@late"], none["input_entity_id"], none["entity_label"]) == ("' +cmd", "[1]", "")
    assert c["text"] == f"…{'a' * 100}C{'b' * 100}…"


def test_parquet_has_a_row_a_text_and_keeps_types_that_agree(cli, file, tmp_path, capitals):
    records = [{"text": "\ud800", "n": 1, "mixed": 1}, {"text": "AB", "mixed": "a", "big": 2**70}]
    assert cli("predict", MODEL, file(records), "--out", tmp_path / "out.parquet").code == 0
    first, second = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert (first["text"], first["n"], first["mixed"], first["entities"]) == ("\\ud800", 1, "1", [])
    assert (second["n"], second["big"]) == (None, str(2**70))
    assert Entity(**second["entities"][1]) == Entity(1, 2, "X", "B", 0.5, "idB")
    assert second["relations"] == [{"head": 0, "tail": 1, "label": "near", "score": 0.25}]


def test_explanations_reach_json_lines_and_parquet(cli, file, tmp_path):
    arguments = ("predict", MODEL, file("Have you heard of Marden ?"), "--explain")
    (record,) = cli(*arguments).records
    for name in ("out.jsonl", "out.parquet"):
        assert cli(*arguments, "--out", tmp_path / name).code == 0
    assert read_lines_of_json(tmp_path / "out.jsonl") == [record]
    (row,) = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert json.loads(row["explanations"]) == record["explanations"]
    assert "CSV cannot hold" in cli(*arguments, "--out", tmp_path / "out.csv").err


def test_a_failed_run_leaves_inputs_and_earlier_results_alone(cli, file, tmp_path, capitals):
    out, good = file([{"text": "earlier"}], "out/a.jsonl"), file("a")
    for *inputs, target, cause in [
        (file("a\nrefused", "refused.txt"), out, "refuses"),
        (file("a,b", "t.csv"), out, "--text-key"),
        (good, tmp_path / "absent", out, "no such file"),
        (out, out, "another --out"),
        (out.parent, out, "another --out"),
        (good, out.with_suffix(".xlsx"), ".csv or .parquet"),
    ]:
        result = cli("predict", MODEL, *inputs, "--out", target)
        assert (result.code, cause in result.err) == (1, True), cause
        assert list(out.parent.iterdir()) == [out]
        assert read_lines_of_json(out) == [{"text": "earlier"}]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_memory_stays_flat_at_ten_times_the_input(cli, tmp_path, capitals, monkeypatch, suffix):
    monkeypatch.setattr("relook.display.result_files._CHARACTERS_A_ROW_GROUP", 50_000)
    peaks = []
    for count in (1, 20, 200):  # The first run makes the imports.
        table = write_table(tmp_path / "t.csv", [["body"], *[["A" + "a" * 10_000]] * count])
        tracemalloc.start()
        result = cli(
            "predict", MODEL, table, "--text-key", "body", "--out", tmp_path / f"o{suffix}"
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.code == 0
    assert peaks[2] - peaks[1] < 500_000  # The input grew by 1,800,000 bytes.


def test_a_terminal_gets_a_bar_while_results_go_to_standard_output(file):
    screen, terminal = pty.openpty()
    command = ["relook", "predict", MODEL, file("a\nb")]
    with subprocess.Popen(
        command, env=environment(TERM="xterm"), stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            while chunk := output.read(4096):
                shown += chunk
        assert [json.loads(line)["text"] for line in process.stdout] == ["a", "b"]
    assert (b"predict" in shown, b"100%" in shown) == (True, True)
