"""Look up every training question."""

from dataclasses import asdict
from operator import itemgetter

from relook.io import read_records, write_records
from relook.knowledge.folder import open_source
from relook.knowledge.source import look_up
from relook.pipeline import layout
from relook.progress import say
from relook.settings import Settings
from relook.uncertainty.questions import Question


def main(settings: Settings) -> None:
    files = [layout.questions(fold) for fold in settings.folds]
    samples = sorted((s for file in files for s in read_records(file)), key=itemgetter("sentence"))
    asked = [Question.from_json(sample["question"]).queries for sample in samples]
    every_query = (query for queries in asked for query in queries)
    hits = look_up(open_source(layout.INDEX), every_query, settings.retrieve.hits)
    records = (
        {**sample, "hits": {query: list(map(asdict, hits[query])) for query in queries}}
        for sample, queries in zip(samples, asked, strict=True)
    )
    write_records(layout.RETRIEVED, records)
    say(f"{len(samples):,} questions, {len(hits):,} distinct queries")
