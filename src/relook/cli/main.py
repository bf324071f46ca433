"""The `relook` command. Commands import what they need, so that each starts quickly."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from relook.cli import (
    corpora,
    evaluation,
    feedback,
    flows,
    knowledge,
    prediction,
    registry,
    serving,
    workspaces,
)
from relook.errors import GPU_TOO_SMALL, RelookError

app = typer.Typer(
    help="Train extractors that look up what they are unsure of, and read again.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(workspaces.init)
app.command()(workspaces.check)
app.command(context_settings={"ignore_unknown_options": True})(workspaces.run)
app.command(hidden=True)(workspaces.stage)
app.command()(prediction.predict)
app.command()(evaluation.evaluate)
app.command()(serving.serve)
app.command()(feedback.review)
app.command()(feedback.audit)
app.command()(corpora.score)
app.command()(corpora.convert)
app.command()(registry.rollback)
app.command()(registry.clean)
app.add_typer(flows.app, name="flow")
app.add_typer(corpora.data, name="data")
app.add_typer(knowledge.app, name="knowledge")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"relook {version('relook')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Importing torch and transformers makes a great many lasting objects. Searching them for
    # garbage, as they come and at exit, would add half again to the start of every stage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except (RelookError, OSError) as error:
        sys.exit(f"error: {error}")
    except RuntimeError as error:
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which is slow to import.
            sys.exit(f"error: {GPU_TOO_SMALL}")
        raise
