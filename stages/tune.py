"""Fit the scorer, and choose the look-up threshold and the blend on dev, or the base alone."""

from relook.fusion.second_look import SecondLook
from relook.knowledge.folder import open_source
from relook.models.families import load_model
from relook.pipeline import layout
from relook.scorer.precision import first_to_reach, precision_curve, thinned
from relook.scorer.training import fit_evidence
from relook.scorer.tuning import Tuner, best_trial
from relook.settings import Settings
from relook.storage import document_from, read_documents, read_json, read_records, write_json


def main(settings: Settings) -> None:
    dev = read_documents(layout.DEV)
    tuner = Tuner(load_model(layout.BASE), dev, settings)
    trials = [tuner.base_alone]
    if read_json(layout.FUSION / "training.json")["examples"]:
        model, index = load_model(layout.FUSION, second_look=True), open_source(layout.INDEX)
        look = SecondLook(model, index, settings.retrieve.hits, settings.fusion)
        source, evidence = index if settings.fusion.retrieval else None, None
        if settings.tune.scorer:
            records = [r for fold in settings.folds for r in read_records(layout.guesses(fold))]
            gold, guessed = (
                [document_from(r[key]) for r in records] for key in ("gold", "guesses")
            )
            evidence = fit_evidence(gold, guessed, source)
        trials += tuner.trials(look, evidence, source)
    best = best_trial(trials, settings.tune.max_lookup_rate)
    curve = precision_curve(dev, best.predicted)
    point = first_to_reach(curve, settings.tune.min_precision)
    tuning = {
        "chosen": best.figures() | point,
        "trials": [trial.figures() for trial in trials],
        "precision_curve": thinned(curve),
        "scorer": best.scorer.model_dump() | {"min_score": point["min_score"]},
    }
    write_json(layout.TUNING, tuning)
