"""Rules are read from users' tables, and match whole tokens."""

import csv
import io
import json

import pytest
from workbooks import parquet_file, workbook

from relook.errors import RelookError
from relook.knowledge.readers.rule_files import read_rules
from relook.knowledge.rules import Rule, Rules
from relook.tokenization import Splitter

ROWS = [
    ["Label", "Name", "Pattern", "Rule", "ID"],
    ["ORG", "Brindle, Inc.", "", "", "B7"],
    ["", "the bay", "", "Never", ""],
    ["CODE", "", r"QF-\d{1,3}|QX", "always", ""],
]
READ = [
    ("Brindle, Inc.", None, "ORG", "always", "B7"),
    ("the bay", None, None, "never", None),
    (None, r"QF-\d{1,3}|QX", "CODE", "always", None),
]


def delimited(rows, mark):
    csv.writer(text := io.StringIO(), delimiter=mark).writerows(rows)
    return text.getvalue()


FORMS = {
    "csv": delimited(ROWS, ","),
    "semicolons under a title": delimited([["Our rules"], [], *ROWS], ";"),
    "tsv": delimited(ROWS, "\t"),
    "chinese": delimited([["标签", "名称", "正则表达式", "规则", "编号"], *ROWS[1:]], ","),
    "xlsx": workbook({"Names": ROWS[:3], "Empty": [], "Codes": [ROWS[0], ROWS[3]]}),
    "parquet": parquet_file({cells[0]: cells[1:] for cells in zip(*ROWS, strict=True)}),
    "json": [dict(zip(map(str.lower, ROWS[0]), row, strict=True)) for row in ROWS[1:]],
}


