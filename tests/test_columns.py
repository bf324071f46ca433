import bz2
import csv
import gzip
import io
import json
import lzma
import re

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet
from support import CASES, marked
from workbooks import workbook

SENTENCES = [
    [("Orrin", "B-PER"), ("Feld", "I-PER"), (",", "O"), ("of", "O"), ("Ashvale", "B-LOC")],
    [("12", "O"), ("Brindle", "B-ORG"), ("boats", "O")],
]
EXPECTED = [
    marked(text).to_dict()
    for text in ("[Orrin Feld|PER] , of [Ashvale|LOC]", "12 [Brindle|ORG] boats")
]


def written(row, above="", between="\n", end="\n"):
    blocks = (
        above.format(s=s)
        + "".join(
            row.format(word=w, tag=t, n=n, s=s) + "\n" for n, (w, t) in enumerate(sentence, 1)
        )
        for s, sentence in enumerate(SENTENCES)
    )
    return between.join(blocks).replace("\n", end)


def by_sentence(cell, header=(), **options):
    text = io.StringIO()
    rows = [[cell(list(column)) for column in zip(*s, strict=True)] for s in SENTENCES]
    csv.writer(text, **options).writerows([*([header] if header else []), *rows])
    return text.getvalue()


def as_numpy_prints(items):
    return np.array2string(np.array(items), max_line_width=20)


def parquet_of(columns):
    sink = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), sink)
    return sink.getvalue()


ROWS = [(s, *pair) for s, sentence in enumerate(SENTENCES) for pair in sentence]
PLAIN = written("{word}\t{tag}")
FORMS = {
    "spaces": written("  {word}   {tag} "),
    "cr": written("{word} {tag}", end="\r"),
    "blank lines": "\n\n" + written("{word}\t{tag}\t\t", between="\t\n \n"),
    "tag first": written("{tag}\t{word}"),
    "tag in the middle": written("{word} {tag} NN B-NP"),
    "universal ner": written(
        "{n}\t{word}\t{tag}\t-\t-", above="# sent_id = {s}\n# text = O B-12\n"
    ),
    "comments": written("{word} {tag}", above="# sentence {s}\n"),
    "label studio": "-DOCSTART- -X- O\n" + written("{word} -X- _ {tag}"),
    "csv": "Export of May\n\nToken,Tag\n" + written('"{word}",{tag}', between=",\n"),
    "semicolons": written("{word};{tag}"),
    "sentence ids": "Sentence #\tWord\tPOS\tTag\n" + written("{s}\t{word}\tNN\t{tag}", between=""),
    "lower case": PLAIN.replace("\tB-", "\tb-").replace("\tI-", "\ti-").replace("\tO", "\to"),
    "bilou": PLAIN.replace("I-PER", "L-PER").replace("B-LOC", "U-LOC"),
    "bare io": re.sub("[BI]-", "", PLAIN),
    "suffixed": re.sub(r"([BI])-(\w+)", r"\2-\1", PLAIN),
    "webanno ids": written("{s}-{n}\t{n}-9\t{word}\t{tag}"),
    "document ids": "doc_id,word,sentiment,tag\n" + written('d{s},"{word}",{n},{tag}', between=""),
    "io": PLAIN.replace("B-", "I-"),
    "other for outside": re.sub("[BI]-", "", PLAIN).replace("\tO\n", "\tOther\n"),
    "zero for outside": PLAIN.replace("\tO\n", "\t0\n"),
    "as R writes": '"word" "tag"\n' + written('"{word}" "{tag}"'),
    "as Excel writes": PLAIN.replace(",", '","'),
    "ids after the tags": written("{word}\t{tag}\ts{s}", between=""),
    "ids under any heading": "Satz;Word;Tag\n" + written("S{s};{word};{tag}", between=""),
    "an empty row after each": "sentence,word,tag\n\n"
    + written('{s},"{word}",{tag}', between="", end="\r\r\n"),
    "a stray empty row": written("{s}\t{word}\t{tag}", between="").replace("\n", "\n\n", 1),
    "document ids and empty rows": written("d1\t{word}\t{tag}"),
    "unknown headings": "Satz;Wort;Art\n"
    + re.sub("[BI]-", "", written("{s};{word};{tag}", between="")),
    "token numbers alone": written("{n} {word} {tag}", between=""),
    "joined with a BOM": written("{word} {tag}", above="\ufeff", between=""),
    "joined with a header": written("{word} {tag}", above="word tag\n", between=""),
    "joined with a header in capitals": "word tag\n"
    + written("{word} {tag}", between="WORD TAG\n"),
    "an id in full width": written("{s}\t{word}\t{tag}", between="").replace("0", "\uff10", 1),
    "notes above, and spaces after commas": "Exported in May\nBy the team\n\nid, word, tag\n"
    + written('{s}, "{word}", {tag}', between=""),
    "tokens with their offsets": "text,start,end,label\n" + written('"{word}",{n}0,{n}5,{tag}'),
    "sentence rows": by_sentence(" ".join, delimiter=";"),
    "json lists": by_sentence(json.dumps, delimiter="\t"),
    "python lists": by_sentence(repr, ("a", "labels"), delimiter="\t"),
    "numpy lists": by_sentence(as_numpy_prints, ("tokens", "ner_tags")),
    "numpy lists and tabs": by_sentence(as_numpy_prints, delimiter="\t"),
    "lists of numpy strings": by_sentence(lambda items: repr(list(np.array(items)))),
    "flat parquet": parquet_of(
        dict(zip(("id", "word", "tag"), zip(*ROWS, strict=True), strict=True))
    ),
    "workbook": workbook({"Sheet1": [["Word", "Tag"], *SENTENCES[0], [], *SENTENCES[1]]}),
    "gzip": gzip.compress(PLAIN.encode()),
    "xz": lzma.compress(PLAIN.encode()),
    "bzip2": bz2.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(cli, file, form):
    result = cli("convert", file(FORMS[form]))
    assert (result.records, result.err) == (EXPECTED, "")


def test_two_tag_columns_need_a_choice(cli, file):
    path = file(written("{word}\t{tag}\tB-OTHER"))
    assert "--tag-column" in cli("convert", path).err
    assert cli("convert", path, "--tag-column", 2).records == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a O\nb O\nNew York B-LOC\n", "line 3: 3 columns"),
        ("a\tO\nb\tB-PER\nc\tPER\n", 'line 3: "PER" in column 2'),
        ("#tbt\na\tO\n", 'line 1: token "#tbt" has no tag'),
        ("\n\n", "no labelled texts"),
        (gzip.compress(PLAIN.encode())[:-12], "cannot be read"),
        (gzip.compress(PLAIN.encode())[:20] + b"\xff" * 40, "cannot be read"),
        (lzma.compress(PLAIN.encode())[:40] + b"\xff" * 40, "cannot be read"),
        (PLAIN.encode("utf-16"), "--encoding"),
        (PLAIN.encode("utf-16-le"), "--encoding"),
        ("#MeToo\t0\nis\tO\nRome\tB-LOC\n", 'line 1: "0" in column 2'),
        ("a O\nb O\nJackie O B-PER\n", "line 3: 3 columns"),
        ('a,O\n",O\nb,B-PER\n",O\n', "line 2: a quote is not closed"),
        ("a b\tO O\nc d e\tO B-PER\nf g\tO O\n", "line 2: 3 tokens but 2 tags"),
        ("text,label\nFog closed the port,weather\nFeld left at dawn,other\n", "whole texts"),
        ("tokens,ner_tags\n\"['a', 'b']\",\"[1, 0]\"\n", "--tag-names"),
        ("Orrin NNP\nleft VBD\n- -\nnow RB\n", 'line 1: "NNP" in column 2'),
        ("1\tOrrin\t_\n2\tleft\tSpaceAfter=No\n3\t.\t_\n", 'line 2: "SpaceAfter=No"'),
    ],
    ids=range(17),
)
def test_refusals(cli, file, content, cause):
    result = cli("convert", file(content))
    assert (result.code, result.out) == (1, "")
    assert cause in result.err


