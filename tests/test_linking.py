"""Which entry a mention is linked to."""

import json
import random
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from test_names import table_of

from relook.document import Document, Entity
from relook.inference.linking import Linker, default_state
from relook.knowledge.entries import Entry
from relook.metrics import link_counts
from relook.training.linking import fit_linker


def entry(title, id, kind, *aliases, about=""):
    facts = [("type", kind), ("description", about), *(("alias", alias) for alias in aliases)]
    return Entry(title, [fact for fact in facts if fact[1]], id)


ENTRIES = [
    entry("Myocardial Infarction", "D1", "disease", "heart attack"),
    entry("Acute Myocardial Infarction", "D2", "disease"),
    entry("Seizures", "D3", "disease"),
    entry("Chronic Viral Hepatitis Infection of Type B", "D4", "disease"),
    entry("Intracranial Hypertension", "D5", "disease"),
    entry("Mercury", "C1", "chemical"),
    entry("Nitric Oxide Synthase", "C2", "chemical"),
    entry("Mercury[planet]", "P1", "planet"),
    entry("Ashvale", "T1", "town", about="a harbour in the north"),
    entry("Ashvale (Kent)", "T2", "town", about="a mining town"),
    entry("Belmont (Kent)", "T3", "town"),
    entry("Belmont (Fife)", "T4", "town"),
    entry("北京大学", "U1", "大学"),
    entry("中国科学技术大学", "U2", "大学"),
    entry("Zed", "Z1", ""),
    entry("Nameless", None, "town"),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return table_of(ENTRIES, tmp_path_factory.mktemp("names"))


def marked(written):
    """From `a {mention|label} or {mention|label|id}`."""
    text, entities = "", []
    for n, part in enumerate(re.split("[{}]", written)):
        if n % 2:
            part, label, id = [*part.split("|"), None][:3]
            entities.append(Entity(len(text), len(text) + len(part), label, part, id=id))
        text += part
    return Document(text, entities)


def ids(table, written, state=None):
    state = json.loads(json.dumps(state or default_state({"大学": "ORG"})))
    [document] = Linker(table, state).link([marked(written)])
    return [entity.id for entity in document.entities]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{HEART ATTACKS|Disease}", ["D1"]),
        ("{mercury|Chemical} on {Mercury|Planet}, {Mercury|Person}", ["C1", "P1", None]),
        ("{zed|Anything}, {Nameless|Town}, {nothing|Town}", ["Z1", None, None]),
        # Namesakes.
        ("mining in {Ashvale|Town}", ["T2"]),
        ("the harbour of {Ashvale|Town}", ["T1"]),
        ("{Belmont|Town} in Fife", ["T4"]),
        ("{Belmont|Town} in a county", [None]),
        # Abbreviations.
        ("{MI|Disease}: {myocardial infarction|Disease} ({MI|Disease})", ["D1"] * 3),
        ("myocardial infarctions (MIs), one {MI|Disease}, {acute MI|Disease}", ["D1", "D2"]),
        ("{MI|Disease} (myocardial infarction)", ["D1"]),
        ("{MI|Disease} and {seizures|Disease} ({MI|Disease})", [None, "D3", None]),
        ("nitric oxide synthase ({NOS|Chemical}) makes {NO|Chemical}", ["C2", None]),
        ("{北京大学|ORG}（以下简称“{北大|ORG}”）", ["U1", "U1"]),
        # Nearest names.
        ("a {seizure|Disease} or {myocardial-infarction|Disease}", ["D3", "D1"]),
        ("{intracranial hypotension|Disease}", [None]),
        ("{chronic viral hepatitis infection of type C|Disease}", [None]),
    ],
)
def test_links_without_training(table, written, expected):
    assert ids(table, written) == expected


def test_a_link_adds_only_the_id_and_title(table):
    document = marked("{heart attack|Disease}, {Mercury|Chemical|D3}, {Mercury|Chemical|mine}")
    document.entities[0] = replace(document.entities[0], score=0.5)
    first, second, third = document.entities
    assert Linker(table).link([document])[0].entities == [
        replace(first, id="D1", name="Myocardial Infarction"),
        replace(second, name="Seizures"),
        third,
    ]
    assert first.id is None


