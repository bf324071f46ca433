"""The parts of the studies in benchmarks/. test_pipeline.py runs the knowledge study."""

from pathlib import Path

import pytest
from record import replace_part
from span import arms as span_arms
from study.arms import ARMS, SHUFFLED, run_arms, write_shuffled
from study.comparison import compare
from study.doubts import measure_doubts
from study.records import earlier_studies, record
from study.snippets import pool_snippets
from study.workspace import OWN_PARAMS, make_or_check
from support import lattice_of, marked

from relook.analysis.intervals import paired_gain
from relook.errors import RelookError
from relook.io import read_json
from relook.knowledge.base import read_entries
from relook.pipeline import layout
from relook.pipeline.params import changed_params, check_settings, read_settings
from relook.pipeline.workspace import create_workspace
from relook.settings import KnowledgeSettings
from relook.text.units import Units
from relook.uncertainty.readings import Reading
from relook.uncertainty.samplers import sample_marginals

RIGHT, WRONG = marked("[a|X]"), marked("[a|Y]")


def run(right):
    return [RIGHT] * right + [WRONG] * (400 - right)


def test_the_interval_is_paired_and_as_wide_as_the_binomial():
    assert paired_gain(run(400), [run(200)], [run(200)]) == {"gain": 0, "low": 0, "high": 0}
    margin = 1.96 * (0.1 * 0.9 / 400) ** 0.5
    expected = {"gain": 0.1, "low": 0.1 - margin, "high": 0.1 + margin}
    assert paired_gain(run(400), [run(240)], [run(200)]) == pytest.approx(expected, abs=0.004)
    assert paired_gain(run(400), [run(200), run(240)], [run(200)])["gain"] == pytest.approx(0.05)


def test_scores_are_split_by_whether_training_had_the_mention():
    gold = [marked("[a|X] [b|X] [c|X]")]
    scores = compare([RIGHT], gold, {"base": [[marked("[a|X] [b|X] [c|Y]")]], "knowledge": [gold]})
    assert scores["base"] == {"f1": pytest.approx(2 / 3), "seen_f1": 1, "unseen_f1": 0.5}
    assert scores["knowledge"]["over_base"]["gain"] == pytest.approx(1 / 3)


@pytest.fixture
def example(tmp_path, monkeypatch):
    create_workspace(tmp_path, {})
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("arms", [ARMS, span_arms(Path("facts.csv"))], ids=["knowledge", "span"])
def test_every_arm_is_valid_and_differs_from_the_others(example, arms):
    texts = {name: changed_params(layout.PARAMS, changes) for name, changes in arms.items()}
    for name, text in texts.items():
        check_settings(text, name)
    assert len(set(texts.values())) == len(arms)


def test_a_killed_studys_settings_are_not_taken_for_the_users(example):
    OWN_PARAMS.parent.mkdir(parents=True)
    OWN_PARAMS.touch()
    with pytest.raises(RelookError, match="was killed"):
        run_arms(["knowledge"], [13], test=False)
    with pytest.raises(RelookError, match="was killed"):
        make_or_check(Path(), "example", {})


def test_no_alias_leads_back_to_its_true_facts(example):
    rows = "".join(f"Name{n},alias,N{n}\nName{n},type,kind{n}\n" for n in range(50))
    Path("examples/harbour/knowledge.csv").write_text(f"subject,predicate,object\n{rows}")
    write_shuffled()
    shuffled = list(read_entries(KnowledgeSettings(files=[str(SHUFFLED)], format="jsonl")))
    assert [subject.aliases for subject in shuffled] == [[f"N{n}"] for n in range(50)]
    assert sum(("type", f"kind{n}") in s.facts for n, s in enumerate(shuffled)) < 5


def test_shuffling_keeps_titles_and_facts_but_not_together(example):
    write_shuffled()
    true = list(read_entries(read_settings(layout.PARAMS).knowledge))
    shuffled = list(read_entries(KnowledgeSettings(files=[str(SHUFFLED)], format="jsonl")))
    assert [subject.title for subject in shuffled] == [subject.title for subject in true]
    assert sorted(s.facts for s in shuffled) == sorted(s.facts for s in true)
    assert sum(one == other for one, other in zip(true, shuffled, strict=True)) < len(true) / 10


