"""Reranking candidate spans, calibration, and the choices made on dev."""

from dataclasses import replace

import numpy as np
import pytest
from support import lattice_of, marked, proposal_of

from relook.analysis.figures import calibration_error
from relook.document import Document, Entity, Hit
from relook.errors import RelookError
from relook.inference.extractor import Extractor
from relook.inference.features import neighbour_features, text_features
from relook.inference.loading import load_extractor
from relook.inference.reranker import (
    BLEND,
    EVIDENCE,
    FIRST,
    Evidence,
    Ranking,
    Reranker,
    calibrated,
    log_odds,
)
from relook.inference.second_look import Answer, SecondLook
from relook.inference.trace import Trace
from relook.inference.uncertainty import Question
from relook.knowledge.source import OutageError
from relook.models.families import new_model
from relook.models.schema import Schema, find_schema
from relook.models.spans import SpanTable
from relook.models.windows import Window
from relook.settings import EncoderSettings
from relook.tokenization import Splitter
from relook.training.precision import first_to_reach, precision_curve
from relook.training.reranker import fit_calibration, fit_evidence
from relook.training.tuning import Outcome, best_trial

BY_BLEND = Reranker(combination={BLEND: 1.0}, cutoff=0.3)
# Takes whatever the knowledge calls a place for one.
BY_FACTS = Reranker(
    combination={FIRST: 0.1, EVIDENCE: 1.0}, evidence={"": -5.0, "LOC: fact place": 9.0}
)


class Facts(dict):
    def search(self, queries, limit, *, by_name):
        assert by_name
        return [[Hit(query, self[query], 1.0)] if query in self else [] for query in queries]


def span(start, end, label, score, text="abcdef"):
    return Entity(start, end, label, text[start:end], score)


def table(entities):
    """Each character is a token."""
    rows = [(e.start, e.end, "XY".index(e.label), e.score) for e in entities]
    return SpanTable.of(*np.array(rows).reshape(-1, 4).T)


def decided(reranker, settled, candidates, schema=None):
    spans = table(candidates)
    ranking = Ranking(table(settled), spans, {BLEND: log_odds(spans.score)}, ~spans.best, {})
    return entities_of(reranker.select(ranking, schema or Schema(["X", "Y"])))


def entities_of(spans):
    pairs = zip(spans.rows("XY"), spans.score.round(6).tolist(), strict=True)
    return [span(*row, score) for row, score in pairs]


@pytest.fixture(scope="module")
def tagger(tiny_encoder):
    settings = EncoderSettings(name=str(tiny_encoder), units="words")
    return new_model([marked("[a|X] [b|Y]")], settings, seed=0)


def test_candidates_come_from_either_look_and_only_from_uncertain_regions(tagger):
    first = proposal_of("a b c", {"S-X": 0.9, "O": 0.1}, {"O": 1}, {"S-X": 0.6, "O": 0.4})
    second = lattice_of({"S-Y": 1}, {"O": 1}, {"S-Y": 0.8, "O": 0.2})
    extractor = Extractor(tagger, blend=1.0, reranker=BY_BLEND)
    spans = extractor.blended(first, Answer(np.arange(3), second.scores, 5))
    question = Question(Window(0, 3, 0, 3), np.zeros(3), ((2, 3),), ("c",))
    found = extractor.rank(first, spans, [question])
    assert entities_of(found.settled) == [span(0, 1, "X", 0.9)]
    assert entities_of(found.candidates) == [span(2, 3, "X", 0.0), span(2, 3, "Y", 0.8)]
    assert found.candidates.p_first == pytest.approx([0.6, 0])
    unasked = extractor.rank(first, spans, []).settled
    assert entities_of(unasked) == [span(0, 1, "X", 0.9), span(2, 3, "X", 0.6)]

    teacher = replace(extractor, second=SecondLook.by_base(tagger, 4))
    overruled = teacher.rank(first, spans, [question])
    assert entities_of(overruled.settled) == []
    changed = [span(0, 1, "X", 0.0), span(0, 1, "Y", 1.0)]
    assert entities_of(overruled.candidates) == changed + entities_of(found.candidates)
    agreed = teacher.rank(first, first.spans, [question])
    assert entities_of(agreed.settled) == entities_of(found.settled)


