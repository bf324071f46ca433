"""Fit the reranker, and choose on dev how much to look up and how to blend the looks."""

from relook.inference.extractor import Extractor
from relook.inference.loading import open_names
from relook.inference.second_look import SecondLook
from relook.io import document_from, read_documents, read_json, read_records, write_json
from relook.knowledge.folder import open_source
from relook.models.families import load_model
from relook.pipeline import layout
from relook.settings import Settings
from relook.training.dev_scores import with_dev_scores
from relook.training.precision import first_to_reach, precision_curve, thinned
from relook.training.reranker import fit_evidence
from relook.training.tuning import Tuner, best_trial, cheapest_trial


def main(settings: Settings) -> None:
    dev, limits = read_documents(layout.DEV), settings.tune
    base = with_dev_scores(load_model(layout.BASE), layout.BASE)
    names = open_names(layout.NAMES, layout.PRIOR, settings.knowledge.labels)
    tuner = Tuner(Extractor(base, settings.sample, names), dev, limits)
    full_size, is_fast = tuner.first_alone, settings.profile == "fast"
    if is_fast:
        student = with_dev_scores(load_model(layout.STUDENT), layout.STUDENT)
        tuner = Tuner(Extractor(student, settings.sample, names), dev, limits)
    trials, source, evidence = tuner.without_look_ups(), None, None
    if read_json(layout.FUSION / "training.json")["examples"]:
        source = open_source(layout.INDEX) if settings.fusion.retrieval else None
        if limits.scorer:
            texts = [one for n in settings.folds for one in read_records(layout.out_of_fold(n))]
            gold, predicted = (
                [document_from(one[key]) for one in texts] for key in ("gold", "predicted")
            )
            evidence = fit_evidence(base, gold, predicted, source)
        fusion = load_model(layout.FUSION, second_look=True)
        look = SecondLook(fusion, source, settings.retrieve.hits, settings.fusion)
        trials += tuner.trials(look, evidence, source)
    # An excerpt could cut through a sure span that holds the unsure one.
    context = limits.context if settings.task == "tagger" else None
    if is_fast:
        trials += tuner.trials(SecondLook.by_base(base, context), evidence, source, by_base=True)
    affordable = [trial for trial in trials if trial.lookup_rate <= limits.max_lookup_rate]
    wanted_f1 = full_size.f1 - limits.max_f1_loss
    best = cheapest_trial(affordable, wanted_f1) if is_fast else best_trial(affordable)
    best = best if tuner.keeps_relations(best) else tuner.first_alone
    predicted = tuner.documents(best)
    curve = precision_curve(dev, predicted)
    point = first_to_reach(curve, limits.min_precision)
    last = {
        "min_score": point["min_score"],
        "relation_calibration": tuner.relation_calibration(predicted),
    }
    tuning = {
        "chosen": best.figures() | point | {"full_size_base_f1": full_size.f1},
        "context": context if best.by_base else None,
        "trials": [trial.figures() for trial in trials],
        "precision_curve": thinned(curve),
        "scorer": best.reranker.model_dump() | last,
    }
    write_json(layout.TUNING, tuning)
