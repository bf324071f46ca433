"""Lists as people keep them: any format, any order of columns, with ids and aliases."""

import gzip
import json

import pytest
from workbooks import archive, parquet_file, workbook

from relook.errors import RelookError
from relook.knowledge.readers.files import describe_files, read_entries
from relook.settings import KnowledgeSettings

HEADER = ["ID", "Name", "Category", "Synonyms", "Owner"]
ROWS = [
    ["R1", "Brindle Grill", "Chain", "BG; Brindle's", "Feld"],
    ["R2", "pad thai", "Dish", "", ""],
]
FACTS = [["type", "Chain"], ["alias", "BG"], ["alias", "Brindle's"], ["Owner", "Feld"]]
ENTRIES = [
    {"title": "Brindle Grill", "id": "R1", "facts": FACTS},
    {"title": "pad thai", "id": "R2", "facts": [["type", "Dish"]]},
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def table(header, mark=","):
    return "".join(mark.join(row) + "\n" for row in [header, *ROWS])


FORMS = {
    "csv": table(HEADER),
    "tsv under a title": "Our lists\nExported:\t2024-05-01\n\n" + table(HEADER, "\t"),
    "in a code fence": f"```csv\n{table(HEADER)}```\n",
    "joined files": table(HEADER) * 2,
    "compound": table(["vendor_id", "vendorName", "Vendor Type", "Other names (;)", "Owner"]),
    "unknown compound": table(["Outlet ID", "Outlet Name*", "Outlet Type", "AKA", "Owner"]),
    "chinese": table(["产品编号", "产品名称", "类别", "同义词", "Owner"]),
    "commas in a cell": table(HEADER).replace("BG; Brindle's", '"BG, Brindle\'s"'),
    "pandas list": table(HEADER).replace("BG; Brindle's", '"[\'BG\', ""Brindle\'s""]"'),
    "pandas index": "".join(f"{n or ''},{r}\n" for n, r in enumerate(table(HEADER).splitlines())),
    "xlsx": workbook(
        {"A": [HEADER, ROWS[0]], "Empty": [], "B": [[], ["", *HEADER], ["", *ROWS[1]]]}
    ),
    "compressed xlsx": gzip.compress(workbook({"A": [["Our lists"], HEADER, *ROWS]})),
    "parquet": parquet_file(
        {key: [r[key] for r in RECORDS] for key in HEADER} | {"Synonyms": [["BG", "Brindle's"], []]}
    ),
    "json lines": RECORDS,
    "json array": json.dumps(RECORDS, indent=1),
    "json in a wrapper": json.dumps({"version": 2, "entities": RECORDS}),
    "json by id": json.dumps({r["ID"]: {k: r[k] for k in HEADER[1:]} for r in RECORDS}, indent=1),
    "json rows": json.dumps([HEADER, *ROWS]),
    "its own conversion": ENTRIES,
}


def entries(*paths, **settings):
    read = read_entries(KnowledgeSettings(files=list(map(str, paths)), **settings))
    return [(entry.title, entry.id, entry.text) for entry in read]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_entries(cli, file, form):
    result = cli("knowledge", "convert", file(FORMS[form]))
    assert (result.records, result.err) == (ENTRIES, "")


@pytest.mark.parametrize(
    ("content", "types"),
    [
        ("Cuisine,Dish,Chain\nThai,pad thai,Subway\n", "Cuisine Dish Chain"),
        ("cuisine,dish,chain\nthai,pad thai,subway\ngreek,,\n", "cuisine dish chain cuisine"),
        ("Ship,Pilot,Quay\nHeron,Feld,North\n,Tosk,\n", "Ship Pilot Quay Pilot"),
        ("Cuisine;Dish\nThai;pad thai\nGreek;\n", "Cuisine Dish Cuisine"),
        ("人名,地名,机构名\n岑望舒,青岚市,鹿鸣集团\n", "人名 地名 机构名"),
        ("菜系,菜名,连锁店\n川菜,水煮鱼,鹿鸣居\n粤菜,,\n", "菜系 菜名 连锁店 菜系"),
        (workbook({"A": [["Cuisine"], ["Thai"]], "B": [["Dishes"], ["pho"]]}), "Cuisine Dishes"),
        ('{"Cuisine": ["Thai"], "Dish": ["pho", "laksa"]}', "Cuisine Dish Dish"),
    ],
    ids=range(8),
)
def test_with_one_column_a_list_each_heading_is_a_type(file, content, types):
    assert [text for _, _, text in entries(file(content))] == [f"type {t}" for t in types.split()]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Ashvale,type,city\nFeld,born in,Ashvale\n", ["type city", "born in Ashvale"]),
        ("Ashvale,name,Ash\nFeld,born in,Ashvale\n", ["name Ash", "born in Ashvale"]),
        ("city,type,place\ntown,type,place\n", ["type place", "type place"]),
        ("青岚市,类型,城市\n雾溪镇,特产,米糕\n", ["类型 城市", "特产 米糕"]),
        ("Say My Name,film\nHeat,film\n", ["type film", "type film"]),
        ("Restaurant\nHeat\n", ["", ""]),
        ("小米 8\n小米 9\n", ["", ""]),
        ("A320,aircraft\nA330,aircraft\n", ["type aircraft", "type aircraft"]),
        ("青岚市\t120\tns\n岑望舒\t3\tnr\n", ["type ns", "type nr"]),
        ("Symbol,Name,Sector\nQFR,Quillon,Shipping\n", ["Symbol QFR; Sector Shipping"]),
        ("Name,City ID\nHeron,7\nBrindle,7\n", ["City ID 7", "City ID 7"]),
        ("Restaurant,Cuisine,City\nHeron,Thai,A\nBay,Thai,A\n", ["Cuisine Thai; City A"] * 2),
        ("| Name | Type |\n|---|---|\n| Heron | ship |\n", ["type ship"]),
        (workbook({"A": [["", "Heron", "ship"], ["", "Tern"]]}), ["type ship", ""]),
        ("青岚市,标签,地名\n雾溪镇,特产,米糕\n", ["标签 地名", "特产 米糕"]),
        ("青岚,中文名,青岚市\n雾溪镇,特产,米糕\n", ["中文名 青岚市", "特产 米糕"]),
        ("所在地,名称,规模\n青岚市,鹿鸣集团,大\n", ["所在地 青岚市; 规模 大"]),
    ],
    ids=range(17),
)
def test_a_header_is_told_from_data(file, content, expected):
    assert [text for _, _, text in entries(file(content))] == expected


