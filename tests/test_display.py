"""Explanations, tables, mistakes, and what a browser makes of documents."""

import re
from dataclasses import replace

import pytest
from support import linked, marked

import relook
from relook.analysis import errors
from relook.analysis.cases import Case
from relook.display.markup import document_html
from relook.document import Document
from relook.io import document_from
from relook.metrics import entity_items

MARKUP = """</script></style></svg>"'><img src=x onerror="broken()"> &amp; {{7*7}} $x^$"""


def hostile():
    document = linked(f"{MARKUP} 青岚市", [(0, 30, MARKUP), (20, 40, "b")], [(0, 1, MARKUP)])
    document.entities[0] = replace(document.entities[0], id=f"Q7{MARKUP}", name=MARKUP)
    facts = [relook.Hit(MARKUP, MARKUP, 1.0), relook.Hit("long", MARKUP * 20, 1.0)]
    why = relook.Explanation(0, 30, MARKUP, document.entities, document.entities, MARKUP, facts, [])
    return replace(document, explanations=[replace(why, rule=MARKUP)])


def case(gold, first, final=None, names=()):
    gold, first, final = (
        marked(d) if isinstance(d, str) else d for d in (gold, first, final or first)
    )
    return Case(gold, first, final, True, first, 0, 0, list(names))


def test_twelve_labels_on_a_page_have_hues_far_apart_and_each_keeps_its_own():
    labels = [f"L{number}" for number in range(14)] * 2
    page = document_html(marked(" ".join(f"[a|{label}]" for label in labels)))
    hues = list(map(int, re.findall(r"--hue: (\d+)", page)))
    assert sorted(hues[:12]) == list(range(0, 360, 30))
    assert hues[:14] == hues[14:]


@pytest.mark.parametrize("sampler", ["marginal", "top_k", "mc_dropout"])
def test_an_explanation_tells_of_both_looks(folders, cli, file, sampler):
    text = "Ashvale 青岚市 asked about a ship"
    model = relook.load(folders / sampler)
    (plain,), (document,) = model.predict(text), model.predict(text, explain=True)
    assert (plain.explanations, replace(document, explanations=None)) == (None, plain)
    assert any(why.query for why in document.explanations)
    for why in document.explanations:
        assert why.text == text[why.start : why.end]
        changed = entity_items(Document(text, why.first)) ^ entity_items(Document(text, why.final))
        assert why.query == why.text or (why.query is None and changed)
        assert why.final == [e for e in plain.entities if e.start < why.end and why.start < e.end]
        assert why.first or why.rivals
        assert not set(why.first) & set(why.rivals)
    (record,) = cli("predict", folders / sampler, file(text), "--explain").records
    assert document_from(record) == document
    assert "explanations" not in cli("predict", folders / sampler, file([record])).records[0]


def test_an_explanation_holds_the_facts_only_if_they_were_looked_up(folders):
    looks = relook.load(folders / "marginal")
    always = replace(looks, sample=looks.sample.model_copy(update={"uncertainty": False}))
    (why,) = always.predict("Ashvale", explain=True)[0].explanations
    assert [(hit.title, hit.text) for hit in why.facts] == [("Ashvale", "type place")]
    (alone,) = replace(looks, second=None).predict("Ashvale asked about a ship", explain=True)
    why = alone.explanations[0]
    assert (why.query, why.facts, why.final) == (None, [], why.first)


def test_documents_become_tables():
    documents = [linked("", []), linked("a \ud800", [(0, 1, "X"), (2, 3, "Y")], [(1, 0, "near")])]
    entities, relations = (
        relook.to_dataframe(documents, rows) for rows in ("entities", "relations")
    )
    assert entities.drop(columns="score").values.tolist() == [
        [1, 0, 1, "X", "a"],
        [1, 2, 3, "Y", "\\ud800"],
    ]
    assert relations[["label", "head_label", "tail_text"]].values.tolist() == [["near", "Y", "a"]]
    assert relook.to_dataframe([]).dtypes.equals(entities.dtypes)
    with pytest.raises(relook.RelookError, match="'entities' or 'relations'"):
        relook.to_dataframe(documents, "rows")


def test_a_table_shows_links_and_outages_even_where_nothing_was_found():
    found = linked("a b", [(0, 1, "X"), (2, 3, "Y")], [(0, 1, "near")])
    found.entities[1] = replace(found.entities[1], id="007", name="Bee")
    documents = [found, Document("c"), Document("d", fallback="first look only: down")]
    entities = relook.to_dataframe(documents)[["document", "text", "id", "name", "fallback"]]
    assert entities.fillna("").values.tolist() == [
        [0, "a", "", "", ""],
        [0, "b", "007", "Bee", ""],
        [2, "", "", "", "first look only: down"],
    ]
    relations = relook.to_dataframe(documents, "relations")[["document", "tail_id", "fallback"]]
    assert relations.fillna("").values.tolist() == [
        [0, "007", ""],
        [2, "", "first look only: down"],
    ]