def test_the_best_candidate_wins_unless_it_is_unlikely_or_meets_a_settled_entity():
    settled = [span(0, 1, "X", 0.97)]
    candidates = [span(0, 2, "X", 0.99), span(2, 3, "X", 0.35), span(2, 4, "Y", 0.4)]
    assert decided(BY_BLEND, settled, [*candidates, span(5, 6, "X", 0.29)]) == [
        *settled,
        candidates[2],
    ]
    assert decided(BY_BLEND.model_copy(update={"min_score": 0.5}), settled, candidates) == settled


def test_candidates_nest_only_as_training_entities_do():
    schema = find_schema([Document("abc", [span(0, 1, "X", None), span(0, 3, "Y", None)])])
    candidates = [span(0, 1, "X", 0.8), span(0, 3, "Y", 0.9), span(2, 3, "Y", 0.7)]
    assert decided(BY_BLEND, [], candidates, schema) == candidates[:2]


def test_a_span_knows_its_facts_and_where_other_names_lie():
    spans = [span(0, 2, "X", 0.5), span(0, 2, "Y", 0.1), span(0, 3, "X", 0.2), span(2, 4, "X", 0.2)]
    near = neighbour_features(table(spans), np.array([False, False, True, False]))
    assert (near["other labels"][0], near["other places"][0]) == pytest.approx((0.1, 0.2))
    assert near["a name around"].tolist() == [1, 1, 0, 0]
    assert near["a name across"].tolist() == [0, 0, 0, 1]
    named = text_features("abc", [Hit("ABC", "type ship", 1.0)])
    assert named["named"] == 1
    assert named["fact ship"] > 0 == named["named as written"]
    assert "named" not in text_features("ab", [])


def test_evidence_learns_what_facts_mean_and_carries_over_to_new_names(tagger):
    kinds = {f"n{number}": ("ship", "town")[number % 2] for number in range(60)}
    gold = [marked(f"[{name}|{'X' if kind == 'ship' else 'Y'}]") for name, kind in kinds.items()]
    guessed = [Document(n, [Entity(0, len(n), label, n, 0.5) for label in "XY"]) for n in kinds]
    source = Facts({name: f"type {kind}" for name, kind in kinds.items()})

    def for_a_new_ship(source):
        evidence = Evidence(fit_evidence(tagger, gold, guessed, source), "XY")
        both = table([span(0, 1, label, 0.5) for label in "XY"])
        return evidence.of(both, ["new"] * 2, {"new": [Hit("new", "type ship", 1.0)]})

    ship, town = for_a_new_ship(source)
    assert ship > 1 > -1 > town
    ship, town = for_a_new_ship(None)
    assert ship == pytest.approx(town, abs=0.01)
    source["n0"] += " founded by zed"
    assert "fact zed" not in fit_evidence(tagger, gold[:1] * 9, guessed[:1] * 9, source)


def test_calibration_cures_overconfidence_on_other_texts():
    chance = np.random.default_rng(0)
    odds = chance.uniform(0, 10, 4000)
    raw, right = 1 / (1 + np.exp(-odds)), chance.random(4000) < 1 / (1 + np.exp(-odds / 4))
    reranker = Reranker(calibration=fit_calibration(raw[:2000], right[:2000]))
    gold = [marked("[a|X]" if truth else "a") for truth in right[2000:]]
    before = [Document("a", [span(0, 1, "X", score)]) for score in raw[2000:]]
    after = [Document("a", decided(reranker, document.entities, [])) for document in before]
    assert calibration_error(gold, after) < 0.04
    assert calibration_error(gold, before) > 0.15


@pytest.mark.parametrize("right", [0, 3])
def test_calibration_stays_sane_on_a_dev_set_with_no_errors_or_no_entities(right):
    weights = fit_calibration(np.full(right, 0.99), np.ones(right, bool))
    low, high = calibrated(weights, np.array([0.3, 0.99]))
    assert 0.2 < low < 0.6 < high < 1


def test_calibration_never_reverses_the_order_of_scores():
    weights = fit_calibration(np.array([0.9999] * 30 + [0.9] * 8), np.arange(38) >= 12)
    low, high = calibrated(weights, np.array([0.9, 0.9999]))
    assert 0.55 < low < high < 0.8