def matched(rules, *texts, kind="words"):
    tokens = Splitter(kind=kind).split(texts)
    start, end, rule = Rules(rules).match(tokens)
    return list(zip(tokens.strings(start, end), rule.tolist(), strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rules(file, form):
    rules = read_rules([file(FORMS[form])])
    assert [(r.name, r.pattern, r.label, r.rule, r.id) for r in rules] == READ
    assert [Rule(**json.loads(json.dumps(rule.to_dict()))) for rule in rules] == rules


def test_a_rule_knows_its_place_but_not_its_folder(file):
    rules = read_rules([file(FORMS["csv"], "secret/a.csv"), file(FORMS["xlsx"], "b.xlsx")])
    assert (rules[1].place, rules[-1].place) == ("a.csv, line 3", "b.xlsx, sheet Codes, row 2")
    assert "secret" not in json.dumps([rule.to_dict() for rule in rules])


def test_spacys_phrases_and_plain_token_patterns_are_names(file):
    patterns = [
        {"label": "ORG", "pattern": "A+ (Ashvale)", "id": "a"},
        {"label": "ORG", "pattern": [{"LOWER": "quillon"}, {"orth": "-"}, {"TEXT": "Freight"}]},
        {"label": "CODE", "regex": r"\d+"},
    ]
    rules = read_rules([file(patterns)])
    assert [(rule.id, rule.line) for rule in rules] == [("a", 1), (None, 2), (None, 3)]
    found = matched(rules, "A+ (Ashvale) paid Quillon-Freight 12")
    assert found == [("A+ (Ashvale)", 0), ("Quillon-Freight", 1), ("12", 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Ashvale,LOC\n", "line 1: the rules have no header"),
        ("name,label\nAshvale,LOC\nFeld,\n", "line 3: the rule has no label"),
        ("name,label,rule\nAshvale,LOC,nevr\n", "line 2: the rule is 'nevr'"),
        ("name,label,mode\nAshvale,LOC,never\n", "line 2: `never` stands in another column"),
        ("name,pattern,label\nAshvale,A.*,LOC\n", "both a name and a pattern"),
        ("name,label\n,LOC\n", "no name or pattern"),
        ("name,label\n',LOC\n", "can match nothing"),
        ("pattern,label\nQF(,CODE\n", r"line 2: `QF\(` is not a regular expression"),
        ("pattern,label,id\n\\d{1,3},CODE\n", "line 2: more fields than headings"),
        ([{"label": "N", "pattern": [{"LIKE_NUM": True}]}], "line 1: .*LIKE_NUM.* is not read"),
        ([{"label": "N", "pattern": [{"LOWER": "a", "OP": "?"}]}], "OP.* is not read"),
        ([{"label": "N", "pattern": [{"LOWER": {"IN": ["a"]}}]}], "IN.* is not read"),
        ([{"label": "N", "pattern": r"\d+"}], "call the key `regex`"),
        ([{"label": "N", "name": "a", "rules": "never"}], "`never` stands under 'rules'"),
    ],
    ids=range(14),
)
def test_refusals(file, content, cause):
    with pytest.raises(RelookError, match=f"input.txt.*{cause}"):
        read_rules([file(content)])


def test_names_match_however_they_are_spelt_and_overlap():
    names = ["Café Rouge", "McDonald's", "rouge", "CAFE ROUGE", "Adam", "雾港", "X"]
    rules = [Rule(pattern="never here", label="L"), *(Rule(name=n, label="L") for n in names)]
    texts = ["cafe  rouge or Ｍｃ Donalds", "", "Adams, Madam, rouges", "去雾港 x", "Cafe", "Rouge"]
    assert matched(rules, *texts) == [
        ("cafe  rouge", 1),
        ("cafe  rouge", 4),
        ("rouge", 3),
        ("Ｍｃ Donalds", 2),
        ("雾港", 6),
        ("x", 7),
        ("Rouge", 3),
    ]


@pytest.mark.parametrize(
    ("pattern", "text", "kind", "found"),
    [
        (r"\d{3}", "1234 567 89", "words", ["567"]),
        ("cat|cats", "cats scat cat", "words", ["cats", "cat"]),
        ("(?ix) cat | cats  # pets", "CATS", "words", ["CATS"]),
        (r"a|a-b", "a-b a-c", "tokens", ["a-b"]),
        (r"[a-z] \w+", "big a cat", "words", ["a cat"]),
        (r"\s*\d*\s*", "at 12 or 3", "words", ["12", "3"]),
        (r"(?<=gate )\w+$", "gate A gate B", "words", ["B"]),
        ("US", "us US", "words", ["US"]),
        (r"\d+号", "在12号门", "characters", ["12号"]),
        (r"\d{3}元", "1999元或999元", "characters", ["999元"]),
        ("Pro|Prod", "的Product和Prod版Pro2", "characters", ["Prod", "Pro"]),
    ],
)
def test_patterns_match_whole_tokens(pattern, text, kind, found):
    rules = [Rule(pattern=pattern, label="L")]
    assert matched(rules, text, "", text, kind=kind) == [(one, 0) for one in found * 2]


def test_a_name_does_not_match_inside_a_word_or_number_that_is_cut_into_characters():
    rules = [Rule(name=name, label="L") for name in ("LG", "11", "小米", "กา")]
    found = matched(rules, "ALGO的小米110", "小米11和LG", "กาแฟ", kind="characters")
    assert found == [("小米", 2), ("小米", 2), ("11", 1), ("LG", 0), ("กา", 3)]


def test_a_runaway_pattern_is_stopped_and_named(file, monkeypatch):
    monkeypatch.setattr("relook.knowledge.rules.PATTERN_SECONDS", 0.05)
    rules = read_rules([file("pattern,label\nok,L\n(a|aa)+$,L\n", "rules.csv")])
    with pytest.raises(RelookError, match=r"rules.csv, line 3: the pattern `\(a\|aa\)\+\$`"):
        matched(rules, "a" * 80 + "!")


def test_no_rules_or_no_texts_give_no_matches():
    assert matched([], "Ashvale") == []
    assert matched([Rule(name="a", label="L"), Rule(pattern="a", label="L")]) == []
