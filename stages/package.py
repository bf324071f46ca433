"""Gather everything that prediction needs into one folder."""

from datetime import date
from typing import Any

from relook.inference.folder import Manifest, write_model
from relook.io import read_documents, read_json, replacing
from relook.knowledge.names import NameTable
from relook.knowledge.rule_files import read_rules
from relook.pipeline import layout
from relook.pipeline.fingerprints import content_digest
from relook.settings import Settings
from relook.training.linking import fit_linker


def main(settings: Settings) -> None:
    tuning = read_json(layout.TUNING)
    chosen, train, dev = tuning["chosen"], read_documents(layout.TRAIN), read_documents(layout.DEV)
    manifest = Manifest(
        task=settings.task,
        blend=chosen["blend"],
        second_look="base" if chosen["by_base"] else "fusion",
        context=tuning["context"],
        sample=settings.sample.model_copy(update={"threshold": chosen["threshold"]}),
        retrieve=settings.retrieve,
        fusion=settings.fusion,
        scorer=tuning["scorer"],
        precision=settings.package.precision,
        rules=[
            rule.to_dict()
            for rule in read_rules(
                settings.rules.files, settings.knowledge.encoding, "knowledge.encoding"
            )
        ],
        linking=fit_linker(NameTable(layout.NAMES), train, dev, settings.knowledge.labels),
        card=_card(settings, chosen),
    )
    first = layout.STUDENT if settings.profile == "fast" else layout.BASE
    second = layout.BASE if chosen["by_base"] else layout.FUSION
    with replacing(layout.MODEL) as draft:  # The last good model stays until this one is whole.
        write_model(
            draft, manifest, base=first, fusion=second, index=layout.INDEX, prior=layout.PRIOR
        )
        # An exported encoder has no dropout to sample.
        if manifest.precision != "fp32" and manifest.sample.sampler != "mc_dropout":
            from relook.training.quantisation.check import add_int8  # Slow to import.

            add_int8(draft, train, dev, settings.tune)


def _card(settings: Settings, chosen: dict[str, float]) -> dict[str, Any]:
    base = read_json(layout.BASE / f"{settings.task}.json")
    return {
        "labels": base.get("schema", base)["labels"],
        "encoder": base["encoder"],
        "encoder_revision": base["revision"],
        "data_sha256": {file.stem: content_digest(file) for file in (layout.TRAIN, layout.DEV)},
        "dev": {name: round(chosen[name], 4) for name in ("precision", "recall", "f1")},
        "date": date.today().isoformat(),
    }
