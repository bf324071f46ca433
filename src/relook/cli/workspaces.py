"""Commands that make and run workspaces."""

import shlex
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from relook.cli import options
from relook.errors import RelookError
from relook.pipeline.plan import workspace_settings
from relook.pipeline.presets.catalogue import PRESETS, find_preset
from relook.pipeline.presets.entities import PAPER_SETTINGS
from relook.pipeline.presets.relations import SPAN_SETTINGS
from relook.settings import ReadingSettings, Task


@options.with_reading
def init(
    context: typer.Context,
    directory: Path,
    preset: Annotated[str | None, typer.Option(help=f"One of {', '.join(PRESETS)}.")] = None,
    data: Annotated[
        Path | None, typer.Option(help="Holds the preset's files, as in DIR/ner/weibo/.")
    ] = None,
    train: Annotated[
        list[Path] | None, typer.Option(help="Your labelled texts; repeatable.")
    ] = None,
    dev: Annotated[Path | None, typer.Option(help="Cut from --train if not given.")] = None,
    test: Annotated[Path | None, typer.Option(help="Only scored, never tuned on.")] = None,
    knowledge: Annotated[
        list[Path] | None, typer.Option(help="A file of facts; repeatable.")
    ] = None,
    rules: Annotated[
        list[Path] | None, typer.Option(help="Names or patterns to force or bar; repeatable.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(help="Plain text to learn from too; repeatable.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="No folds and no second look.")] = False,
    encoder: Annotated[str | None, typer.Option(help="A Hugging Face name or a folder.")] = None,
    task: Annotated[Task | None, typer.Option(help="span for nesting and relations.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="TURNER as published.")] = False,
    *,
    reading: ReadingSettings,
) -> None:
    """Make a workspace. With no options, it holds an invented example.

    With --knowledge or --rules and no --train, the model is the lists and rules alone.
    """
    from relook.pipeline.workspace import asked_changes, new_workspace, preset_changes

    _refuse_repeats(context)
    if data and not preset:
        raise RelookError("--data says where a preset's files are. Add --preset, or use --train.")
    changes = preset_changes(preset, data) if preset else {}
    if task:
        changes = (SPAN_SETTINGS if preset and task == "span" else {}) | changes | {"task": task}
    if paper:
        if changes.get("task") == "span":
            raise RelookError("--paper is TURNER, which is a tagger. Leave it out for spans.")
        if quick:
            raise RelookError("--paper is all about the second look, which --quick leaves out.")
        changes |= PAPER_SETTINGS
    if knowledge and changes.get("folds") == []:
        del changes["folds"]  # The preset goes without a second look only for want of knowledge.
    changes |= {f"data.{key}": v for key, v in reading.model_dump(exclude_defaults=True).items()}
    changes |= asked_changes(train, dev, test, knowledge, rules, unlabelled, encoder, quick=quick)
    new_workspace(directory, changes, is_preset=bool(preset))
    if preset and "knowledge.files" not in changes and changes.get("folds") != []:
        print(f"{find_preset(preset).knowledge_advice} Then list the files in knowledge.files.")
    enter = "" if directory == Path() else f"cd {shlex.quote(str(directory))} && "
    fetch = f"relook data get {preset.lower()} && " if preset and not data else ""
    print(f"Next: {enter}{fetch}relook check && relook run")


def _refuse_repeats(context: typer.Context) -> None:
    """The parser would keep only the last value."""
    given = Counter(argument.partition("=")[0] for argument in sys.argv)
    for option in context.command.params:
        name = option.opts[0]
        if name.startswith("--") and given[name] > 1 and not option.multiple:
            raise RelookError(
                f"{name} is given {given[name]} times, and takes one value. Give one."
            )


def check() -> None:
    """Say what is wrong with this workspace's settings and data, before any training."""
    settings = workspace_settings()
    from relook.pipeline.inspection import inspect_workspace

    for line in inspect_workspace(settings):
        print(line, flush=True)


def run(
    arguments: Annotated[list[str] | None, typer.Argument(help="Passed to `dvc repro`.")] = None,
) -> None:
    """Run this workspace's pipeline. Only stages whose inputs changed run again."""
    from relook.pipeline.runner import run_pipeline

    with exit_on_signals():
        raise typer.Exit(run_pipeline(arguments or []))


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """By an exception, so that what was started can be ended. `nohup` keeps its effect."""

    def stop(number: int, _: object) -> None:
        for other in handlers:
            signal.signal(other, signal.SIG_IGN)  # A second one must not cut the ending short.
        sys.exit(128 + number)

    stops = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    handlers = {s: signal.signal(s, stop) for s in stops if signal.getsignal(s) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def stage(name: str, fold: Annotated[int | None, typer.Argument()] = None) -> None:
    """Run one stage. This is what dvc.yaml calls."""
    from relook.pipeline.runner import run_stage

    run_stage(name, fold)
