"""Check the settings, and note the code and files that each stage rests on."""

from relook.io import replacing, write_json
from relook.models.encoder_size import check_encoders
from relook.pipeline import layout
from relook.pipeline.plan import plan_stages, rebuild_mark
from relook.settings import Settings


def main(settings: Settings) -> None:
    check_encoders(settings)  # Refuses a wrong encoder before DVC deletes any model.
    layout.SAMPLES.mkdir(parents=True, exist_ok=True)  # With no folds, no stage makes it.
    plans = plan_stages(settings)
    if settings.knowledge.is_server:
        plans["index"]["rebuild"] = rebuild_mark(settings.knowledge, plans["index"])
    with replacing(layout.PLAN) as folder:
        for stage, digests in plans.items():
            write_json(folder / f"{stage}.json", digests)