@pytest.mark.parametrize(
    ("first", "final", "kind", "counts"),
    [
        ("[a b|Y] c [d|X]", "a b c [d|X]", "still wrong", {"still wrong": 1}),
        ("[a b|Y] c [d|X]", "[a b|X] c [d|X]", "fixed", {"fixed": 1}),
        ("[a|X] [b|Y] c [d|X]", "[a b|X] c [d|X]", "fixed", {"fixed": 1}),
        ("a b c [d|X]", "[a|X] b c [d|X]", "still wrong", {"still wrong": 1}),
        ("[a b|X] [c|X] [d|X]", "[a b|X] [c|Y] [d|X]", "still wrong", {"still wrong": 1}),
        ("[a b|X] [c|X] [d|X]", "[a b|X] c [d|X]", "fixed", {"fixed": 1}),
        ("[a b|X] c [d|X]", "[a b c|X] [d|X]", "broken", {"broken": 1}),
        ("[a b c d|X]", "[a b|X] c d", "partly fixed", {"fixed": 1, "still wrong": 1}),
        ("a b c [d|X]", "[a b|X] c [d|Y]", "broken", {"fixed": 1, "broken": 1}),
    ],
)
def test_fixed_means_right_now_and_each_mistake_counts_once(first, final, kind, counts):
    found = errors.examples([case("[a b|X] c [d|X]", first, final)], relations=False)
    assert [example["kind"] for example in found["examples"]] == [kind]
    assert found["outcomes"] == {"entities": counts}


def test_a_relation_with_the_wrong_label_is_one_mistake():
    views = (linked("a b", [(0, 1, "X"), (2, 3, "X")], [(0, 1, name)]) for name in "pqr")
    found = errors.examples([case(*views)], relations=True)
    assert found["outcomes"] == {"relations": {"still wrong": 1}}


def test_confusions_pair_each_miss_with_what_stands_in_its_place():
    cases = [case("[a|X] [b c|X] [d|Y] e [f|X]", "[a|Y] [b|X] c d [e|Y] [f|Y]")]
    assert [tuple(row.values()) for row in errors.confusions(cases)] == [
        ("X", "Y", False, 2),
        ("X", "X", True, 1),
        ("Y", None, False, 1),
        (None, "Y", False, 1),
    ]


def test_examples_are_passages_of_long_texts_and_the_rest_are_counted(monkeypatch):
    monkeypatch.setattr(errors, "_EXAMPLES_A_KIND", 2)
    gap = " ." * 500
    found = errors.examples([case(f"[a|X]{gap}[b|X]{gap}[c|X]", f"a{gap}b{gap}c")], relations=False)
    passages = [document_from(example["views"]["gold"]) for example in found["examples"]]
    assert [(len(d.text), d.entities[0].text) for d in passages] == [(151, "a"), (301, "b")]
    assert found["left_out"] == {"still wrong": 1}
    short = case(f"[a|X]{gap[:400]}[b|X]", f"a{gap[:400]}b")
    assert [e["cut"] for e in errors.examples([short], relations=False)["examples"]] == [False]


def test_a_notebook_shows_nested_and_crossing_entities_over_the_whole_text(page):
    document = linked("a  b\nc d \ud800", [(0, 1, "X"), (0, 6, "Y"), (5, 8, "Z")], [(0, 2, "near")])
    page.set_content(document._repr_html_())
    assert page.locator(".relook-label").all_text_contents() == ["X", "Y", "Z"]
    assert page.locator("svg text").all_text_contents() == ["near", "a", "X", "c d", "Z"]
    page.locator(".relook-label").evaluate_all("labels => labels.forEach(one => one.remove())")
    assert page.inner_text(".relook-text") == "a  b\nc d ?"
    assert page.locator("mark").all_text_contents() == ["a  b\nc", "a", "c", " d"]


def test_markup_stays_text_in_a_notebook(page):
    page.set_content(hostile()._repr_html_())
    assert page.locator("img").count() == 0
    assert page.locator("svg text").first.text_content() == MARKUP
    assert page.locator(".relook-link").first.text_content() == f"→ {MARKUP} · Q7{MARKUP}"
    assert page.locator(".relook-why b").first.text_content() == MARKUP
    assert page.inner_text(".relook-rule") == f"By the rule: {MARKUP}"


def test_a_phone_gets_relations_as_a_list_since_arcs_would_be_cut_off(page):
    page.set_content(document_html(linked("Bo Ely", [(0, 2, "X"), (3, 6, "Y")], [(0, 1, "in")])))
    for width, is_listed in ((1000, False), (390, True)):
        page.set_viewport_size({"width": width, "height": 700})
        assert ("Bo in → Ely" in page.inner_text("body")) == is_listed
        assert page.locator("svg").is_hidden() == is_listed
