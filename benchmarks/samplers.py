"""The three samplers on a workspace's base tagger and dev set, at the same thresholds."""

import argparse
import os
import sys
from pathlib import Path

from record import RESULTS, provenance, replace_part
from study.doubts import measure_doubts
from study.whole import recorded_params

from relook.errors import RelookError
from relook.io import read_documents
from relook.models.families import load_model
from relook.pipeline import layout
from relook.pipeline.plan import workspace_settings
from relook.uncertainty.readings import first_look


def main(given: argparse.Namespace) -> None:
    os.chdir(given.workspace)
    settings = workspace_settings()
    if settings.task == "span":
        raise RelookError("the span extractor has only the marginal sampler.")
    base, dev = load_model(layout.BASE), read_documents(layout.DEV)
    rows = []
    for sampler in ("marginal", "top_k", "mc_dropout"):
        sample = settings.sample.model_copy(update={"sampler": sampler})
        readings = first_look(base, [document.text for document in dev], sample)
        for threshold in settings.tune.thresholds:
            figures = measure_doubts(dev, readings, threshold)
            print(f"{sampler:12}{threshold:<6}", *(f"{k} {v:.3f} " for k, v in figures.items()))
            rows.append({"sampler": sampler, "threshold": threshold, **figures})
    if given.record:
        run = {"rows": rows, "params": recorded_params(), **provenance()}
        replace_part(RESULTS / "samplers.json", [given.record], run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="one that has been run")
    parser.add_argument("--record", metavar="PRESET", help="keep it in samplers.json by this name")
    given = parser.parse_args()
    if not (given.workspace / layout.BASE).is_dir():
        parser.error(f"{given.workspace} has no base model. Use `relook run` there first")
    try:
        main(given)
    except RelookError as error:
        sys.exit(f"error: {error}")
