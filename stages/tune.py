"""Fit the scorer, and choose the look-up threshold and the blend on dev, or the base alone."""

from relook.fusion.second_look import SecondLook, rereading
from relook.io import document_from, read_documents, read_json, read_records, write_json
from relook.knowledge.folder import open_source
from relook.knowledge.source import KnowledgeSource
from relook.models.families import load_model
from relook.pipeline import layout
from relook.scorer.choosing import best_trial, cheapest_trial, with_risks
from relook.scorer.logistic import Weights
from relook.scorer.precision import first_to_reach, precision_curve, thinned
from relook.scorer.training import fit_evidence
from relook.scorer.tuning import Tuner
from relook.settings import Settings


def main(settings: Settings) -> None:
    dev, base = read_documents(layout.DEV), load_model(layout.BASE)
    tuner = Tuner(base, dev, settings)
    full_size, is_fast = tuner.base_alone, settings.profile == "fast"
    if is_fast:
        tuner = Tuner(load_model(layout.STUDENT), dev, settings)
    trials, source, evidence = [tuner.base_alone], None, None
    if read_json(layout.FUSION / "training.json")["examples"]:
        model = load_model(layout.FUSION, second_look=True)
        source = open_source(layout.INDEX) if settings.fusion.retrieval else None
        evidence = _evidence(settings.folds, source) if settings.tune.scorer else None
        look = SecondLook(model, source, settings.retrieve.hits, settings.fusion)
        trials += tuner.trials(look, evidence, source)
    budget = settings.tune.max_lookup_rate
    # An excerpt could cut through a sure span that holds the doubtful one.
    context = settings.tune.context if settings.task == "tagger" else None
    if is_fast:
        trials += tuner.trials(rereading(base, context), evidence, source, by_base=True)
        trials = with_risks(trials, student=tuner.base_alone, base=full_size)
        best = cheapest_trial(trials, budget, wanted_f1=full_size.f1 - settings.tune.max_f1_loss)
    else:
        best = best_trial(trials, budget)
    curve = precision_curve(dev, best.predicted)
    point = first_to_reach(curve, settings.tune.min_precision)
    tuning = {
        "chosen": best.figures() | point | {"full_size_base_f1": full_size.f1},
        "context": context if best.by_base else None,
        "trials": [trial.figures() for trial in trials],
        "precision_curve": thinned(curve),
        "scorer": best.scorer.model_dump() | {"min_score": point["min_score"]},
    }
    write_json(layout.TUNING, tuning)


def _evidence(folds: list[int], source: KnowledgeSource | None) -> Weights:
    records = [record for fold in folds for record in read_records(layout.guesses(fold))]
    gold, guessed = ([document_from(r[key]) for r in records] for key in ("gold", "guesses"))
    return fit_evidence(gold, guessed, source)
