import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import marked, steady

from relook.document import Document
from relook.inference.extractor import Extractor
from relook.inference.second_look import SecondLook
from relook.knowledge.entries import Entry
from relook.knowledge.folder import build_index, open_source
from relook.models.families import new_model
from relook.models.rows import ID
from relook.settings import EncoderSettings, FusionSettings, Settings
from relook.training.augmentation import augmented_corpus, replaced_mentions
from relook.training.fusion import augmented_examples
from relook.training.substitutes import substitutes

KINDS = {"ship": "cargo vessel", "town": "market town", "fern": "green plant"}
CORPUS = [marked(f"[ship{n}|SHIP] left [town{n}|TOWN] for [a fair|EVENT]") for n in range(15)]


def names(kind, count=40):
    return sorted(f"{kind}{n}" for n in range(count))


@pytest.fixture
def index(tmp_path):
    def build(entries):
        build_index(entries, tmp_path / "index")
        return open_source(tmp_path / "index")

    return build


@pytest.fixture
def source(index):
    return index(Entry(name, [("type", KINDS[kind])]) for kind in KINDS for name in names(kind))


@pytest.fixture(scope="module")
def tagger(tiny_encoder):
    return steady(new_model(CORPUS, EncoderSettings(name=str(tiny_encoder)), seed=0))


def test_a_label_gets_the_entries_with_its_facts_or_else_its_own_mentions(source):
    expected = {"SHIP": names("ship"), "TOWN": names("town"), "EVENT": ["a fair"]}
    assert substitutes(CORPUS, source, 0) == expected


def test_a_lone_label_gets_only_its_own_kind(source):
    corpus = [Document(document.text, document.entities[:1]) for document in CORPUS]
    assert substitutes(corpus, source, 0) == {"SHIP": names("ship")}


@pytest.mark.parametrize("sense", [" (1902)", "[船]", "\uff08船\uff09"])
def test_an_entry_loses_its_sense_and_keeps_its_spelling(index, sense):
    ships = [Entry(name.title() + sense, [("type", "ship")]) for name in names("ship")]
    towns = [Entry(name, [("type", "town")]) for name in names("town")]
    assert substitutes(CORPUS, index(ships + towns), 0)["SHIP"] == names("Ship")


@pytest.mark.parametrize(
    "entries",
    [
        None,
        [],
        [Entry(name, []) for name in names("ship")],
        [Entry(name, [("type", KINDS[k])]) for k in KINDS for name in names(k, 17)],
    ],
    ids=["no knowledge", "empty", "no facts", "too few"],
)
def test_without_enough_facts_the_mentions_stand_in_for_each_other(index, entries):
    source = None if entries is None else index(entries)
    assert substitutes(CORPUS, source, 0)["SHIP"] == names("ship", 15)


@pytest.mark.parametrize(
    ("changes", "texts", "has_new_names"),
    [
        ({"fusion": {"swaps": 2}}, 62, True),
        ({"fusion": {"swaps": 2, "retrieval": False}}, 62, False),
        ({}, 0, False),
        ({"task": "span", "fusion": {"swaps": 2}}, 0, False),
    ],
)
def test_only_a_tagger_with_knowledge_learns_its_names(
    tagger, source, changes, texts, has_new_names
):
    settings = Settings(data={"train": "train"}, encoder={"name": "tiny"}, **changes)
    augmented = augmented_corpus(CORPUS, tagger.splitter, source, settings, settings.fusion.swaps)
    own, found = ({e.text for d in each for e in d.entities} for each in (CORPUS, augmented))
    assert (len(augmented), bool(found - own)) == (texts, has_new_names)


def test_each_distinct_mention_gets_its_copies_with_a_name_as_long(tagger):
    corpus = [marked("we saw [Ash|X] ."), marked("we saw [Ash|X] ."), marked("[Old Ash|X] sank")]
    found = replaced_mentions(corpus, tagger.splitter, {"X": ["Yew", "Red Elm", "a b c"]}, 2, 0)
    assert list(found) == [marked("we saw [Yew|X] .")] * 2 + [marked("[Red Elm|X] sank")] * 2


def test_a_long_text_gives_an_excerpt_that_cuts_no_entity(tagger):
    corpus = [marked(f"{'x ' * 50}[a b c|Y] {'y ' * 11}[青|X]{' z' * 50}")]
    _, found = replaced_mentions(corpus, tagger.splitter, {"X": ["岚"]}, 1, 0)
    assert found == marked(f"[a b c|Y] {'y ' * 11}[岚|X]{' z' * 12}")


@given(st.lists(st.sampled_from(["[a|X] ", "[b c|Y] ", "[青|X]", "d ", "e f g\n"]), max_size=60))
def test_every_name_in_an_excerpt_is_labelled_where_it_stands(tagger, parts):
    corpus, others = [marked("".join(parts))], {"X": ["岚"], "Y": ["pp qq"]}
    labels = {"a": "X", "青": "X", "岚": "X", "b c": "Y", "pp qq": "Y"}
    found = list(replaced_mentions(corpus, tagger.splitter, others, 2, 0))
    assert len(found) == 2 * len({entity.text for entity in corpus[0].entities})
    assert found == list(replaced_mentions(corpus, tagger.splitter, others, 2, 0))
    for document in found:
        markup = document.text
        for name, label in labels.items():
            markup = markup.replace(name, f"[{name}|{label}]")
        assert document == marked(markup)


def test_new_texts_are_taught_with_their_own_labels_and_facts(tagger, index):
    source = index([Entry("b", [("type", "ship")]), Entry("c", [("type", "place")])])
    look = SecondLook(tagger, source, 1, FusionSettings())
    augmented = [marked("[b|SHIP]"), Document(""), marked("[c|TOWN]")]
    examples = list(augmented_examples(Extractor(tagger, second=look), augmented))
    assert [example.targets.tolist() for example in examples] == [[8], [12]]  # S-SHIP, S-TOWN.
    read = [
        tagger.splitter.tokenizer.decode(example.row.pieces[:, ID].tolist()) for example in examples
    ]
    assert ["ship" in text for text in read] == [True, False]
    assert ["place" in text for text in read] == [False, True]
