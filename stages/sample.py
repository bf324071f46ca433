"""Let a fold's models predict the texts that they never saw, and note what they are unsure of."""

from relook.io import read_documents, replacing, write_records
from relook.pipeline import layout
from relook.settings import Settings
from relook.training.out_of_fold import sample_fold


def main(settings: Settings, fold: int) -> None:
    corpus, matches = read_documents(layout.TRAIN), layout.matches("train")
    records = sample_fold(layout.FOLDS / str(fold), corpus, matches, settings.sample)
    with replacing(layout.SAMPLES / str(fold)) as folder:
        write_records(folder / layout.out_of_fold(fold).name, records)
