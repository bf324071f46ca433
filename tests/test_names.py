"""The name table, and matching names in texts."""

import random
import re
import unicodedata

import pytest

from relook.errors import RelookError
from relook.knowledge.entries import Entry
from relook.knowledge.names.keys import name_key
from relook.knowledge.names.matcher import NO_NAME, matcher_of, whole_words
from relook.knowledge.names.table import NameTable, NameTableWriter
from relook.tokenization import Splitter

WORDS = Splitter(kind="words")
ENTRIES = [
    Entry("McDonald's", [("type", "Chain"), ("alias", "Maccas"), ("sells", "burgers")], "C1"),
    Entry("岑望舒[歌手]", [("标签", "歌手")]),
    Entry("Ashvale (band)", [("alias", "ASHVALE")], "B1"),
    Entry("Ashvale", [("description", "a town")], "T1"),
    Entry("iron(III)", []),
]


def table_of(entries, folder):
    writer = NameTableWriter(folder)
    for entry in entries:
        writer.add(entry)
    writer.close()
    return NameTable(folder)


def matched(matcher, *texts):
    tokens = WORDS.split(texts)
    matches = matcher.match(tokens)
    return tokens.strings(matches.start, matches.end)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("McDonald's", "mcdonalds"),
        ("McDonalds", "McDonald’s"),
        ("Café Zoë", "CAFE  ZOE"),
        ("Cafe", "Cafe\u0301"),
        ("ＩＢＭ", "ibm"),
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("İzmir", "izmir"),
        ("New York", "newyork"),
        ("北京大学", "北京 大学"),
        ("ガス", "ｶﾞｽ"),
        ("서울", unicodedata.normalize("NFD", "서울")),
        ("Йорк", unicodedata.normalize("NFD", "йорк")),
        ("محمد", "مُحَمَّد"),
        ("taco", "Tacos"),
        ("club sandwich", "club sandwiches"),
        ("bakery", "bakeries"),
    ],
)
def test_spellings_of_one_name_match(name, written):
    assert matched(matcher_of([name]), f"( {written} )") == [written]
    assert matcher_of([name]).find([written, "none", ""]).tolist() == [0, NO_NAME, NO_NAME]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("कम", "काम"),
        ("ปา", "ป่า"),
        ("カス", "ガス"),
        ("мои", "мой"),
        ("art", "party"),
        ("it", "its"),
        ("Les", "less"),
        ("Tim", "times"),
        ("京", "北京"),
        ("한", "한"),
        ("'", "' '"),
    ],
)
def test_other_words_do_not_match(name, written):
    assert matched(matcher_of([name]), written) == []


def test_matches_overlap_but_keep_to_their_text_and_leave_possessives_out():
    names = matcher_of(["New York", "York", "New York Times", "Anna"])
    assert matched(names, "'New York Times'", "new", "", "york, Anna's") == [
        *("New York", "New York Times", "York", "york", "Anna")
    ]
    assert matched(names) == matched(matcher_of([]), "York") == []
    assert matched(matcher_of(["京"], shortest=1), "北京") == ["京"]


def test_a_model_that_reads_characters_matches_whole_words_and_numbers(tmp_path):
    table = table_of([Entry(name, []) for name in ("pro", "iphone", "小米11", "米")], tmp_path)
    tokens = Splitter(kind="characters").split(["新product小米110", "iphone6手机pro版小米11"])
    matches = table.match(tokens)
    assert tokens.strings(matches.start, matches.end) == ["iphone", "pro", "小米11"]


