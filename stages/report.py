"""Write the run's record and page, log and register it in MLflow, and print how it went."""

import os

from relook.analysis.choices import choices
from relook.display.charts import LINES_TEMPLATE, run_charts
from relook.display.report import render_report
from relook.io import read_json, write_json
from relook.pipeline import layout
from relook.pipeline.mlflow.runs import track
from relook.pipeline.record import describe_run
from relook.pipeline.summary import PRINTED_LATER, summary
from relook.settings import Settings


def main(settings: Settings) -> None:
    run = describe_run(settings)
    write_json(layout.RUN, run)
    tuning, details = read_json(layout.TUNING), read_json(layout.DETAILS)
    for name, chart in run_charts(run, tuning, details["splits"]).items():
        write_json(layout.PLOTS / f"{name}.json", chart.rows)
    write_json(layout.PLOTS / "lines.json", LINES_TEMPLATE)
    page = render_report(run, tuning, details, choices(tuning, run["params"]) if tuning else {})
    layout.REPORT.write_text(page, encoding="utf-8")
    track(run, settings.tracking)
    if PRINTED_LATER not in os.environ:
        print(summary())
