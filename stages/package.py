"""Gather everything that prediction needs into one folder."""

from relook.inference.folder import Manifest, write_model
from relook.io import read_documents, read_json, replacing
from relook.pipeline import layout
from relook.settings import Settings


def main(settings: Settings) -> None:
    tuning = read_json(layout.TUNING)
    chosen = tuning["chosen"]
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
    )
    first = layout.STUDENT if settings.profile == "fast" else layout.BASE
    second = layout.BASE if chosen["by_base"] else layout.FUSION
    with replacing(layout.MODEL) as draft:  # The last good model stays until this one is whole.
        write_model(draft, manifest, base=first, fusion=second, index=layout.INDEX)
        # An exported encoder has no dropout to sample.
        if manifest.precision != "fp32" and manifest.sample.sampler != "mc_dropout":
            from relook.training.quantisation.check import add_int8  # Slow to import.

            train, dev = read_documents(layout.TRAIN), read_documents(layout.DEV)
            add_int8(draft, train, dev, settings.tune)
