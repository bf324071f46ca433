import json
import random

import pytest
from seqeval.metrics import classification_report
from support import lattice_of, marked

from relook.analysis.cases import predict_cases
from relook.analysis.figures import calibration_error
from relook.document import Document, Entity
from relook.inference.extractor import Extractor
from relook.metrics import Counts, link_counts
from relook.models.families import new_model
from relook.settings import EncoderSettings, SampleSettings


@pytest.mark.parametrize("seed", range(5))
def test_score_agrees_with_seqeval(cli, file, seed):
    rng = random.Random(seed)
    tags = ["O", "O", "O", "B-PER", "I-PER", "B-creative-work", "I-creative-work"]
    gold = [rng.choices(tags, k=rng.randint(1, 12)) for _ in range(60)]
    guess = [[tag if rng.random() < 0.8 else rng.choice(tags) for tag in row] for row in gold]
    files = [
        file("\n".join("".join(f"word\t{tag}\n" for tag in row) for row in rows), name)
        for rows, name in ((gold, "gold"), (guess, "guess"))
    ]
    ours = json.loads(cli("score", *files).out)["entities"]
    theirs = classification_report(gold, guess, output_dict=True)
    assert set(ours["labels"]) == {"PER", "creative-work"}
    for name, scores in {"micro avg": ours, **ours["labels"]}.items():
        mine = [scores[key] for key in ("precision", "recall", "f1", "gold")]
        assert mine == pytest.approx(
            [theirs[name][k] for k in ("precision", "recall", "f1-score", "support")]
        )


def test_a_relation_needs_its_direction_and_both_entities(cli, file):
    record = marked("[A|P] [B|O] [C|O]").to_dict()
    gold = record | {"relations": [{"head": 0, "tail": n, "label": "at"} for n in (1, 2)]}
    links = [{"head": 0, "tail": 1, "label": "at"}, {"head": 2, "tail": 0, "label": "at"}]
    result = cli("score", file([gold], "gold"), file([record | {"relations": links}], "guess"))
    assert json.loads(result.out)["relations"]["f1"] == 0.5


@pytest.mark.parametrize(("texts", "cause"), [(["a", "c"], "record 2"), (["a"], "has 2 texts")])
def test_score_refuses_files_of_other_texts(cli, file, texts, cause):
    gold = file([Document(text).to_dict() for text in "ab"], "gold")
    result = cli("score", gold, file([Document(text).to_dict() for text in texts], "guess"))
    assert result.code == 1
    assert cause in result.err


def test_links_are_counted_on_rightly_found_mentions_only():
    def document(*links):
        return Document("x" * 9, [Entity(n, n + 1, label, "x", id=id) for n, label, id in links])

    gold = document((0, "A", "1"), (1, "A", "2"), (2, "A", "3"), (3, "A", None), (4, "A", None))
    guess = document((0, "A", "1"), (1, "A", "9"), (2, "A", None), (3, "A", "4"), (4, "A", None))
    missed, mislabelled = document((0, "A", "1"), (1, "A", "2")), document((0, "B", "1"))
    assert link_counts([gold, missed], [guess, mislabelled]) == Counts(1, 3, 3)


def test_calibration_error():
    gold = marked("[a|X] [b|X] c [d|X]")
    scored = zip((0, 2, 4, 6), (0.95, 1.0, 0.9, 0.35), strict=True)
    guess = Document(gold.text, [Entity(n, n + 1, "X", "", score) for n, score in scored])
    assert calibration_error([gold], [guess]) == pytest.approx((abs(2.85 - 2) + abs(0.35 - 1)) / 4)


def test_the_oracle_and_vsr_look_only_at_what_is_unsure(tiny_encoder):
    truth = marked("[a|Y] b [c|Y] d e")
    outside = {"O": 1}
    lattice = lattice_of(
        {"S-X": 0.6, "S-Y": 0.4}, outside, {"S-X": 1}, outside, {"O": 0.8, "S-X": 0.2}
    )
    model = new_model([marked("[a|X] [b|Y]")], EncoderSettings(name=str(tiny_encoder)), seed=0)
    model.read = lambda _: lattice
    (case,), drawn = predict_cases(Extractor(model, SampleSettings(threshold=0.1)), [truth])
    assert {(e.text, e.label) for e in case.oracle.entities} == {("a", "Y"), ("c", "X")}
    assert (drawn, case.survivors, case.valuable) == (4, 3, 1)


@pytest.mark.parametrize("guess", [[], [{"start": 1, "end": 2, "label": "X"}]])
def test_gold_labels_kept_beside_predictions_are_never_scored(cli, file, guess):
    gold = [{"text": "ab", "label": {"X": {"a": [[0, 0]]}}}] * 2
    predicted = [gold[0] | {"entities": []}, gold[1] | {"entities": guess}]
    assert json.loads(cli("score", file(gold, "gold"), file(predicted)).out)["entities"]["f1"] == 0
