"""Score the packaged model on dev and, if there is one, on test."""

from relook.analysis.cases import final_gain, predict_cases
from relook.analysis.disagreements import disagreements, ids
from relook.analysis.errors import confusions, examples
from relook.analysis.figures import against_control, measure, reliability
from relook.analysis.headline import headline
from relook.errors import warn
from relook.inference.extractor import Extractor
from relook.inference.loading import load_extractor
from relook.io import read_documents, read_json, write_json
from relook.models.families import load_model
from relook.pipeline import layout
from relook.settings import Settings
from relook.training.dev_scores import with_dev_scores


def main(settings: Settings) -> None:
    extractor = load_extractor(layout.MODEL)
    has_control = read_json(layout.CONTROL / "training.json")["trained"]
    control = None
    if has_control:
        control = Extractor(with_dev_scores(load_model(layout.CONTROL), layout.CONTROL))
    if not settings.lists_only:
        with_dev_scores(extractor.first, layout.first_look(settings.profile))
    relations = bool(extractor.relation_labels)
    metrics, studies, predictions = {}, {}, {}
    for name, file in (("dev", layout.DEV), ("test", layout.TEST)):
        cases, drawn = predict_cases(extractor, read_documents(file), name)
        labels = {entity.label for case in cases for entity in case.gold.entities}
        if extractor.lists and (lacking := sorted(labels - set(extractor.labels))):
            warn(
                f"no type or rule gives these labels of {name}, and they count as missed: "
                f"{', '.join(lacking)}. Say in knowledge.labels which types mean them."
            )
        if cases:
            metrics[name] = measure(extractor, cases, drawn) | {"final_gain": final_gain(cases)}
            if control:
                unaided = control.predict(case.gold.text for case in cases)
                metrics[name] |= against_control(cases, unaided, relations=relations)
            studies[name] = {
                "reliability": reliability([c.gold for c in cases], [c.final for c in cases]),
                "confusions": confusions(cases),
                **examples(cases, relations=relations),
                **disagreements(cases, lists_only=bool(extractor.lists)),
                **ids(cases),
            }
            predictions[name] = {
                "first": [case.first.to_dict()["entities"] for case in cases],
                "final": [case.final.to_dict()["entities"] for case in cases],
            }
    write_json(layout.METRICS, metrics)
    write_json(layout.HEADLINE, headline(metrics))
    attention = None if extractor.lists else getattr(extractor.first.network, "attention", None)
    details = {
        "splits": studies,
        "attention_spans": attention.spans().tolist() if attention else [],
    }
    write_json(layout.DETAILS, details | {"predictions": predictions})
