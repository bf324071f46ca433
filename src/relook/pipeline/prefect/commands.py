"""Running DVC and git from a flow, with their output in the flow's log."""

import re
import subprocess
import sys
from collections import deque

import psutil
from prefect import get_run_logger

from relook.errors import RelookError
from relook.pipeline.prefect.claim import stopping
from relook.pipeline.runner import end_processes, stage_environment

_running: set[psutil.Popen] = set()


def dvc(*arguments: str, quiet: bool = False, **environment: str) -> None:
    # Without the flag, DVC fails if someone's `dvc status` holds its lock at the wrong moment.
    command = [sys.executable, "-m", "dvc", "--wait-for-lock", *arguments]
    last: deque[str] = deque(maxlen=20)
    with psutil.Popen(
        command,
        env=stage_environment() | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            _running.add(process)
            require_going()
            for line in filter(None, map(str.strip, process.stdout or ())):
                last.append(line)
                if not quiet and not _is_advice(line):
                    get_run_logger().info("%s", line)
        except BaseException:
            end_processes(process)
            raise
        finally:
            _running.discard(process)
    require_going()
    if process.returncode:
        errors = [line for line in last if line.lower().startswith("error: ")] or [*last][-1:]
        cause = errors[0].partition(": ")[2] if errors else f"exit code {process.returncode}"
        raise RelookError(f"`dvc {arguments[0]} {arguments[-1]}` failed: {cause or last[-1]}")


def stop_commands() -> None:
    """Ends the DVC commands of every thread, with their stages, and lets no more start."""
    stopping.set()
    for process in list(_running):
        end_processes(process)


def require_going() -> None:
    if stopping.is_set():
        raise RelookError("the flow was stopped.")


def _is_advice(line: str) -> bool:
    """DVC ends every command with the same hints about git."""
    return bool(re.match(r"To track|git add|To enable auto|dvc config core|Use `dvc push`", line))
