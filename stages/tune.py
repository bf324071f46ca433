"""Choose the look-up threshold and the blend on dev, or the base alone."""

from dataclasses import asdict

from relook.fusion.model import FusionTagger
from relook.fusion.second_look import SecondLook
from relook.fusion.tuning import best_trial, try_settings
from relook.knowledge.folder import open_source
from relook.models.tagger import Tagger
from relook.pipeline import layout
from relook.settings import Settings
from relook.storage import read_documents, read_json, write_json
from relook.uncertainty.readings import first_look


def main(settings: Settings) -> None:
    dev = read_documents(layout.DEV)
    readings = first_look(Tagger.load(layout.BASE), [d.text for d in dev], settings.sample)
    look = None
    if read_json(layout.FUSION / "training.json")["examples"]:
        tagger, index = FusionTagger.load(layout.FUSION), open_source(layout.INDEX)
        look = SecondLook(tagger, index, settings.retrieve.hits, settings.fusion)
    trials = try_settings(look, dev, readings, settings)
    write_json(
        layout.TUNING, {"chosen": asdict(best_trial(trials)), "trials": list(map(asdict, trials))}
    )
