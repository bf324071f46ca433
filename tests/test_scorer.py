"""Weighing rival spans, calibration, and the choices made on dev."""

import random
from dataclasses import replace

import pytest
from support import lattice_of, marked

from relook.analysis.figures import calibration_error
from relook.document import Document, Entity, Hit
from relook.errors import RelookError
from relook.inference.explain import explained
from relook.inference.loading import load_looks
from relook.inference.looks import Trace
from relook.knowledge.source import SourceError
from relook.models.span.schema import find_schema
from relook.scorer.choosing import Trial, best_trial
from relook.scorer.deciding import decide
from relook.scorer.features import span_features
from relook.scorer.logistic import log_odds, probability, weighted_sum
from relook.scorer.precision import first_to_reach, precision_curve
from relook.scorer.rivals import BLEND, EVIDENCE, FIRST, Contest, contest
from relook.scorer.training import fit_calibration, fit_evidence
from relook.scorer.weights import Scorer
from relook.text.units import Units
from relook.text.windows import Window
from relook.uncertainty.components import Component
from relook.uncertainty.questions import Question
from relook.uncertainty.readings import Reading

BY_BLEND = Scorer(combination={BLEND: 1.0}, cutoff=0.3)
# Takes whatever the knowledge calls a place for one.
BY_FACTS = Scorer(
    combination={FIRST: 0.1, EVIDENCE: 1.0}, evidence={"": -5.0, "LOC: fact place": 9.0}
)


class Facts(dict):
    def search(self, queries, limit, *, by_name):
        assert by_name
        return [[Hit(query, self[query], 1.0)] if query in self else [] for query in queries]


def span(start, end, label, score, text="abcdef"):
    return Entity(start, end, label, text[start:end], score)


def decided(scorer, settled, rivals, clash=lambda one, other: True):
    one = Contest(settled, rivals, [rival.score for rival in rivals])
    return decide(scorer, one, one.opinions({}, {}), clash)


def test_rivals_come_from_either_look_and_only_from_unsure_stretches():
    first = lattice_of({"S-X": 0.9, "O": 0.1}, {"O": 1}, {"S-X": 0.6, "O": 0.4})
    blended = lattice_of({"S-Y": 1}, {"O": 1}, {"S-Y": 0.8, "O": 0.2})
    reading = Reading(Units("abc", [0, 1, 2], [1, 2, 3], [(1,)] * 3), first, [])
    question = Question(Window(0, 3, 0, 3), (), (Component(2, 3),), ("c",))
    found = contest(reading, blended, [question])
    assert found.settled == [span(0, 1, "X", 0.9)]
    assert found.rivals == [span(2, 3, "X", 0.0), span(2, 3, "Y", 0.8)]
    assert found.first_probabilities == pytest.approx([0.6, 0])
    assert contest(reading, blended, []).settled == [span(0, 1, "X", 0.9), span(2, 3, "X", 0.6)]
    overruled = contest(reading, blended, [question], overruling=True)
    assert overruled.settled == []
    assert overruled.rivals == [span(0, 1, "X", 0.0), span(0, 1, "Y", 1.0), *found.rivals]
    assert contest(reading, first, [question], overruling=True).settled == found.settled


def test_the_best_rival_wins_unless_it_is_unlikely_or_meets_a_settled_entity():
    settled = [span(0, 1, "X", 0.97)]
    rivals = [span(0, 2, "X", 0.99), span(2, 3, "X", 0.35), span(2, 4, "Y", 0.4)]
    assert decided(BY_BLEND, settled, [*rivals, span(5, 6, "X", 0.29)]) == [*settled, rivals[2]]
    assert decided(BY_BLEND.model_copy(update={"min_score": 0.5}), settled, rivals) == settled


def test_rivals_nest_only_as_training_entities_do():
    schema = find_schema([Document("abc", [span(0, 1, "X", None), span(0, 3, "Y", None)])])
    rivals = [span(0, 1, "X", 0.8), span(0, 3, "Y", 0.9), span(2, 3, "Y", 0.7)]
    assert decided(BY_BLEND, [], rivals, schema.clash) == rivals[:2]


