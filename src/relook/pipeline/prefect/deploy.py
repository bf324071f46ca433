"""Everything that a Prefect server must know: pools, deployments, and when a run has crashed."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.schedules import CronSchedule
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker
from ruamel.yaml import YAML

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.params import read_yaml

POOLS = ("control", "gpu")
_SIGNS_OF_LIFE = ("Pending", "Submitting", "InfrastructurePending", "Running", "heartbeat")
# Three missed heartbeats.
_SILENCE = timedelta(seconds=90)


def deploy(cron: str | None, timezone: str) -> None:
    """Safe to run again. With no `cron`, the pipeline runs only on request."""
    try:
        schedules = [CronSchedule(cron=cron, timezone=timezone)] if cron else []
    except ValueError as error:
        raise RelookError(
            f"{cron!r} in {timezone!r} is not a schedule. Give five cron fields and a time zone, "
            "such as --cron '0 2 * * *' --timezone Asia/Shanghai."
        ) from error
    with get_client(sync_client=True) as client:
        template = ProcessWorker.get_default_base_job_template()
        for name in POOLS:
            with suppress(ObjectAlreadyExists):
                pool = WorkPoolCreate(name=name, type="process", base_job_template=template)
                client.create_work_pool(pool)
        automation = _crash_automation()
        for old in client.read_automations_by_name(automation.name):
            client.delete_automation(old.id)
        client.create_automation(automation)
        _create_deployments(schedules)


def _crash_automation() -> AutomationCore:
    """A run whose whole process tree dies would otherwise stay Running for ever."""
    trigger = EventTrigger(
        posture=Posture.Proactive,
        after={f"prefect.flow-run.{event}" for event in _SIGNS_OF_LIFE},
        expect={"prefect.flow-run.*"},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": "prefect.tag.relook"},
        for_each={"prefect.resource.id"},
        threshold=1,
        within=_SILENCE,
    )
    crash = ChangeFlowRunState(
        name=None, state=StateType.CRASHED, message="Its heartbeats stopped.", force=False
    )
    return AutomationCore(name="relook-crashed-runs", trigger=trigger, actions=[crash])


def _create_deployments(schedules: list[CronSchedule]) -> None:
    description = read_yaml(layout.bundled("prefect.yaml"), to_edit=True)
    (scheduled,) = (each for each in description["deployments"] if "schedules" in each)
    scheduled["schedules"] = [{"cron": s.cron, "timezone": s.timezone} for s in schedules]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "prefect.yaml")
        YAML().dump(description, file)
        command = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(file)]
        done = subprocess.run(
            [sys.executable, "-m", *command],
            cwd=layout.bundled("."),
            # Else Prefect takes an empty list of schedules to mean "keep the old ones".
            env=os.environ | {"PREFECT_DEPLOYMENTS_CLEAR_SCHEDULES_ON_EMPTY": "true"},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RelookError(f"`prefect deploy` failed:\n{done.stdout}{done.stderr}")