def test_rows_of_two_tables_with_one_number_keep_their_own_titles(tmp_path):
    table = table_of([entry("Taco", "1", "dish"), entry("Subway", "1", "chain")], tmp_path)
    document = marked("{tacos|X|1}, {subway|X|1}, {the sub shop|Chain|1}, {other|X|1}")
    [linked] = Linker(table).link([document])
    assert [entity.name for entity in linked.entities] == ["Taco", "Subway", "Subway", None]


def test_a_definition_holds_only_in_its_own_text(table):
    documents = [marked("myocardial infarction ({MI|Disease})"), marked("{MI|Disease}")]
    assert [one.entities[0].id for one in Linker(table).link(documents)] == ["D1", None]


def test_training_links_come_first_while_the_table_has_their_id(table, tmp_path):
    train = [marked("{fits|Disease|D3} and a {heart attack|Disease|D2}")]
    state, written = fit_linker(table, train, [], {}), "{Fits|Disease}, {heart attack|Disease}"
    assert ids(table, written, state) == ["D3", "D2"]
    assert ids(table_of(ENTRIES[:1], tmp_path), written, state) == [None, "D1"]


def test_a_name_that_training_links_both_ways_is_left_to_its_context(table):
    state = fit_linker(table, [marked("{Ashvale|Town|T1}, {Ashvale|Town|T2}")], [], {})
    assert ids(table, "mining in {Ashvale|Town}", state) == ["T2"]


def test_training_without_ids_teaches_which_types_suit_a_label(table):
    state = fit_linker(table, [marked("{seizures|ILLNESS}")], [marked("{seizure|ILLNESS}")], {})
    assert ids(table, "{heart attack|ILLNESS}, {Mercury|ILLNESS}", state) == ["D1", None]
    assert state["cut"] == default_state()["cut"]
    state["type_labels"] = {"Disease": "OTHER"}
    assert ids(table, "{heart attack|ILLNESS}, {heart attack|OTHER}", state) == [None, "D1"]


def test_dev_chooses_the_cut(table):
    written = "{myocardal infarction|Disease}, {中国科学技大学|大学}"
    lenient = fit_linker(table, [], [marked("{中国科技术大学|大学|U2}")], {})
    strict = fit_linker(table, [], [marked("{intracranial hypotension|Disease|D9}")], {})
    assert ids(table, written, lenient) == ["D1", "U2"]
    assert ids(table, written, strict) == [None, None]


def test_a_table_without_ids_links_nothing_and_has_no_index(tmp_path):
    table = table_of([Entry("Seizures", [])], tmp_path)
    state = fit_linker(table, *[[marked("{seizures|Disease|D3}")]] * 2, {})
    assert ids(table, "{seizures|Disease}", state) == [None]
    assert not list(tmp_path.glob("link*"))


def test_ids_and_misspelt_names_are_found_in_a_large_table(tmp_path):
    chance = random.Random(0)
    names = ["".join(chance.choices("bcdfglmnaeiou", k=18)) for _ in range(12_000)]
    table = table_of(
        (Entry(x, [], str(n) if n % 3 else None) for n, x in enumerate(names)), tmp_path
    )
    asked = range(1, len(names), 60)
    assert [table.with_id(str(n))[0].title for n in asked] == [names[n] for n in asked]
    assert table.with_id("3") == []
    written = " ".join(f"{{{names[n][:9]}z{names[n][9:]}|X}}" for n in asked)
    found = ids(table, written, default_state() | {"cut": 0.7})
    assert sum(id == str(n) for id, n in zip(found, asked, strict=True)) >= 0.97 * len(asked)


def test_linking_imports_no_training_library():
    code = (
        "import sys, relook.inference.linking\n"
        "assert not {'torch', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_corpus_may_leave_out_the_prefix_of_the_tables_ids(tmp_path):
    prefixed = table_of([replace(one, id=f"MESH:{one.id}") for one in ENTRIES[:3]], tmp_path)
    gold = [
        Document(text, [Entity(0, len(text), "disease", text, id=id)])
        for text, id in [("heart attack", "D1"), ("fits", "D3")]
    ]
    bare = [replace(one, entities=[replace(one.entities[0], id=None)]) for one in gold]
    linked = Linker(prefixed, fit_linker(prefixed, gold, gold)).link(bare)
    assert [one.entities[0].id for one in linked] == ["MESH:D1", "MESH:D3"]
    assert link_counts(gold, linked).f1 == 1
