"""Find what a fold's models are unsure of in the sentences that they never saw."""

from relook.io import read_documents, replacing, write_records
from relook.pipeline import layout
from relook.settings import Settings
from relook.uncertainty.jackknife import sample_fold


def main(settings: Settings, fold: int) -> None:
    samples = sample_fold(layout.FOLDS / str(fold), read_documents(layout.TRAIN), settings.sample)
    with replacing(layout.SAMPLES / str(fold)) as folder:
        write_records(folder / layout.questions(fold).name, samples.questions)
        write_records(folder / layout.guesses(fold).name, samples.guesses)