def test_pooled_snippets_keep_nothing_of_the_sentences_that_they_were_found_for(tmp_path):
    def found_for(sentence, *snippets):
        marked_tokens = (f"{token} B-X" for one in snippets for token in f"<EOS> {one}".split())
        return "\n".join([f"{sentence}\tB-person", *marked_tokens, "", ""])

    one, other, pooled = (tmp_path / name for name in ("one.txt", "other.txt", "pooled.jsonl"))
    one.write_text(found_for("Secret", "Zed - a far - off port", "Ash") + found_for("Alone"))
    other.write_text(found_for("Hidden", "Marden - a ship", "Zed - a far - off port"))
    pool_snippets([one, other], pooled)
    subjects = read_entries(KnowledgeSettings(files=[str(pooled)], format="jsonl"))
    assert [(s.title, [value for _, value in s.facts]) for s in subjects] == [
        ("Ash", []),
        ("Marden", ["a ship"]),
        ("Zed", ["a far - off port"]),
    ]


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        (0.1, {"lookup_rate": 0.5, "oracle_f1": 1, "sar": 2 / 3, "vsr": 1 / 3}),
        (0.45, {"lookup_rate": 0, "oracle_f1": 0.5, "sar": 0, "vsr": 0}),
    ],
)
def test_doubts_count_only_above_the_threshold(threshold, expected):
    lattices = [lattice_of({"S-X": 0.6, "S-Y": 0.4}), lattice_of({"S-X": 1})]
    readings = [
        Reading(Units("a", [0], [1], [(0,)]), one, sample_marginals(one)) for one in lattices
    ]
    assert measure_doubts([WRONG, RIGHT], readings, threshold) == pytest.approx(expected)


def test_a_race_replaces_only_its_own_figures(tmp_path):
    file = tmp_path / "speed.json"
    replace_part(file, ["prediction", "weibo"], {"seconds": 1, "stale": True})
    replace_part(file, ["prediction", "wnut17"], {"seconds": 2})
    replace_part(file, ["starting"], {"seconds": 3})
    replace_part(file, ["prediction", "weibo"], {"seconds": 4})
    assert read_json(file) == {
        "prediction": {"weibo": {"seconds": 4}, "wnut17": {"seconds": 2}},
        "starting": {"seconds": 3},
    }


def studied(seeds, gain):
    gains = {"over_base": {"gain": gain}, "over_control": {"gain": gain / 2}}
    return {"seeds": seeds, "params": {"epochs": 4}, "scores": {"test": {"knowledge": gains}}}


def test_the_mean_gain_counts_each_small_setting_once_and_each_of_its_seeds_once(tmp_path):
    file = tmp_path / "study.json"
    record(file, "weibo", [studied([13], 0.9)])
    record(file, "wnut17-small", [studied([13], 0.06)])
    record(file, "msra-2k-small", [studied([13, 14], 0.01)])
    earlier = earlier_studies(file, "msra-2k-small", [15], {"epochs": 4})
    record(file, "msra-2k-small", [*earlier, studied([15], 0.04)])
    whole = read_json(file)
    assert (whole["gain_over_base"], whole["gain_over_control"]) == pytest.approx((0.04, 0.02))
    assert whole["gains_rest_on"] == {"wnut17-small": [13], "msra-2k-small": [13, 14, 15]}


@pytest.mark.parametrize(
    ("seeds", "epochs", "message"), [([15, 14], 4, "seed 14 already"), ([15], 5, "other settings")]
)
def test_only_new_seeds_of_the_same_settings_are_added(tmp_path, seeds, epochs, message):
    file = tmp_path / "study.json"
    record(file, "weibo", [studied([13, 14], 0.01)])
    with pytest.raises(RelookError, match=message):
        earlier_studies(file, "weibo", seeds, {"epochs": epochs})