def test_a_span_knows_its_facts_and_where_other_names_lie():
    spans = [span(0, 2, "X", 0.5), span(0, 2, "Y", 0.1), span(0, 3, "X", 0.2), span(2, 4, "X", 0.2)]
    short, _, long, across = span_features(spans, {"abc": [Hit("ABC", "type ship", 1.0)]})
    assert (short["other labels"], short["other places"]) == pytest.approx((0.1, 0.2))
    assert short["X: a name around"] == across["a name across"] == long["named"] == 1
    assert long["X: fact ship"] > 0 == long["named as written"]
    assert "named" not in short


def test_evidence_learns_what_facts_mean_and_carries_over_to_new_names():
    kinds = {f"n{number}": ("ship", "town")[number % 2] for number in range(60)}
    gold = [marked(f"[{name}|{kind.upper()}]") for name, kind in kinds.items()]

    def both_labels(name):
        return [Entity(0, len(name), label, name, 0.5) for label in ("SHIP", "TOWN")]

    guessed = [Document(name, both_labels(name)) for name in kinds]
    features = list(span_features(both_labels("new"), {"new": [Hit("new", "type ship", 1.0)]}))
    source = Facts({name: f"type {kind}" for name, kind in kinds.items()})
    ship, town = (weighted_sum(fit_evidence(gold, guessed, source), one) for one in features)
    assert ship > 1 > -1 > town
    ship, town = (weighted_sum(fit_evidence(gold, guessed, None), one) for one in features)
    assert ship == pytest.approx(town, abs=0.01)
    source["n0"] += " founded by zed"
    assert "fact zed" not in fit_evidence(gold[:1] * 9, guessed[:1] * 9, source)


def test_calibration_cures_overconfidence_on_other_texts():
    chance = random.Random(0)
    odds = [chance.uniform(0, 10) for _ in range(4000)]
    guesses = [[span(0, 1, "X", probability({"x": 1}, {"x": one}))] for one in odds]
    truths = [chance.random() < probability({"x": 0.25}, {"x": one}) for one in odds]
    gold = [marked("[a|X]" if truth else "a") for truth in truths]
    scorer = Scorer(calibration=fit_calibration(gold[:2000], guesses[:2000]))
    before = [Document("a", entities) for entities in guesses[2000:]]
    after = [Document("a", decided(scorer, entities, [])) for entities in guesses[2000:]]
    assert calibration_error(gold[2000:], after) < 0.04
    assert calibration_error(gold[2000:], before) > 0.15


@pytest.mark.parametrize("right", [0, 3])
def test_calibration_stays_sane_on_a_dev_set_with_no_errors_or_no_entities(right):
    weights = fit_calibration([marked("[a|X]")] * right, [[span(0, 1, "X", 0.99)]] * right)
    low, high = (probability(weights, {BLEND: log_odds(raw)}) for raw in (0.3, 0.99))
    assert 0.2 < low < 0.6 < high < 1


def test_calibration_never_reverses_the_order_of_scores():
    guesses = [[span(0, 1, "X", raw)] for raw in [0.9999] * 30 + [0.9] * 8]
    gold = [marked("a")] * 12 + [marked("[a|X]")] * 26
    weights = fit_calibration(gold, guesses)
    low, high = (probability(weights, {BLEND: log_odds(raw)}) for raw in (0.9, 0.9999))
    assert 0.55 < low < high < 0.8


def trial(f1, lookup_rate, blend=0.5):
    return Trial(0.05, blend, f1, lookup_rate, Scorer(), [])


def test_the_base_stays_alone_unless_the_second_look_beats_it():
    base = trial(0.8, 0.0, blend=0.0)
    worse, equal, better = (trial(f1, 0.3) for f1 in (0.7, 0.8, 0.81))
    assert best_trial([base, worse, equal], 1.0) is base
    assert best_trial([base, equal, better], 1.0) is better
    assert best_trial([better, trial(0.81, 0.3, blend=0.0)], 1.0).blend == 0


def test_a_budget_rules_out_trials_that_look_up_more():
    trials = [trial(0.8, 0.0), trial(0.85, 0.2), trial(0.9, 0.5)]
    assert [best_trial(trials, budget).f1 for budget in (0, 0.2, 0.49, 1)] == [0.8, 0.85, 0.85, 0.9]


