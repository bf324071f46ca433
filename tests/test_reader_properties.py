"""Readers give back what was written, and no input ends in a traceback."""

import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, marked
from test_exports import EXPORTS

LABELS = st.sampled_from(["PER", "creative-work", "地点"])
WORDS = st.text("abcXYZ#\"',;|é😀1-", min_size=1, max_size=5).map("w{}".format)
SENTENCES = st.lists(
    st.lists(
        st.tuples(st.lists(WORDS, min_size=1, max_size=3), st.none() | LABELS),
        min_size=1,
        max_size=5,
    ),
    min_size=1,
    max_size=4,
)
GAPS = st.sampled_from([" ", "\r\n", " 🎉🎉 ", "\n\u3000"])


def document(sentence, gap=" "):
    parts = (" ".join(words).replace("|", "/") for words, _ in sentence)
    return marked(
        gap.join(
            f"[{p}|{label}]" if label else p for p, (_, label) in zip(parts, sentence, strict=True)
        )
    )


@given(SENTENCES, st.sampled_from(["BIIB", "BIES", "BMES", "BILU"]), st.sampled_from(" \t"))
def test_column_files_round_trip(cli, file, sentences, scheme, separator):
    lines = []
    for sentence in sentences:
        for words, label in sentence:
            prefixes = (
                scheme[0] + scheme[1] * (len(words) - 2) + scheme[2] if words[1:] else scheme[3]
            )
            tags = [f"{prefix}-{label}" if label else "O" for prefix in prefixes]
            lines += [w.replace("|", "/") + separator + t for w, t in zip(words, tags, strict=True)]
        lines.append("")
    assert cli("convert", file("\n".join(lines))).records == [
        document(s).to_dict() for s in sentences
    ]


@given(SENTENCES, GAPS)
def test_canonical_lines_round_trip(cli, file, sentences, gap):
    records = [document(sentence, gap).to_dict() for sentence in sentences]
    assert cli("convert", file(records)).records == records


@given(SENTENCES, GAPS, st.sampled_from(["code-points", "utf-16", "crlf-once", "utf-16-crlf-once"]))
def test_offsets_round_trip_in_every_way_of_counting(cli, file, sentences, gap, way):
    def count(text):
        text = text.replace("\r\n", "\n") if "crlf" in way else text
        return len(text.encode("utf-16-le")) // 2 if "utf-16" in way else len(text)

    documents = [document(sentence, gap) for sentence in sentences]
    export = [
        {
            "text": d.text,
            "label": [
                [count(d.text[: e.start]), count(d.text[: e.end]), e.label] for e in d.entities
            ],
        }
        for d in documents
    ]
    assert cli("convert", file(export), "--offsets", way).records == [
        d.to_dict() for d in documents
    ]


FIELDS = st.text('ab,;"\t\n |青0', max_size=6).map("x{}x".format)


@given(st.lists(st.tuples(FIELDS, FIELDS, FIELDS), min_size=1, max_size=8), st.sampled_from(",;"))
def test_triples_round_trip(cli, file, triples, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("subject", "predicate", "object"), *triples])
    expected = {}
    for title, *fact in dict.fromkeys(triples):
        expected.setdefault(title, []).append(fact)
    records = cli("knowledge", "convert", file(text.getvalue())).records
    assert [(record["title"], record["facts"]) for record in records] == list(expected.items())


def check_no_traceback(cli, path):
    for command in (["convert"], ["knowledge", "convert"]):
        result = cli(*command, path)
        assert result.code == 0 or str(path.parent) in result.err.splitlines()[-1]


FILES = [path for path in sorted(CASES.glob("*/*.*")) if len(path.suffixes) == 1]
JUNK = st.binary(max_size=4) | st.sampled_from(
    [b"\t", b"\n", b'"', b" ", b"-1", b"[", b"\0", b"\\ud83d"]
)


@settings(max_examples=200)
@given(st.sampled_from(FILES), st.floats(0, 1), st.integers(0, 30), JUNK)
def test_damaged_files_end_in_a_result_or_a_message(cli, file, source, where, cut, junk):
    content = source.read_bytes()
    at = int(where * len(content))
    check_no_traceback(cli, file(content[:at] + junk + content[at + cut :]))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 20) | st.sampled_from(["", "a", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["start", "text"]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(
    st.sampled_from([*EXPORTS.values(), [{"title": "a", "text": "b", "aliases": ["c"]}]]),
    VALUES,
    st.data(),
)
def test_records_of_the_wrong_shape_end_in_a_result_or_a_message(cli, file, export, value, data):
    records = node = json.loads(json.dumps(export))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if (
            not (node[key] and isinstance(node[key], dict | list))
            or data.draw(st.integers(0, 3)) == 0
        ):
            break
        node = node[key]
    node[key] = value
    check_no_traceback(cli, file(records))