def test_the_encoding_is_a_setting(cli, file):
    assert cli("convert", file(PLAIN.encode("utf-16")), "--encoding", "utf-16").records == EXPECTED
    (record,) = cli("convert", CASES / "corpus/zh_gbk.conll", "--encoding", "gbk").records
    assert record["text"].startswith("岑望舒")
    assert "should be a text encoding" in cli("convert", file(PLAIN), "--encoding", "hex").err


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("买 了 iPhone 15 手 机", "买了iPhone15手机"),
        ("我们 在 青岚市", "我们 在 青岚市"),
        ("A1 B2", "A1 B2"),
    ],
)
def test_only_character_level_chinese_is_joined_without_spaces(cli, file, tokens, text):
    assert (
        cli("convert", file("".join(f"{t}\tO\n" for t in tokens.split()))).records[0]["text"]
        == text
    )


def test_a_missing_b_tag_is_a_warning_except_in_iob1(cli):
    assert "without a B- tag" in cli("convert", CASES / "corpus/zh_ill_formed_iob2.conll").err
    assert cli("convert", CASES / "corpus/conll_iob1_docstart.conll").err == ""


@pytest.mark.parametrize(
    ("content", "options", "markup"),
    [
        ("Orrin B\nFeld I\nleft O\n", [], "[Orrin Feld|ENTITY] left"),
        ("Orrin 1\nFeld 1\nleft 0\n", ["--tag-names", "O,PER"], "[Orrin Feld|PER] left"),
        ("青岚市到了\tB-LOC I-LOC I-LOC O O\n", [], "[青岚市|LOC]到了"),
        ("word PER\nleft O\nFeld PER\n", [], "[word|PER] left [Feld|PER]"),
        ("Orrin OTHER\nleft O\n", [], "[Orrin|OTHER] left"),
        ("Orrin B-B-PER\nFeld B-I-PER\nleft O\n", [], "[Orrin Feld|PER] left"),
        ("서\tB-LOC\n울\tI-LOC\n에\tO\n \tO\n감\tO\n", [], "[서울|LOC]에 감"),
    ],
)
def test_rarer_tags_and_tokens(cli, file, content, options, markup):
    assert cli("convert", file(content), *options).records == [marked(markup).to_dict()]


