import os
import tempfile
from pathlib import Path

import pytest
from support import CASES, read_lines_of_json

from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index, open_source

ROWS = [("Ashvale", "type", "town"), ("Feld", "born in", "Ashvale"), ("Ashvale", "code", "0017")]
EXPECTED = [
    {"title": "Ashvale", "facts": [["type", "town"], ["code", "0017"]]},
    {"title": "Feld", "facts": [["born in", "Ashvale"]]},
]


def written(row, header=""):
    return header + "".join(row.format(*triple) + "\n" for triple in ROWS)


FORMS = {
    "tsv": written("{}\t{}\t{}"),
    "quoted tsv": written('"{}"\t"{}"\t"{}"'),
    "nlpcc": written("{} ||| {} ||| {}"),
    "cn-dbpedia": written("{}\t{}\t<a>{}</a>"),
    "bars": written("{}|{}|{}"),
    "spaces after commas": written('{}, {}, "{}"'),
    "title and padding": written(
        "{};{};{};;\n;;;;", "Harbour facts;;;;\n\nSUBJECT;Predicate;Object;;\n"
    ),
    "other column order": written(",{2},{0},{1}", ",tail,head,relation\n"),
    "a source column": written("wiki,{},{},{}", "source,subject,predicate,object\n"),
    "numbered entities": written("{0},{2},{1}", "实体1,实体2,关系\n"),
    "repeated rows": written("{},{},{}") * 2,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(cli, file, form):
    result = cli("knowledge", "convert", file(FORMS[form]))
    assert result.records == EXPECTED
    assert ("columns left out: source" in result.err) if "source" in form else not result.err


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("Ashvale\nPort Eddish\n", {"Ashvale": [], "Port Eddish": []}),
        ("Name\nAshvale\n\nFeld\n", {"Ashvale": [], "Feld": []}),
        ("By someone\n2022.11.30\n\nAshvale\n", {"Ashvale": []}),
        ("Ashvale, North\nFeld, Orrin\n", {"Ashvale, North": [], "Feld, Orrin": []}),
        ("Ashvale\ttown\nFeld\n", {"Ashvale": [["type", "town"]], "Feld": []}),
        (
            "Ashvale,town\nFeld,pilot\n",
            {"Ashvale": [["type", "town"]], "Feld": [["type", "pilot"]]},
        ),
        ("type;name\ntown;Ashvale\n", {"Ashvale": [["type", "town"]]}),
        ("青岚市\t1932\r雾溪镇\t3?\r", {"青岚市": [], "雾溪镇": []}),
        (
            [{"title": "Ashvale", "text": "A town \ud83d", "aliases": ["Ash"]}],
            {"Ashvale": [["description", "A town ?"], ["alias", "Ash"]]},
        ),
        (
            'Ashvale,"town, old"\nFeld,,\nBrindle\n',
            {"Ashvale": [["type", "town, old"]], "Feld": [], "Brindle": []},
        ),
        ("id,name\n1,Ashvale\n", {"Ashvale": []}),
        ("name,aliases,Port\nAshvale,Ash,yes\n", {"Ashvale": [["alias", "Ash"], ["Port", "yes"]]}),
        (
            "item,itemLabel,itemDescription\nQ1,Ashvale,town\n",
            {"Ashvale": [["description", "town"]]},
        ),
        ("Ashvale,name,Ash\n", {"Ashvale": [["name", "Ash"]]}),
        ('"Brindle, Inc."\ttype\tfirm\n', {"Brindle, Inc.": [["type", "firm"]]}),
        ([{"title": "Ashvale", "type": ["town"], "id": 4}], {"Ashvale": [["type", "town"]]}),
    ],
    ids=range(16),
)
def test_name_lists_and_descriptions(cli, file, content, facts):
    assert {
        r["title"]: r["facts"] for r in cli("knowledge", "convert", file(content)).records
    } == facts


def test_a_spreadsheets_tsv_may_break_lines_inside_a_quoted_cell(cli, file):
    content = 'a\tsays\t"never closed\nb\tsays\t"one\n\n""two"""\nc\tsays\t"quoted"\n'
    values = [
        record["facts"][0][1] for record in cli("knowledge", "convert", file(content)).records
    ]
    assert values == ['"never closed', 'one\n\n"two"', '"quoted"']


def test_several_files_merge_and_their_conversion_reads_back(cli, file):
    result = cli("knowledge", "convert", file("Ashvale\ttown\n", "names"), file(FORMS["nlpcc"]))
    assert result.records == EXPECTED
    assert cli("knowledge", "convert", file(result.out)).records == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (written("{},{},{}") + "Feld,role,pilot, retired\n", "line 4: 4 fields where 3"),
        (written("{}\t{}\t{}") + "Feld\tpilot\n", "line 4: 2 fields where 3"),
        (written("{},{},{}") + '"Old Salt" Inn,type,inn\n', "line 4: not valid CSV"),
        (written("{},{},{}").encode("utf-16"), "--encoding"),
        ("a" * 1001, "over 1,000 characters"),
        ([{"town": "Ashvale"}], "line 1: no `title` or `name` among the keys (town)"),
        ("\n", "empty"),
        ("subject,predicate,object\n", "no row has all its fields"),
        ("id,name,type\n1,,town\n", "no row has a name"),
        ("subject,predicate\nAshvale,type\n", "line 1: the header has no object column"),
        ('Exported in May\n{"title": "Ashvale"}\n', "line 2: JSON starts here"),
    ],
    ids=range(11),
)
def test_refusals(cli, file, content, cause):
    result = cli("knowledge", "convert", file(content))
    assert (result.code, result.out) == (1, "")
    assert cause in result.err


