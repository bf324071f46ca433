"""Commands that read, index, search and swap knowledge."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from relook.cli import options
from relook.errors import RelookError, warn
from relook.io import to_json
from relook.json_lines import as_shape
from relook.knowledge.readers.files import read_entries
from relook.pipeline import layout
from relook.pipeline.fingerprints import content_digest, knowledge_digest
from relook.pipeline.params import read_settings
from relook.pipeline.plan import workspace_settings
from relook.settings import KnowledgeFormat, KnowledgeSettings, SourceKind

app = typer.Typer(help="Knowledge bases.", no_args_is_help=True)

Format = Annotated[KnowledgeFormat, typer.Option("--format", help="If the content misleads.")]


@app.command()
def convert(files: list[Path], encoding: options.Encoding = "utf-8", kind: Format = "auto") -> None:
    """Print the files' entries as JSON lines."""
    for entry in read_entries(_settings(files, encoding=encoding, format=kind), "--{}"):
        print(to_json(entry.to_dict()))


@app.command()
def index(
    out: Annotated[Path, typer.Option(help="The folder for the index, or for a note of it.")],
    files: Annotated[list[Path] | None, typer.Argument(help="None for the web source.")] = None,
    encoding: options.Encoding = "utf-8",
    kind: Format = "auto",
    source: SourceKind = "embedded",
    url: Annotated[str | None, typer.Option(help="The address of any other source.")] = None,
    alias: Annotated[str, typer.Option("--index", help="The alias on a server.")] = "relook",
) -> None:
    """Build an index, in a folder or on a server."""
    from relook.knowledge.addresses import redirected
    from relook.knowledge.folder import build_index

    if not files and source != "web":
        raise RelookError("there is nothing to index. Name one or more knowledge files.")
    given = {"encoding": encoding, "format": kind, "source": source, "url": url, "index": alias}
    settings = _settings(files or [], **given)
    if settings.url and (other := redirected(settings)) != settings.url:
        raise RelookError(f"the environment redirects --url to {other}. Make the two agree.")
    digest = (
        knowledge_digest(settings, map(content_digest, files or [])) if settings.is_server else ""
    )
    print(
        f"{build_index(read_entries(settings, '--{}'), out.resolve(), settings, digest)} in {out}"
    )


@app.command(context_settings={"ignore_unknown_options": True})
def search(
    directory: Path,
    query: Annotated[str, typer.Argument(help="Literal text.")],
    hits: Annotated[int, typer.Option(min=1, max=100)] = 3,
) -> None:
    """Print an index's best hits as JSON lines."""
    from relook.knowledge.folder import open_source

    for hit in open_source(directory).search([query], hits)[0]:
        print(to_json(asdict(hit)))


@app.command()
def swap(
    model: str,
    out: Annotated[Path, typer.Option(help="The folder for the new model.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SOURCE]...", help="An index, or knowledge files."),
    ] = None,
    rules: Annotated[
        list[Path] | None, typer.Option(help="In place of the model's rules; repeatable.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TYPE=LABEL", help="What a type means; repeatable.")
    ] = None,
    encoding: options.Encoding = "utf-8",
    kind: Format = "auto",
    follow: Annotated[bool, typer.Option("--follow", help="Also use each later build.")] = False,
) -> None:
    """Put other knowledge or rules under a trained model, with no training.

    In a workspace, its knowledge.columns and knowledge.labels count too.
    """
    from relook.inference.folder import check_sums, read_model_manifest
    from relook.inference.swap import swap_knowledge
    from relook.knowledge.folder import build_index, index_name
    from relook.knowledge.readers.rule_files import read_rules
    from relook.pipeline.mlflow.download import model_folder

    if not (sources or rules or label):
        raise RelookError("there is nothing to swap in. Name knowledge files, an index or --rules.")
    folder, files = model_folder(model), [path for path in sources or [] if not path.is_dir()]
    if len(sources or []) > max(len(files), 1):
        raise RelookError("an index cannot be joined with other sources. Name the files instead.")
    if out.exists():
        raise RelookError(f"{out} exists. Choose a new folder.")
    check_sums(folder, manifest := read_model_manifest(folder))
    own = read_settings(layout.PARAMS).knowledge if layout.GRAPH.is_file() else KnowledgeSettings()
    labels = own.labels | dict(_type_and_label(pair) for pair in label or [])
    new_rules = read_rules(rules, encoding, "--encoding") if rules else None
    with TemporaryDirectory() as scratch:
        index = Path(scratch, "index") if files else sources[0] if sources else None
        if index and files:
            settings = _settings(files, encoding=encoding, format=kind, columns=own.columns)
            print(build_index(read_entries(settings, "--{}"), index, searched=manifest.looks_up))
        swap_knowledge(
            folder, out, index, new_rules, labels if sources or label else {}, follow=follow
        )
    if files and (served := index_name(folder / "index")):
        warn(
            f"{model} searches {served} on a server, but {out} holds its own index. To stay on the "
            "server, give swap what `relook knowledge index --source ... --url ...` writes."
        )
    print(f"Next: relook predict {out}")


def _type_and_label(pair: str) -> tuple[str, str]:
    kind, _, label = (part.strip() for part in pair.rpartition("="))
    if not (kind and label):
        raise RelookError(f"--label is {pair!r}. Write TYPE=LABEL.")
    return kind, label


@app.command()
def clean(
    names: Annotated[list[str] | None, typer.Argument(help="Other indices to remove.")] = None,
) -> None:
    """Remove the server indices that this workspace has replaced, unless a model needs them."""
    from relook.knowledge.elasticsearch.indices import Indices
    from relook.knowledge.folder import index_name
    from relook.pipeline.mlflow.registry import holder, needed_indices
    from relook.pipeline.mlflow.store import mlflow_client

    settings = workspace_settings()
    if not settings.knowledge.is_server:
        raise RelookError("knowledge.source is not a server, so there are no indices to remove.")
    with mlflow_client(settings.tracking, "nothing was removed: the registry failed") as client:
        needed, store = needed_indices(client), holder(client)
    current = index_name(layout.INDEX)
    needed |= set(filter(None, [current, index_name(layout.MODEL / "index")]))
    for line in Indices(settings.knowledge).clean(current, needed, store, names or []):
        print(line)


def _settings(files: list[Path], **given: Any) -> KnowledgeSettings:
    return as_shape(
        KnowledgeSettings, {"files": list(map(str, files)), **given}, "the command line"
    )
