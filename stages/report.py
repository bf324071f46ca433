"""Write the run's record and page, log and register it in MLflow, and print how it went."""

import os

from relook.evaluation.report import render_page
from relook.pipeline import layout
from relook.pipeline.record import describe_run
from relook.pipeline.summary import PRINTED_LATER, summary
from relook.settings import Settings
from relook.storage import write_json
from relook.tracking.runs import track


def main(settings: Settings) -> None:
    run = describe_run(settings)
    write_json(layout.RUN, run)
    layout.REPORT.write_text(render_page(run), encoding="utf-8")
    track(run, settings.tracking)
    if PRINTED_LATER not in os.environ:
        print(summary())
