"""The prior of name matches, and the token features made from it."""

import random
import subprocess
import sys

import numpy as np
import pytest
from test_names import WORDS, table_of

from relook.errors import RelookError
from relook.inference.name_prior import NamePrior, match_features, token_features
from relook.knowledge.entries import Entry
from relook.knowledge.names.matcher import matcher_of
from relook.training.name_prior import fit_prior

LABELS = ["DRUG", "TOWN"]
FACTS = [("type", "medicine"), ("description", "a small settlement"), ("type", "word")]
CHANCE = random.Random(0)
NAMES = ["".join(CHANCE.choices("bcdfgaeiou", k=8)) for _ in range(120)]
ENTRIES = [Entry(name, [FACTS[n % 3]]) for n, name in enumerate(NAMES)]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return table_of([*ENTRIES, Entry("Zed", [("type", "Chain")])], tmp_path_factory.mktemp("names"))


def fitted(table, names, truth, labels=LABELS, **options):
    tokens = WORDS.split(names)
    return fit_prior(table, tokens, table.match(tokens), np.array(truth, int), labels, 0, **options)


def predicted(prior, table, names):
    tokens = WORDS.split(names)
    return prior.probabilities(table, tokens, table.match(tokens))


@pytest.fixture(scope="module")
def prior(table):
    return fitted(table, NAMES[:90], [0, 1, 2] * 30)[0]


def test_new_names_are_judged_by_their_facts(table, prior, tmp_path):
    probabilities = predicted(prior, table, NAMES[90:])
    assert probabilities.argmax(1).tolist() == [0, 1, 2] * 10
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    swapped = table_of([Entry("Newtown", [FACTS[1]])], tmp_path)
    assert predicted(prior, swapped, ["newtown"]).argmax() == 1


def test_cross_fitted_probabilities_never_saw_their_name(table):
    names, truth = [*NAMES[:60], *NAMES[:1] * 50], [0, 1, 2] * 20
    right, wrong = (fitted(table, names, [one, *truth[1:], *[one] * 50]) for one in (0, 1))
    assert (right[1][60:] == wrong[1][60:]).all()
    assert predicted(wrong[0], table, NAMES[:1])[0, 1] > predicted(right[0], table, NAMES[:1])[0, 1]


def test_entries_that_match_nothing_change_nothing(table, tmp_path):
    smaller = table_of(ENTRIES[:30][::-1], tmp_path)
    one, other = (fitted(each, NAMES[:30], [0, 1, 2] * 10) for each in (table, smaller))
    assert one[0].weights == other[0].weights
    assert (one[1] == other[1]).all()


@pytest.mark.parametrize("labels", [LABELS, LABELS[:1]])
@pytest.mark.parametrize("truth", [[], [0], [0, 1], [0] * 12, [1] * 12])
def test_few_matches_or_one_class_give_a_sound_prior(table, truth, labels):
    prior, cross_fitted = fitted(table, NAMES[: len(truth)], truth, labels)
    assert cross_fitted.shape == (len(truth), len(labels) + 1)
    both = np.vstack([cross_fitted, predicted(prior, table, NAMES[100:])])
    assert both.sum(1) == pytest.approx(1, abs=1e-5)
    assert both.min() > 0.001
    if len(truth) == 12:
        assert set(both.argmax(1)) == set(truth)


def test_a_type_that_training_never_met_can_be_given_a_label(table, prior):
    told = prior.with_types({"CHAIN": "TOWN"})
    before, after = (predicted(one, table, ["zed", NAMES[0]]) for one in (prior, told))
    assert before[0, 1] < 0.6 < 0.9 < after[0, 1]
    assert after[1] == pytest.approx(before[1])
    assert fitted(table, ["Zed"], [2], type_labels={"chain": "TOWN"})[1][0, 1] > 0.9
    with pytest.raises(RelookError, match=r"'SHOP'.*DRUG, TOWN"):
        prior.with_types({"Chain": "SHOP"})


def test_a_saved_prior_predicts_the_same_and_a_damaged_one_is_named(table, prior, tmp_path):
    told, file = prior.with_types({"Chain": "TOWN"}), tmp_path / "prior.json"
    told.save(file)
    names = ["Zed", *NAMES]
    assert (predicted(NamePrior.load(file), table, names) == predicted(told, table, names)).all()
    file.write_bytes(file.read_bytes()[:99])
    with pytest.raises(RelookError, match=r"prior\.json: the name prior is damaged"):
        NamePrior.load(file)


def test_features_of_a_match():
    names = ["New York", "York", "York Road Inn", "taco"]
    tokens = WORDS.split(["new york Road Inn", "Tacos taco"])
    matcher = matcher_of(names)
    matches, spellings = matcher.match(tokens), [(names[n],) for n in matcher.find(names).argsort()]
    flags = match_features(tokens, matches, spellings, matches.name)
    assert flags.astype(int).tolist() == [
        [0, 1, 0, 0, 0],
        [1, 0, 0, 0, 0],
        [0, 0, 0, 0, 0],
        [0, 0, 1, 0, 1],
        [0, 0, 0, 1, 0],
    ]


@pytest.mark.parametrize("count", [0, 30])
def test_token_features_are_the_maximum_for_each_role(count):
    chance = np.random.default_rng(0)
    start = chance.integers(0, 16, count)
    end, probabilities = start + chance.integers(1, 5, count), chance.dirichlet([1] * 3, count)
    expected = np.zeros((20, 4, 5))
    for first, last, (*p, _) in zip(start, end, probabilities, strict=True):
        roles = "S" if last - first == 1 else "B" + "I" * (last - first - 2) + "E"
        for token, role in enumerate(roles, first):
            so_far = expected[token, "BIES".index(role)]
            np.maximum(so_far, [*p, *np.sqrt(p), 1], out=so_far)
    features = token_features(start, end, probabilities, 20)
    assert features.dtype == np.float32
    assert features == pytest.approx(expected.reshape(20, 20), abs=1e-6)


def test_prediction_imports_no_training_library():
    code = (
        "import sys, relook.inference.name_prior\n"
        "assert not {'torch', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