def plainly_matched(names, tokens, shortest):
    words = whole_words(tokens)[1]
    found = matcher_of(names).find(names)
    numbers = dict(zip(map(name_key, names), found, strict=True))
    assert len(set(found)) == len(numbers)
    for start in range(len(tokens)):
        text = tokens.texts[tokens.text[start]]
        for end in range(start + 1, tokens.text_offset[tokens.text[start] + 1] + 1):
            written = text[tokens.start[start] : tokens.end[end - 1]]
            edges = (text[tokens.start[n] : tokens.end[n]] for n in (start, end - 1))
            key = name_key(written)
            if not all(map(name_key, edges)) or min(len(key), len(written)) < shortest:
                continue
            if start not in words or end not in words:
                continue
            forms = [key]
            if written[-1] in "sS" and re.search("[a-rt-z]$", name_key(written[-2:-1])):
                rules = [("s", ""), ("(?:(?<=[sxzo])|(?<=[cs]h))es", ""), ("ies", "y")]
                forms += [re.sub(f"(?<=...){old}$", new, key) for old, new in rules]
            if found := [numbers[form] for form in forms if form in numbers]:
                yield start, end, found[0]


@pytest.mark.parametrize("seed", range(24))
def test_matcher_agrees_with_a_plain_search(seed):
    chance = random.Random(seed)
    parts = [*"aAsSyé' \n北京ß-1한", "e\u0301", "ies", "es", "ch", "abo", "ﬁ", "\ud800", "\u200b"]
    texts = ["".join(chance.choices(parts, k=chance.randrange(40))) for _ in range(8)]
    cuts = [(text, chance.randrange(40)) for text in texts for _ in range(40)]
    names = [text[at : at + chance.choice([1, 2, 3, 4, 5, 7, 12, 30])] for text, at in cuts]
    names += [name + "y" for name in names[::2]]
    tokens = Splitter(kind=("words", "characters", "tokens")[seed % 3]).split(texts)
    shortest = 1 + seed % 2
    matches = matcher_of(names, shortest).match(tokens)
    expected = list(plainly_matched(names, tokens, shortest))
    assert expected
    assert list(zip(matches.start, matches.end, matches.name, strict=True)) == expected


def test_table_gives_each_entry_of_a_name(tmp_path):
    table = table_of(ENTRIES, tmp_path)
    assert matched(table, "maccas, 岑望舒 and iron") == ["maccas", "岑望舒"]
    chain, singer, ashvale = table.named(["mcdonalds", "岑望舒", "ashvale"])
    assert [(e.title, e.id, e.types) for e in chain] == [("McDonald's", "C1", ["Chain"])]
    assert "burgers" in chain[0].terms
    assert "maccas" not in chain[0].terms
    assert [(e.title, e.id) for e in singer] == [("岑望舒[歌手]", None)]
    assert [(e.id, e.spellings) for e in ashvale] == [
        ("B1", ["Ashvale", "ASHVALE"]),
        ("T1", ["Ashvale"]),
    ]


def test_large_and_empty_tables(tmp_path):
    names = [f"item {n} of many" for n in range(25_000)]
    table = table_of((Entry(name, []) for name in names), tmp_path / "large")
    assert matched(table, *names[::97]) == names[::97]
    assert [entry.title for [entry] in table.named(names[::97])] == names[::97]
    assert matched(table_of([], tmp_path / "empty"), "item 1") == []


def test_same_entries_give_the_same_bytes(tmp_path):
    folders = [table_of(ENTRIES, tmp_path / name).folder for name in "ab"]
    first, second = ({file.name: file.read_bytes() for file in f.iterdir()} for f in folders)
    assert first == second


@pytest.mark.parametrize("keep", [None, 0, 0.5, 0.95])
def test_a_lost_or_cut_file_is_named(tmp_path, keep):
    for file in sorted(table_of(ENTRIES, tmp_path).folder.iterdir()):
        whole = file.read_bytes()
        file.unlink()
        if keep is not None:
            file.write_bytes(whole[: int(len(whole) * keep)])
        with pytest.raises(RelookError, match=f"{file.name}: the name table is damaged"):
            NameTable(tmp_path)
        file.write_bytes(whole)


def test_an_overwritten_record_is_named(tmp_path):
    file = table_of(ENTRIES, tmp_path).folder / "entries.jsonl"
    file.write_bytes(b"?" * file.stat().st_size)
    table = NameTable(tmp_path)
    with pytest.raises(RelookError, match=r"entries\.jsonl: the name table is damaged"):
        table.named(["Maccas"])