@pytest.mark.parametrize(
    ("cell", "aliases"),
    [
        ("雾城、岚州，青城", ["雾城", "岚州", "青城"]),
        ("Ash\nOld Ash", ["Ash", "Old Ash"]),
        ("Feld, Orrin|O. Feld", ["Feld, Orrin", "O. Feld"]),
        ("1,2-diol, Brindle, Inc., AC/DC", ["1,2-diol", "Brindle, Inc.", "AC/DC"]),
    ],
)
def test_aliases_share_a_cell(file, cell, aliases):
    settings = KnowledgeSettings(files=[str(file(f'name,aliases\nAshvale,"{cell}"\n'))])
    assert next(read_entries(settings)).aliases == aliases


def test_rows_merge_by_id_and_namesakes_stay_apart(file):
    towns = file("id,name\nT1,Ashvale\nT2,Ashvale\nT3,Eddish\nN/A,Fen\nN/A,Bay\n", "towns")
    more = file("name,id\nOld Ash,T1\n", "more")
    facts = file("Eddish,type,port\nAshvale,type,town\n", "facts")
    assert entries(towns, more, facts) == [
        ("Ashvale", "T1", "alias Old Ash"),
        ("Ashvale", "T2", ""),
        ("Eddish", "T3", "type port"),
        ("Fen", None, ""),
        ("Bay", None, ""),
        ("Ashvale", None, "type town"),
    ]


def test_sheets_that_each_count_from_one_do_not_merge(file):
    sheets = {
        "Sheet1": [["id", "name"], [1, "Ashvale"], [1, "Old Ash"]],
        "Sheet2": [["id", "name"], [1, "Heron"]],
        "Sheet3": [["id", "name", "people"], [1, "Ashvale", 1500]],
    }
    expected = [("Ashvale", "1", "alias Old Ash; people 1500"), ("Heron", "1", "")]
    assert entries(file(workbook(sheets))) == expected


def test_with_a_sheet_for_each_type_its_name_is_the_type(file):
    sheets = {"Town": [["id", "name"], [1, "Ashvale"]], "船": [["Heron"], ["Tern"]]}
    expected = [
        ("Ashvale", "1", "type Town"),
        ("Heron", None, "type 船"),
        ("Tern", None, "type 船"),
    ]
    assert entries(file(workbook(sheets))) == expected
    assert entries(file(workbook({"Town": sheets["Town"]}))) == [("Ashvale", "1", "")]


def test_a_teams_workbook_keeps_its_ids_and_types(file):
    sheets = {
        "餐厅": [["序号", "门店编号", "餐厅名称", "类别"], [1, "S01", "雾港楼", "老字号"]],
        "地区": [["菜系", "商圈"], ["川菜", "青岚"], ["粤菜", ""]],
        "Amenity": [["Name"], ["terrace"]],
        "Extra": [["Name", "Seats"], ["雾港楼", 40]],
    }
    assert entries(file(workbook(sheets))) == [
        ("雾港楼", "S01", "type 老字号; Seats 40"),
        ("川菜", None, "type 菜系"),
        ("青岚", None, "type 商圈"),
        ("粤菜", None, "type 菜系"),
        ("terrace", None, "type Amenity"),
    ]


