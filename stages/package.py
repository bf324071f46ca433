"""Gather everything that prediction needs into one folder."""

from relook.extractor.folder import Manifest, write_model
from relook.pipeline import layout
from relook.settings import Settings
from relook.storage import read_json


def main(settings: Settings) -> None:
    tuning = read_json(layout.TUNING)
    chosen = tuning["chosen"]
    manifest = Manifest(
        task=settings.task,
        blend=chosen["blend"],
        sample=settings.sample.model_copy(update={"threshold": chosen["threshold"]}),
        retrieve=settings.retrieve,
        fusion=settings.fusion,
        scorer=tuning["scorer"],
    )
    write_model(layout.MODEL, manifest, base=layout.BASE, fusion=layout.FUSION, index=layout.INDEX)
