"""The run's last lines and its report, for each way that tuning can choose."""

import re
from dataclasses import replace

import pytest
from support import linked, marked
from test_display import MARKUP, case, hostile

import relook
from relook.analysis import errors
from relook.analysis.cases import final_gain
from relook.analysis.choices import choices
from relook.analysis.disagreements import disagreements, ids
from relook.analysis.figures import against_control, measure, reliability
from relook.display.report import render_report
from relook.display.scoreboard import score_table
from relook.settings import Settings
from relook.training.tuning import Outcome


def trial(f1, lookup_rate=0.0, blend=0.0, cost=0.0, by_base=False):
    return Outcome(lookup_rate, blend, f1, lookup_rate, cost, by_base)


ALONE, BY_NAMES = trial(0.80), trial(0.81)
LOOKED_UP, REREAD = trial(0.82, 0.304), trial(0.83, 0.5, 0.7, 1.5)
HANDED_ON, USELESS = trial(0.84, 0.2, 1.0, 0.4, by_base=True), trial(0.79, 0.5, 0.7, 1.5)
CURVE = [
    {"min_score": score, "precision": precision, "recall": recall, "f1": 0.5}
    for score, precision, recall in ((0, 0.82, 0.8), (0.3, 0.91, 0.7), (0.6, 0.96, 0.4))
]


def tuning_of(chosen, *others, cut=0):
    return {
        "chosen": chosen.figures() | CURVE[cut] | {"full_size_base_f1": 0.84},
        "trials": [one.figures() for one in dict.fromkeys([ALONE, chosen, *others])],
        "precision_curve": CURVE,
        "scorer": {"combination": {} if chosen is ALONE else {"": 1.0}},
    }


def listed(markup, prior=0.9):
    return [replace(entity, score=prior) for entity in marked(markup).entities]


@pytest.fixture(scope="module")
def results(folders):
    """Gives a run and its details. Both splits have the same first two texts."""
    cases = [
        case("[青岚市|LOC]", "青岚市", "[青岚市|LOC]", listed("[青岚市|LOC]")),
        case("[Orrin|PER] Feld", "[Orrin|PER] Feld", "Orrin Feld", listed("[Orrin|PER]")),
        case(linked(hostile().text, []), hostile()),
    ]
    model, metrics, splits = relook.load(folders / "marginal"), {}, {}
    for split, own in (("dev", cases), ("test", cases[:2])):
        metrics[split] = {
            **measure(model, own, 0),
            **against_control(own, [one.first for one in own], relations=False),
            "final_gain": final_gain(own),
            "coverage": {"LOC": {"listed": 1, "mentions": 1}, "PER": {"listed": 2, "mentions": 3}},
        }
        splits[split] = {
            "reliability": reliability([c.gold for c in own], [c.final for c in own]),
            "confusions": errors.confusions(own),
            **errors.examples(own, relations=True),
            **disagreements(own, lists_only=False),
            **ids(own),
        }

    def make(tuning, scores=(), without=(), **settings):
        usual = {"data": {"train": ["a.conll", MARKUP]}, "knowledge": {"files": ["k.csv"]}}
        usual["encoder"] = {"name": "tiny"}
        curves = {"loss": [0.5, 0.0], "dev_f1": [0.1, 0.2]}
        stage = {"seconds": 1, "peak_memory_mb": 1, "cached": False, "curves": curves}
        run = {
            "metrics": {
                split: {k: v for k, v in (own | dict(scores)).items() if k not in without}
                for split, own in metrics.items()
            },
            "tuning": tuning and tuning["chosen"],
            "int8": None,
            "params": Settings.model_validate(usual | settings).model_dump(),
            "stages": {"base": stage},
        }
        return run, tuning, {"splits": splits, "attention_spans": []}

    return make