def trial(f1, lookup_rate, blend=0.5):
    return Outcome(0.05, blend, f1, lookup_rate, cost=lookup_rate if blend else 0.0)


def test_the_base_stays_alone_unless_the_second_look_beats_it():
    base = trial(0.8, 0.0, blend=0.0)
    worse, equal, better = (trial(f1, 0.3) for f1 in (0.7, 0.8, 0.81))
    assert best_trial([base, worse, equal]) is base
    assert best_trial([base, equal, better]) is better
    assert best_trial([better, trial(0.81, 0.3, blend=0.0)]).blend == 0


def test_a_second_encoder_must_gain_more_than_a_tenth_of_a_point():
    reranked = Outcome(0.02, 0.0, 0.8336, 0.4)
    slightly, clearly = (Outcome(0.05, 1.0, f1, 0.3, cost=0.9) for f1 in (0.834, 0.835))
    assert best_trial([trial(0.82, 0.0, blend=0.0), reranked, slightly]) is reranked
    assert best_trial([reranked, slightly, clearly]) is clearly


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
    extractor = load_extractor(folders / "marginal")
    return replace(extractor, second=None, blend=0.0, reranker=BY_FACTS)


def test_without_a_fusion_model_facts_still_decide_and_are_shown(weighing):
    text = "we asked about a ship"
    trace = weighing.trace([text])
    (candidates,) = trace.ranking.candidates.entities(trace.proposal.tokens, weighing.labels)
    name = next(candidate.text for candidate in candidates if candidate.label == "LOC")
    (informed,) = replace(weighing, knowledge=Facts({name: "type place"})).predict(
        text, explain=True
    )
    assert name in {e.text for e in set(informed.entities) - set(trace.documents[0].entities)}
    facts = [hit for why in informed.explanations for hit in why.facts]
    assert {(hit.title, hit.text) for hit in facts} == {(name, "type place")}


def test_a_change_is_explained_even_where_the_first_look_was_sure(tagger):
    tags = ({tag: 1} for tag in ["S-X", "O", "S-X", "O", "S-X", "S-X"])
    proposal = proposal_of("abcdef", *tags, splitter=Splitter(kind="characters"))
    question = Question(Window(0, 6, 0, 6), np.zeros(6), ((2, 3),), ("c",))
    widened, doubted, kept = span(0, 2, "Y", 0.9), span(2, 3, "Y", 0.8), span(4, 5, "X", 1.0)
    names, hits = {"ab": [Hit("ab", "a ship", 1)]}, {"f": [Hit("f", "of another text", 1)]}
    ranking = Ranking(table([kept]), table([widened, doubted]), {}, np.ones(2, bool), names)
    final = Document("abcdef", [widened, doubted, kept])
    trace = Trace(proposal, [question], hits, ranking, [], [final], None)
    (explained,) = Extractor(tagger, knowledge=Facts()).explained(trace)
    assert [(w.text, w.query, w.facts, w.first, w.final) for w in explained.explanations] == [
        ("ab", "ab", names["ab"], [span(0, 1, "X", 1.0)], [widened]),
        ("c", "c", [], [span(2, 3, "X", 1.0)], [doubted]),
        ("f", None, [], [span(5, 6, "X", 1.0)], []),
    ]


def test_other_texts_change_no_weighing(weighing):
    texts = ["Ashvale", "", "青岚市在 Ashvale 。", "a ship " * 99]
    for text, document in zip(texts, weighing.predict(texts), strict=True):
        (alone,) = weighing.predict(text)
        near = [replace(e, score=pytest.approx(e.score, abs=1e-4)) for e in alone.entities]
        assert document.entities == near


def test_a_failed_look_up_of_candidates_gives_the_first_look(weighing):
    class Down:
        def search(self, *_, **__):
            raise OutageError("down")

    text = "Ashvale asked about a ship"
    with pytest.warns(RuntimeWarning, match="first look only"):
        (found,) = replace(weighing, knowledge=Down()).predict(text)
    (first,) = replace(weighing, reranker=Reranker()).predict(text)
    assert first.entities
    assert found == replace(first, fallback="first look only: down")