def test_lists_are_sentences_even_if_most_hold_one_word(cli, file):
    rows = "tokens,tags\n['go'],['O']\n['Ely'],['B-LOC']\n['to' 'Ely'],['O' 'B-LOC']\n"
    records = cli("convert", file(rows, "queries.csv")).records
    found = [(record["text"], len(record["entities"])) for record in records]
    assert found == [("go", 0), ("Ely", 1), ("to Ely", 1)]


@pytest.mark.parametrize(
    "content",
    [
        "text,label\ngreat phone,O\nbad battery,B\nok,O\n",
        "id,text,label\n1,好评,O\n2,质量差,B\n3,还行,O\n",
        "doc_id,text,label\n1,fine,other\n2,awful,spam\n3,ok,other\n",
        "great phone\tO\nbad battery\tB\nok\tO\n",
    ],
)
def test_texts_with_classes_are_not_taken_for_a_sentence(cli, file, content):
    result = cli("convert", file(content))
    assert (result.code, "whole text with its class" in result.err) == (1, True)
    assert cli("convert", file(content), "--token-column", result.err[-2]).code == 0


@pytest.mark.parametrize("row", ["{s}\t{word}\tO\n", "{word}\tO\t{s}\n"])
@pytest.mark.parametrize(
    ("ids", "line"), [("111191122223333", 5), ("111121122223333", 5), ("111111922223333", 7)]
)
def test_a_mistyped_sentence_id_is_refused_at_its_line(cli, file, row, ids, line):
    rows = (row.format(s=s, word=word) for s, word in zip(ids, "abcdefghijklmno", strict=True))
    result = cli("convert", file("".join(rows)))
    assert (result.code, f"line {line}: the id" in result.err) == (1, True)


@pytest.mark.parametrize(("ids", "count"), [("1112333", 3), ("11221121122", 6), ("7771444", 3)])
def test_a_sentence_may_have_one_token(cli, file, ids, count):
    rows = "".join(f"{s},w{n},O\n" for n, s in enumerate(ids))
    assert len(cli("convert", file(f"sentence_id,word,tag\n{rows}")).records) == count


SPANNED = [' "Ahoy", said\r\n[Feld|PER] of [Ely|LOC]', "No one", "[岑望舒|PER]到了"]
# Sorted by label, so that a text's rows stand apart.
SPAN_ROWS = sorted(
    ([d.text, e.start, e.end, e.label] for d in map(marked, SPANNED) for e in d.entities),
    key=lambda row: row[3],
    reverse=True,
)
SPAN_ROWS.insert(1, ["No one", "", "", ""])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "header", ["text,start,end,label", "Sentence,Start Offset,end_char,Type", "文本,起始,结束,类型"]
)
def test_a_table_of_spans_is_read_with_its_texts_exact(cli, file, header, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["May"], header.split(","), *SPAN_ROWS])
    result = cli("convert", file(f"\ufeff{text.getvalue()}".encode()))
    assert (result.records, result.err) == ([marked(one).to_dict() for one in SPANNED], "")


def test_a_workbook_of_spans_gives_ids_and_leaves_its_notes_out(cli, file):
    rows = [["id", "text", "start", "end", "label", "kb_id"], [1, "To Ely", 3, 6, "LOC", 71]]
    result = cli("convert", file(workbook({"Notes": [["Made in May"]], "Spans": rows})))
    assert result.records[0]["entities"] == [{"start": 3, "end": 6, "label": "LOC", "id": "71"}]
    assert "sheet Notes: a sheet of one column" in result.err


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("To Ely,Ely,3,5,LOC", "inclusive"),
        ("To Ely,Ely,3,,LOC", "end is missing"),
        ("Oh, Ely,Ely,4,7,LOC", "6 cells under 5 headings"),
    ],
)
def test_a_fault_in_a_table_of_spans_is_placed(cli, file, row, cause):
    result = cli("convert", file(f"sentence,text,start,end,label\nEly,Ely,0,3,LOC\n{row}\n"))
    assert (result.code, "line 3: " in result.err, cause in result.err) == (1, True, True)


def test_a_long_document_fits_in_one_row(cli, file):
    (record,) = cli("convert", file(f"text,tags\n{'harbour ' * 20_000},{'O ' * 20_000}\n")).records
    assert len(record["text"].split()) == 20_000
