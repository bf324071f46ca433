"""Choose the look-up threshold and the blend on dev, or the base alone."""

from dataclasses import asdict

from relook.fusion.second_look import SecondLook
from relook.fusion.tuning import best_trial, try_settings
from relook.knowledge.folder import open_source
from relook.models.families import load_model
from relook.pipeline import layout
from relook.settings import Settings
from relook.storage import read_documents, read_json, write_json
from relook.uncertainty.readings import first_look


def main(settings: Settings) -> None:
    dev = read_documents(layout.DEV)
    readings = first_look(load_model(layout.BASE), [d.text for d in dev], settings.sample)
    look = None
    if read_json(layout.FUSION / "training.json")["examples"]:
        model, index = load_model(layout.FUSION, second_look=True), open_source(layout.INDEX)
        look = SecondLook(model, index, settings.retrieve.hits, settings.fusion)
    trials = try_settings(look, dev, readings, settings)
    write_json(
        layout.TUNING, {"chosen": asdict(best_trial(trials)), "trials": list(map(asdict, trials))}
    )
