"""Score the packaged model on dev and, if there is one, on test."""

from relook.analysis.cases import predict_cases
from relook.analysis.errors import confusions, examples
from relook.analysis.figures import measure, reliability
from relook.inference.loading import load_looks
from relook.io import read_documents, write_json
from relook.pipeline import layout
from relook.settings import Settings


def main(settings: Settings) -> None:
    looks = load_looks(layout.MODEL)
    metrics, studies, predictions = {}, {}, {}
    for name, file in (("dev", layout.DEV), ("test", layout.TEST)):
        if cases := predict_cases(looks, read_documents(file), name):
            metrics[name] = measure(looks, cases)
            studies[name] = {
                "reliability": reliability([c.gold for c in cases], [c.final for c in cases]),
                "confusions": confusions(cases),
                **examples(cases, relations=bool(looks.base.relation_labels)),
            }
            predictions[name] = {
                "first": [case.first.to_dict()["entities"] for case in cases],
                "final": [case.final.to_dict()["entities"] for case in cases],
            }
    write_json(layout.METRICS, metrics)
    details = {"splits": studies, "attention_spans": looks.base.attention_spans}
    write_json(layout.DETAILS, details | {"predictions": predictions})