@pytest.mark.parametrize(
    ("content", "titles"),
    [
        ("ID,Name,Type\nA1,Heron,ship\nTotal,1,\n", ["Heron"]),
        ('Name,Type,Tons\nHeron,ship,1200\nGrand total:,,"1,200"\n', ["Heron"]),
        ("名称,类型,数量\n雾港,港口,3\n合计,,3\n", ["雾港"]),
        ("Name,Type,Staff\nShell,firm,9\nTotal,firm,7\n", ["Shell", "Total"]),
        ("Name,ID\nShell,1\nTotal,2\n", ["Shell", "Total"]),
        ("Name\nShell\nTotal\n", ["Shell", "Total"]),
    ],
)
def test_a_row_of_totals_is_no_entry(cli, file, content, titles):
    result = cli("knowledge", "convert", file(content, "names.csv"))
    assert [record["title"] for record in result.records] == titles
    assert ("left out as a total" in result.err) == (len(titles) == 1)


def test_merged_cells_fill_their_rows_and_a_sheet_of_notes_is_left_out(cli, file):
    sheets = {"Read me": [["Ask Feld"]], "A": [["Type", "Name"], ["ship", "Heron"], ["", "Tern"]]}
    result = cli("knowledge", "convert", file(workbook(sheets, merged=["A2:A3"])))
    assert result.records == [{"title": t, "facts": [["type", "ship"]]} for t in ("Heron", "Tern")]
    assert "sheet Read me: left out as notes" in result.err


def test_the_columns_setting_settles_the_rest(file):
    odd = file("Ref,Outlet,Style,Nicks,Owner,Name\n7,Heron,inn,H|Her,Feld,x\n", "odd")
    plain = file([{"name": "Tern", "Owner": "Tosk"}], "plain")
    columns = {"name": "outlet", "id": "Ref", "type": "Style", "aliases": "Nicks"}
    assert entries(odd, plain, columns=columns | {"ignore": ["Owner"]}) == [
        ("Heron", "7", "type inn; alias H, Her; Name x"),
        ("Tern", None, ""),
    ]
    bare = file("9900001\tAshvale\t51.1\tOld Ash,Ash Harbour\n")
    assert entries(bare, columns={"id": 1, "name": 2, "aliases": 4}) == [
        ("Ashvale", "9900001", "alias Old Ash, Ash Harbour")
    ]
    assert entries(file("Ashvale,T1\n"), columns={"id": 2}) == [("Ashvale", "T1", "")]
    with pytest.raises(RelookError, match=r"'Ownr', which is not among the headings \(name, Owner"):
        entries(plain, columns={"ignore": ["Ownr"]})


def test_files_are_described_from_their_start(file):
    path = file(table(HEADER) + "R3,Tern,Dish,,\n" * 500 + '"never closed')
    assert list(describe_files(KnowledgeSettings(files=[str(path)]))) == [
        f"{path}:",
        "  ID: id",
        "  Name: name",
        "  Category: type",
        "  Synonyms: aliases",
        "  Owner: a fact",
        "  For example: Brindle Grill (id R1; type Chain; alias BG, Brindle's; Owner Feld)",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,label,rule\nHeron,SHIP,always\nthe bay,,never\n", "line 3: this is a rule"),
        (b"%PDF-1.7\n\xe2\xe3", "a PDF document"),
        (archive({"word/document.xml": ""}), "a Word document"),
        (archive({"names.csv": ""}), "a ZIP archive (of names.csv)"),
        (FORMS["xlsx"][:300], "a damaged workbook"),
        (FORMS["parquet"][:300], "a damaged Parquet file"),
        (workbook({"A": []}), "no sheet holds names"),
        (workbook({"A": [["Q1", "Heron"], ["Q2", "Tern"]]}), "sheet A, row 1: the first column"),
        ('<?xml version="1.0"?>\n<names/>\n', "XML"),
        ('<http://e.org/a> <http://e.org/b> "Ash" .\n', "RDF (N-Triples)"),
        ("nlu:\n- lookup: towns\n", "YAML"),
        ("The ferry left Ashvale at dawn today.\n", "sentences, not names"),
        ([{"text": "Feld sailed", "entities": []}], "among the keys (text, entities)"),
        ('{"Ashvale": ["Ash"], "Feld": ["OF"]}', "among the keys (Ashvale, Feld)"),
        ("id,type\n1,town\n2,port\n", "no heading says which column holds the names"),
        ("Ship,Pilot,Quay\nHeron,Feld,North\nTern,Tosk,South\n", "a header or a triple"),
        ("id,name\n4.00638E+12,Heron\n", "line 2: a spreadsheet has rounded the id"),
        ("source,target\nHeron,Tern\n", "no predicate column"),
        ("Cuisine,Dish,Seen\nThai,pho,yes\n,gyro,yes\n", "knowledge.columns.ignore"),
        ("Mirela\tB-PER\nTosk\tI-PER\n", "a CoNLL corpus"),
    ],
    ids=range(20),
)
def test_what_is_not_understood_is_refused_with_its_cause(cli, file, content, cause):
    result = cli("knowledge", "convert", file(content))
    assert (result.code, result.out, len(result.err.splitlines())) == (1, "", 1)
    assert "input.txt" in result.err
    assert cause in result.err
