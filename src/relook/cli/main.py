"""The `relook` command. Commands import what they need, so that each starts quickly."""

import atexit
import gc
import io
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer

from relook.distribution import installed, naming_missing_packages, require_full
from relook.errors import GPU_TOO_SMALL, RelookError

# Each command's module here, and its function or group of commands there.
_COMMANDS = {
    "init": ("workspaces", "init"),
    "check": ("workspaces", "check"),
    "run": ("workspaces", "run"),
    "stage": ("workspaces", "stage"),
    "predict": ("prediction", "predict"),
    "evaluate": ("evaluation", "evaluate"),
    "serve": ("serving", "serve"),
    "export": ("export", "export"),
    "review": ("feedback", "review"),
    "audit": ("feedback", "audit"),
    "score": ("corpora", "score"),
    "convert": ("corpora", "convert"),
    "rollback": ("registry", "rollback"),
    "clean": ("registry", "clean"),
    "flow": ("flows", "app"),
    "data": ("corpora", "data"),
    "knowledge": ("knowledge", "app"),
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "run": {"context_settings": {"ignore_unknown_options": True}},
    "stage": {"hidden": True},
}
_NEED_A_WORKSPACE = ("workspaces", "feedback", "registry", "flows")


def _app(wanted: str | None) -> typer.Typer:
    """With only the `wanted` command, if it is one: the others' imports would slow its start."""
    app = typer.Typer(
        help="Train extractors that look up what they are unsure of, and read again.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module, attribute = _COMMANDS[name]
        if name == wanted and module in _NEED_A_WORKSPACE:
            require_full(f"`relook {name}`")
        command = getattr(import_module(f"relook.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, **_OPTIONS.get(name, {}))(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(*installed())
        raise typer.Exit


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
    warnings.filterwarnings("ignore", "some texts got the")  # Commands tell of outages themselves.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with naming_missing_packages():
            _app(sys.argv[1] if sys.argv[1:] else None)()
    except (RelookError, OSError) as error:
        sys.exit(f"error: {error}")
    except RuntimeError as error:
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which is slow to import.
            sys.exit(f"error: {GPU_TOO_SMALL}")
        raise