@pytest.mark.parametrize(
    ("tuning", "settings", "said"),
    [
        (tuning_of(ALONE, USELESS), {}, r"whole model.* A second look did not help on dev"),
        (tuning_of(ALONE, trial(0.8005, 0.5, 0.7, 1.5)), {}, r"whole model.* gained too little"),
        (tuning_of(ALONE), {"folds": []}, r"whole model.* With no folds"),
        (tuning_of(ALONE), {"rules": {"files": ["r.csv"]}}, r"Beyond that, your rules made"),
        (
            tuning_of(BY_NAMES),
            {"folds": []},
            r"that, the reranker made.* listed names, and nothing is looked up\. With no folds",
        ),
        (
            tuning_of(BY_NAMES, REREAD),
            {"tune": {"max_lookup_rate": 0.1}},
            r"that, the reranker made.* but not within tune\.max_lookup_rate",
        ),
        (
            tuning_of(LOOKED_UP, USELESS, cut=1),
            {},
            r"the reranker and the minimum precision made.* reranker looks up.* did not help",
        ),
        (
            tuning_of(REREAD, LOOKED_UP),
            {},
            r"the reranker and the second look made.* 83\.0 with it, and at best 82\.0 without",
        ),
        (
            tuning_of(BY_NAMES, HANDED_ON),
            {"profile": "fast", "tune": {"max_f1_loss": 0.05}},
            r"that, the reranker made.* tune\.max_f1_loss is met without it",
        ),
        (
            tuning_of(BY_NAMES, trial(0.8105, 0.2, 1.0, 0.4, by_base=True)),
            {"profile": "fast"},
            r"that, the reranker made.* gained too little",
        ),
        (tuning_of(HANDED_ON), {"profile": "fast"}, r"The full-size model reads the unsure parts"),
    ],
)
def test_the_last_lines_name_the_steps_that_the_model_has(results, tuning, settings, said):
    lines = score_table(*results(tuning, **settings)[:2])
    assert re.search(said, lines)
    assert ("whole model" in lines) == ("whole model" in said)
    assert "The lists cover 75% of the test mentions: LOC 1 of 1, PER 2 of 3." in lines


@pytest.mark.parametrize(
    ("low", "high", "full", "fast"),
    [
        (0.01, 0.03, "The knowledge helped.", "with knowledge beat a full-size one without"),
        (-0.01, 0.03, "knowledge made no clear difference.", "did not clearly differ from"),
        (-0.03, -0.01, "The knowledge hurt.", "with knowledge lost to a full-size one without"),
    ],
)
def test_a_gain_is_claimed_only_if_its_interval_leaves_out_zero(results, low, high, full, fast):
    gain = {"knowledge_gain": {"f1": (low + high) / 2, "low": low, "high": high}}
    for profile, claim in (("full", full), ("fast", fast)):
        lines = score_table(*results(tuning_of(ALONE), gain, profile=profile)[:2])
        assert claim in lines
        assert f"95% interval from {100 * low:+.1f} to {100 * high:+.1f}" in lines
        assert ("includes zero" in lines) == (low < 0 < high)


def test_a_gain_that_rounds_to_zero_has_no_minus(results):
    gain = {"knowledge_gain": {"f1": -0.0001, "low": -0.0004, "high": 0.01}}
    lines = score_table(*results(tuning_of(ALONE), gain)[:2])
    assert "+0.0 points, with a 95% interval from +0.0 to +1.0" in lines


def test_with_no_control_nothing_is_claimed_for_the_knowledge(results):
    unmeasured, unused = (
        score_table(*results(tuning_of(ALONE), without=keys)[:2])
        for keys in (["control"], ["control", "coverage"])
    )
    assert "not measured" in unmeasured
    assert "uses no knowledge" in unused
    assert "interval" not in unmeasured + unused


def test_lists_that_cover_nothing_get_no_credit_for_the_reranker(results):
    uncovered = {"coverage": {"LOC": {"listed": 0, "mentions": 4}}}
    lines = score_table(*results(tuning_of(BY_NAMES), uncovered)[:2])
    assert "The reranker goes by the first look's scores" in lines


def test_the_current_row_is_what_was_chosen_even_if_another_had_better_entities(results):
    run, tuning, _ = results(tuning_of(ALONE, REREAD))  # As when a second look harms relations.
    rows = choices(tuning, run["params"])["max_lookup_rate"]
    assert [(row.value, row.point["f1"]) for row in rows if row.is_current] == [(1.0, 0.80)]


def test_disagreements_are_counted_by_name_with_the_most_frequent_first():
    cases = [
        case("[Bo|X] [Ash|X]", "[Bo|Y] Ash", names=listed("[Bo|X] [Ash|X]")),
        case("ASH [Ash|X]", "ASH Ash", names=listed("[ASH|X] [Ash|X]")),
        case(
            "[Ash Co|Y] is", "[Ash Co|Y] is", names=listed("[Ash|X]") + listed("Ash Co [is|X]", 0.1)
        ),
        case("[Ash Co|Y] up", "Ash Co [up|X]"),
    ]

    def rows(kind, *keys, lists_only=False):
        found = disagreements(cases, lists_only=lists_only)[kind]["rows"]
        return [tuple(row[key] for key in ("name", "ours", *keys)) for row in found]

    assert rows("refused", "theirs", "count", "in_gold") == [
        ("Ash", "X", None, 3, 2),
        ("Bo", "X", "Y", 1, 1),
    ]
    assert rows("unlisted", "in_gold", "found") == [("Ash Co", "Y", 2, 1), ("up", "X", 0, 1)]
    assert rows("refused", "theirs", lists_only=True) == [("Bo", "Y", "X"), ("up", "X", None)]