def test_a_minimum_precision_drops_as_little_as_it_can():
    gold = [marked("[a|X][b|X]cd[e|X]f")]
    scores = [0.9, 0.6, 0.7, 0.2, 0.3]
    found = Document("abcdef", [span(n, n + 1, "X", score) for n, score in enumerate(scores)])
    curve = precision_curve(gold, [found])
    points = [first_to_reach(curve, wanted) for wanted in (0, 0.7, 0.8)]
    assert [(p["min_score"], p["precision"]) for p in points] == [(0, 0.6), (0.25, 0.75), (0.8, 1)]
    with pytest.raises(RelookError, match=r"min_precision is 0.9, .* more than 0.5 on dev"):
        first_to_reach(precision_curve([marked("ab[c|X]def")], [found]), 0.9)


def test_a_cut_can_fall_between_very_high_scores():
    found = Document("ab", [span(0, 1, "X", 0.998), span(1, 2, "X", 0.992)])
    assert first_to_reach(precision_curve([marked("[a|X]b")], [found]), 1)["min_score"] == 0.995


@pytest.fixture
def weighing(folders):
    looks = load_looks(folders / "marginal")
    return replace(looks, second=None, blend=0.0, scorer=BY_FACTS)


def test_without_a_fusion_model_facts_still_decide_and_are_shown(weighing):
    text = "we asked about a ship"
    (trace,) = weighing.trace([text])
    name = next(rival.text for rival in trace.rivals if rival.label == "LOC")
    (informed,) = replace(weighing, knowledge=Facts({name: "type place"})).trace([text])
    assert name in {
        entity.text for entity in set(informed.final.entities) - set(trace.final.entities)
    }
    assert informed.looked_up
    facts = [hit for why in explained(informed).explanations for hit in why.facts]
    assert {(hit.title, hit.text) for hit in facts} == {(name, "type place")}


def test_a_change_is_explained_even_where_the_first_look_was_sure():
    first = lattice_of(*({tag: 1} for tag in ["S-X", "O", "S-X", "O", "S-X", "S-X"]))
    reading = Reading(Units("abcdef", [*range(6)], [*range(1, 7)], [(1,)] * 6), first, [])
    question = Question(Window(0, 6, 0, 6), (), (Component(2, 3),), ("c",))
    widened, doubted, kept = span(0, 2, "Y", 0.9), span(2, 3, "Y", 0.8), span(4, 5, "X", 1.0)
    names, hits = {"ab": [Hit("ab", "a ship", 1)]}, {"f": [Hit("f", "of another text", 1)]}
    final = Document("abcdef", [widened, doubted, kept])
    trace = Trace(reading, 0.05, [question], hits, [widened, doubted], names, True, final)
    assert [
        (w.text, w.query, w.facts, w.first, w.final) for w in explained(trace).explanations
    ] == [
        ("ab", "ab", names["ab"], [span(0, 1, "X", 1.0)], [widened]),
        ("c", "c", [], [span(2, 3, "X", 1.0)], [doubted]),
        ("f", None, [], [span(5, 6, "X", 1.0)], []),
    ]


def test_other_texts_change_no_weighing(weighing):
    texts = ["Ashvale", "", "青岚市在 Ashvale 。", "a ship " * 99]
    together = [trace.final for trace in weighing.trace(texts)]
    for text, document in zip(texts, together, strict=True):
        (alone,) = weighing.trace([text])
        near = [replace(e, score=pytest.approx(e.score, abs=1e-4)) for e in alone.final.entities]
        assert document.entities == near


def test_a_failed_look_up_of_rivals_gives_the_first_look(weighing):
    class Down:
        def search(self, *_, **__):
            raise SourceError("down")

    (trace,) = replace(weighing, knowledge=Down()).trace(["Ashvale asked about a ship"])
    (first,) = replace(weighing, scorer=Scorer()).trace(["Ashvale asked about a ship"])
    assert first.final.entities
    assert trace.final == replace(first.final, fallback="first look only: down")
