"""Check the settings, and note the code and files that each stage rests on."""

from relook.pipeline import layout
from relook.pipeline.plan import plan_stages, remove_unlisted_folds
from relook.settings import Settings
from relook.storage import replacing, write_json


def main(settings: Settings) -> None:
    with replacing(layout.PLAN) as folder:
        for stage, digests in plan_stages(settings).items():
            write_json(folder / f"{stage}.json", digests)
    remove_unlisted_folds(settings.folds)
