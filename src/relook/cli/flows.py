"""Commands that run the pipeline under Prefect."""

import os
import runpy
import threading
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from relook.cli.workspaces import exit_on_signals
from relook.errors import RelookError, warn
from relook.io import to_json
from relook.pipeline import layout
from relook.pipeline.git import git
from relook.pipeline.params import parse_grid
from relook.pipeline.plan import workspace_settings
from relook.pipeline.summary import summary

app = typer.Typer(help="The pipeline under Prefect.", no_args_is_help=True)

Local = Annotated[bool, typer.Option("--local", help="Train here, although there is a server.")]

_ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
    "PREFECT_WORKER_QUERY_SECONDS": "3",
}
_SECONDS_TO_REPORT = 10


@app.callback()
def _before_prefect_is_imported() -> None:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)


@app.command()
def run(local: Local = False) -> None:
    """Run what is stale. With a Prefect server, GPU stages go to its `gpu` pool."""
    workspace_settings()
    _run_flow("pipeline", local)
    print(summary())


@app.command()
def sweep(
    grid: Annotated[list[str], typer.Argument(help="Such as seed=1,2,3 fusion.alpha=0.1,1")],
    local: Local = False,
) -> None:
    """Run every combination as a DVC experiment, and print a JSON line for each."""
    from relook.pipeline.prefect.sweep import grid_points, require_history

    values = parse_grid(grid)
    grid_points(values)  # These two refuse before Prefect starts, and so without its traceback.
    require_history()
    results = _run_flow("sweep", local, grid=values)
    for result in results:
        print(to_json(result))
    raise typer.Exit(int(any("error" in result for result in results)))


@app.command()
def deploy(
    cron: Annotated[str, typer.Option(help="When the pipeline runs; '' for never.")] = "0 2 * * *",
    timezone: Annotated[str, typer.Option(help="Such as Asia/Shanghai.")] = "UTC",
) -> None:
    """Set up the Prefect server: pools, deployments, the schedule and crash detection."""
    # No refusal, since only the server is set up, which works from any folder.
    if git("check-ignore", str(layout.LOCK)):
        warn(
            f"git ignores {layout.LOCK} here, as it does in a clone of Relook. Make a workspace "
            "with `relook init DIR`, and start the workers from that."
        )
    _require_server()
    from relook.pipeline.prefect import deploy as setup

    setup.deploy(cron or None, timezone)
    print("Next: `relook flow worker control` in the workspace, and `... gpu` in each clone of it.")


@app.command()
def worker(
    pool: Literal["control", "gpu"],
    device: Annotated[
        str | None, typer.Option(help="This worker's GPU, such as 0, or cpu.")
    ] = None,
) -> None:
    """Start a worker: `control` in the workspace, `gpu` in a clone of its own."""
    _require_server()
    from relook.pipeline.prefect.worker import run_worker

    raise typer.Exit(run_worker(pool, device))


def _run_flow(name: str, local: bool, **parameters: Any) -> Any:
    os.environ["RELOOK_WORKSPACE"] = str(Path.cwd())
    flow = runpy.run_path(str(layout.bundled("flows") / f"{name}.py"))[name]
    threading.Thread(target=_exit_soon_after_a_stop, daemon=True).start()
    with exit_on_signals():  # Prefect also stops its temporary server only at such an exit.
        return flow(workers=_has_server() and not local, **parameters)


def _exit_soon_after_a_stop() -> None:
    """Ctrl-C and systemd also stop the temporary server, which Prefect would call for minutes."""
    import psutil

    from relook.pipeline.prefect.claim import stopping
    from relook.pipeline.runner import end_processes

    stopping.wait()
    time.sleep(_SECONDS_TO_REPORT)
    warn("the flow is stopped, but Prefect's server could not be told.")
    for child in psutil.Process().children():
        end_processes(child)
    os._exit(1)


def _has_server() -> bool:
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError
    from prefect.settings import get_current_settings

    if not get_current_settings().api.url:
        return False
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise RelookError(
                f"the Prefect server does not answer ({type(error).__name__}). "
                "Start it, or check PREFECT_API_URL."
            )
        try:
            client.hello()  # The health check needs no password.
        except PrefectHTTPStatusError as refusal:
            raise RelookError(
                f"the Prefect server refuses this client (HTTP {refusal.response.status_code}). "
                "Set PREFECT_API_AUTH_STRING to its USER:PASSWORD."
            ) from None
    return True


def _require_server() -> None:
    if not _has_server():
        raise RelookError("this needs a Prefect server. Set PREFECT_API_URL to its address.")
