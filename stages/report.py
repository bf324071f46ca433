"""Write the run's record and page, log it to MLflow, and print how it went."""

from relook.evaluation.report import render_page, summary
from relook.pipeline import layout
from relook.pipeline.advice import what_next
from relook.pipeline.record import describe_run
from relook.settings import Settings
from relook.storage import write_json
from relook.tracking import track


def main(settings: Settings) -> None:
    run = describe_run(settings)
    write_json(layout.RUN, run)
    layout.REPORT.write_text(render_page(run), encoding="utf-8")
    track(run, [layout.METRICS, layout.REPORT, layout.RUN], settings.tracking)
    print(f"\n{summary(run)}\n{what_next(settings)}\n")