def test_ids_are_wrong_only_against_gold_ids():
    def with_ids(*given):
        plain = marked("[a|X] [b|X] [c|X]")
        return replace(
            plain, entities=[replace(e, id=n) for e, n in zip(plain.entities, given, strict=True)]
        )

    found = ids([case(with_ids("1", "2", "3"), with_ids("MESH:1", "9", None))])
    wrong = [(row["name"], row["ours"], row["theirs"]) for row in found["wrong_ids"]["rows"]]
    assert (found["linked"], wrong) == (2, [("b", "9", "2"), ("c", None, "3")])
    assert not ids([case(with_ids(None, None, None), with_ids("1", "9", None))])["wrong_ids"][
        "rows"
    ]


@pytest.fixture
def show(page, file, results):
    def open_report(*arguments, **settings):
        run, tuning, details = results(*arguments, **settings)
        html = render_report(run, tuning, details, tuning and choices(tuning, run["params"]))
        page.goto(file(html, "report.html").as_uri())
        return page.inner_text("body")

    return open_report


def cells(page, table):
    return [row.split("\t") for row in page.locator(f"#{table} tr").all_inner_texts()]


def test_the_report_names_each_setting_and_marks_its_current_value(page, show):
    limits = {"max_lookup_rate": 0.4, "min_precision": 0.9}
    words = show(tuning_of(LOOKED_UP, REREAD, USELESS, cut=1), tune=limits)
    assert not re.search(r"SAR|VSR|ECE|blend", words)
    assert cells(page, "max_lookup_rate") == [
        ["tune.max_lookup_rate", "Texts looked up", "F1"],
        ["0.0", "0.0%", "80.0"],
        ["0.4 (current)", "30.4%", "82.0"],
        ["0.5", "50.0%", "83.0"],
    ]
    assert [row[:3] for row in cells(page, "min_precision")] == [
        ["tune.min_precision", "Precision", "Recall"],
        ["0.0", "82.0", "80.0"],
        ["0.9 (current)", "91.0", "70.0"],
        ["0.95", "96.0", "40.0"],
    ]
    assert cells(page, "refused")[1:] == [["Orrin", "PER", "(nothing)", "1", "1"]]
    assert "tune.max_lookup_rate: 0" in show(tuning_of(HANDED_ON, REREAD), profile="fast")
    assert [row[1:] for row in cells(page, "max_f1_loss")[1:]] == [
        ["40.0%", "20.0%", "84.0"],
        ["0.0%", "0.0%", "80.0"],
    ]


def test_a_report_of_lists_alone_speaks_of_no_training(results, show):
    words = show(None, without=["control", "coverage"], data={"train": None})
    assert "lists and rules alone" in words
    assert not re.search(r"first look|tune\.|trained on", words.partition("Examples")[0], re.I)
    run, _, details = results(None, data={"train": None})
    run["metrics"], details = {}, details | {"splits": {}}
    assert "set data.dev" in score_table(run, None)
    assert "set data.dev" in render_report(run, None, details, {})


def test_the_report_is_self_contained_and_fits_a_phone_and_markup_stays_text(page, show):
    assert f"trained on a.conll, {MARKUP}." in show(tuning_of(REREAD))
    assert "fixed 1, left 2 and made 1" in page.inner_text("body")
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True] * 3
    assert page.locator("td", has_text=MARKUP).count() >= 3
    page.set_viewport_size({"width": 320, "height": 600})
    lines = "e => { const r = new Range(); r.selectNodeContents(e); return r.getClientRects() }"
    heading = page.get_by_text("Entity", exact=True).first
    assert len(heading.evaluate(lines)) == 1, "a narrow column broke a word"
    assert page.locator(".findings").bounding_box()["width"] <= 320


def test_search_covers_both_splits_and_survives_back(page, show, file):
    def shown():
        return page.locator("article:visible > b").all_text_contents()

    show(tuning_of(REREAD))
    assert shown() == ["fixed", "broken", "still wrong", "fixed", "broken"]
    for words, kinds in (("ORRIN feld", ["broken"] * 2), ("gold", []), ("q7", ["still wrong"])):
        page.fill("[name=words]", words)
        assert shown() == kinds
    assert page.locator("article:visible .relook-link").first.is_visible()
    page.fill("[name=words]", "青岚")
    assert shown() == ["fixed", "still wrong", "fixed"]
    page.select_option("[name=kind]", "fixed")
    page.select_option("[name=split]", "test")
    assert shown() == ["fixed"]
    page.goto(file("<p>Elsewhere", "other.html").as_uri())
    page.go_back()
    page.get_by_text("1 shown").wait_for()
    assert (shown(), page.input_value("[name=words]")) == (["fixed"], "青岚")