def test_queries_are_literal_and_a_title_finds_itself_first(cli, tmp_path):
    cli(
        "knowledge",
        "index",
        CASES / "knowledge/query_syntax_titles.tsv",
        "--out",
        tmp_path / "index",
    )
    for entry in read_lines_of_json(CASES / "knowledge/query_syntax_titles.expected.jsonl"):
        hits = cli("knowledge", "search", tmp_path / "index", entry["title"]).records
        assert hits[0]["title"] == entry["title"]
        assert [hit["score"] for hit in hits] == sorted(
            (hit["score"] for hit in hits), reverse=True
        )
    for query in ("", "*", "-x", '"(', "\ud83d", "title:*", "字" * 100_000):
        assert cli("knowledge", "search", tmp_path / "index", query)[:2] == (0, "")


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("Ash", ["Ash", "ASH", "Ash (band)", "Ashvale", "Ash Ash Road"]),
        ("ＡＳＨＶＡＬＥ", ["Ashvale"]),
        ("岑望舒", ["岑望舒[歌手]", "岑望舒岑望舒"]),
        ("沿海", ["青岚市", "海沿"]),
        ("TOWN", ["Ashvale"]),
    ],
)
def test_titles_then_aliases_then_bm25(tmp_path, query, titles):
    facts = {"Ashvale": [("Alias", "ash"), ("type", "town")], "青岚市": [("描述", "沿海")]}
    facts["海沿"] = [("描述", "小镇名")]
    names = [
        "Ash Ash Road",
        "Ashvale",
        "Ash (band)",
        "ASH",
        "Ash",
        "岑望舒岑望舒",
        "岑望舒[歌手]",
        "海沿",
        "青岚市",
    ]
    build_index([Entry(name, facts.get(name, [])) for name in names], tmp_path / "index")
    assert [hit.title for hit in open_source(tmp_path / "index").search([query], 9)[0]] == titles


def test_a_search_by_name_finds_nothing_that_is_only_similar(tmp_path):
    entries = [Entry("Ash Road", []), Entry("Ashvale", [("alias", "ash")]), Entry("Ash", [])]
    build_index(entries, tmp_path / "index")
    found = open_source(tmp_path / "index").search(["Ash", "Road"], 9, by_name=True)
    assert [[hit.title for hit in hits] for hits in found] == [["Ash", "Ashvale"], []]


def test_types_and_descriptions_lead_an_entrys_text():
    facts = [("code", "17"), ("description", "by the sea"), ("type", "town"), ("type", "port")]
    assert Entry("Ashvale", facts).text == "type town, port; description by the sea; code 17"


def test_a_failed_build_leaves_the_old_index(cli, file, tmp_path):
    out = tmp_path / "index"
    cli("knowledge", "index", file(FORMS["tsv"]), "--out", out)
    assert cli("knowledge", "index", CASES / "knowledge/unclosed_quote.csv", "--out", out).code == 1
    assert cli("knowledge", "search", out, "Feld").records[0]["text"] == "born in Ashvale"


def test_an_index_of_names_alone_says_so_and_can_be_built_again(cli, file, tmp_path):
    out = tmp_path / "index"
    built = build_index([Entry("Ash", []), Entry("Feld", [])], out, searched=False)
    assert str(built) == "2 entries"
    assert "holds only the names" in cli("knowledge", "search", out, "Feld").err
    cli("knowledge", "index", file(FORMS["tsv"]), "--out", out)
    assert cli("knowledge", "search", out, "Feld").records[0]["title"] == "Feld"


@pytest.mark.parametrize("name", ["notes.txt", "index.json"])
def test_an_index_never_replaces_other_files(cli, file, tmp_path, name):
    kept = file("{}", f"mine/{name}")
    assert "not an index" in cli("knowledge", "index", file(FORMS["tsv"]), "--out", kept.parent).err
    assert kept.read_text() == "{}"


def test_an_index_opens_although_tantivy_writes_its_lock_late(tmp_path, monkeypatch):
    build_index([Entry("Ashvale", [])], tmp_path / "index")
    remove = os.rmdir

    def lock_then_remove(folder, **options):
        Path(folder, ".tantivy-meta.lock").touch()
        remove(folder, **options)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "rmdir", lock_then_remove)
    assert open_source(tmp_path / "index").search(["Ashvale"], 1)[0][0].title == "Ashvale"
