"""Look up every training question."""

from dataclasses import asdict
from operator import itemgetter

from relook.io import read_records, write_records
from relook.knowledge.folder import open_source
from relook.knowledge.source import look_up
from relook.pipeline import layout
from relook.progress import say
from relook.settings import Settings


def main(settings: Settings) -> None:
    texts = (text for fold in settings.folds for text in read_records(layout.out_of_fold(fold)))
    asked = [{"number": text["number"], **one} for text in texts for one in text["questions"]]
    every_query = (query for question in asked for query in question["queries"])
    hits = look_up(open_source(layout.INDEX), every_query, settings.retrieve.hits)
    records = (
        {**one, "hits": {query: list(map(asdict, hits[query])) for query in one["queries"]}}
        for one in sorted(asked, key=itemgetter("number"))
    )
    write_records(layout.RETRIEVED, records)
    say(f"{len(asked):,} questions, {len(hits):,} distinct queries")
