"""Gather everything that prediction needs into one folder."""

from datetime import date
from typing import Any

from relook.analysis.evaluation import predict_corpus
from relook.inference.folder import Manifest, read_model_manifest, write_model, write_model_manifest
from relook.inference.lists import ListedTypes
from relook.inference.loading import load_extractor
from relook.io import read_documents, read_json, replacing
from relook.knowledge.names.table import NameTable, warn_of_missing_types
from relook.knowledge.readers.rule_files import read_rules
from relook.metrics import entity_counts
from relook.pipeline import layout
from relook.pipeline.fingerprints import content_digest
from relook.settings import SampleSettings, Settings
from relook.training.linking import fit_linker


def main(settings: Settings) -> None:
    train, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
    rules = read_rules(settings.rules.files, settings.knowledge.encoding, "knowledge.encoding")
    table = NameTable(layout.NAMES)
    warn_of_missing_types(table, settings.knowledge.labels)
    fields = _lists_only(settings) if settings.lists_only else _tuned(settings)
    corpus = [file for file, texts in ((layout.TRAIN, train), (layout.DEV, dev)) if texts]
    fields["card"] |= {
        "data_sha256": {file.stem: content_digest(file) for file in corpus},
        "date": date.today().isoformat(),
        # For the page. Names are in the folder anyway; labelled texts must not travel with it.
        "samples": table.sample_titles(),
    }
    manifest = Manifest(
        retrieve=settings.retrieve,
        fusion=settings.fusion,
        rules=[rule.to_dict() for rule in rules],
        linking=fit_linker(table, train, dev, settings.knowledge.labels),
        **fields,
    )
    first = layout.first_look(settings.profile)
    second = layout.BASE if manifest.second_look == "base" else layout.FUSION
    with replacing(layout.MODEL) as draft:  # The last good model stays until this one is whole.
        write_model(
            draft,
            manifest,
            base=first,
            fusion=second,
            index=layout.INDEX,
            prior=layout.PRIOR,
            names=layout.NAMES if settings.fusion.retrieval else None,
        )
        # An exported encoder has no dropout to sample.
        if manifest.precision != "fp32" and manifest.sample.sampler != "mc_dropout":
            from relook.training.quantisation.check import add_int8  # Slow to import.

            add_int8(draft, train, dev, settings.tune, trained_in=first)
        if dev and (rules or settings.lists_only):  # Tuning knows nothing of these.
            found = entity_counts(dev, predict_corpus(load_extractor(draft), dev, "card"))
            manifest = read_model_manifest(draft)
            manifest.card["dev"] = _rounded(found.to_dict())
            write_model_manifest(draft, manifest)


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {name: round(scores[name], 4) for name in ("precision", "recall", "f1")}


def _lists_only(settings: Settings) -> dict[str, Any]:
    labels = ListedTypes.load(layout.PRIOR).labels(settings.knowledge.labels)
    card = {"labels": sorted(set(labels.values()))}
    return {"lists_only": True, "blend": 0.0, "sample": SampleSettings(), "card": card}


def _tuned(settings: Settings) -> dict[str, Any]:
    tuning, base = read_json(layout.TUNING), read_json(layout.BASE / f"{settings.task}.json")
    chosen = tuning["chosen"]
    return {
        "task": settings.task,
        "blend": chosen["blend"],
        "second_look": "base" if chosen["by_base"] else "fusion",
        "context": tuning["context"],
        "sample": settings.sample.model_copy(update={"threshold": chosen["threshold"]}),
        "scorer": tuning["scorer"],
        "precision": settings.package.precision,
        "card": {
            "labels": base.get("schema", base)["labels"],
            "encoder": base["encoder"],
            "encoder_revision": base["revision"],
            "dev": _rounded(chosen),
        },
    }
