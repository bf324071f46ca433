"""Check the settings, and note the code and files that each stage rests on."""

from relook.io import replacing, write_json
from relook.knowledge.readers.rule_files import read_rules
from relook.models.encoder_config import check_encoders, hub_revision
from relook.pipeline import layout
from relook.pipeline.plan import plan_stages, rebuild_mark
from relook.settings import Settings


def main(settings: Settings) -> None:
    layout.make_samples_folder(settings.folds)
    plans = plan_stages(settings)
    if settings.lists_only:
        plans["index"]["lists_only"] = True
    else:
        check_encoders(settings)  # Refuses a wrong encoder before DVC deletes any model.
        asked = [settings.encoder.name, settings.encoder.revision]
        revision = hub_revision(settings.encoder)
        for plan in (plan for plan in plans.values() if "encoder" in plan["settings"]):
            plan["encoder"] = {"asked": asked, "revision": revision}
    read_rules(settings.rules.files, settings.knowledge.encoding, "knowledge.encoding")
    if settings.knowledge.is_server:
        plans["index"]["rebuild"] = rebuild_mark(settings.knowledge, plans["index"])
    with replacing(layout.PLAN) as folder:
        for stage, digests in plans.items():
            write_json(folder / f"{stage}.json", digests)
