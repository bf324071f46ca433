"""The stages, as DVC reads them from dvc.yaml."""

from dataclasses import dataclass, replace
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph, plan_repro

from relook.errors import RelookError
from relook.pipeline import layout


@dataclass(frozen=True)
class Stage:
    name: str
    upstream: list[str]
    # Those of `upstream` whose outputs DVC caches, so that a worker can pull them.
    cached_upstream: list[str]
    on_gpu: bool


def read_stages() -> list[Stage]:
    """In the order of `dvc repro`. This API is not a stable one, so DVC's version is bounded."""
    try:
        with Repo() as repo:
            graph = get_active_graph(repo.index.graph)
            order = plan_repro(graph, list(repo.stage.collect(layout.GRAPH.name)))
            return [_describe(stage, list(graph.successors(stage))) for stage in order]
    except DvcException as error:
        raise RelookError(f"DVC cannot read the pipeline: {error}") from error


def _describe(stage: Any, upstream: list[Any]) -> Stage:
    return Stage(
        stage.addressing,
        [each.addressing for each in upstream],
        [each.addressing for each in upstream if any(out.use_cache for out in each.outs)],
        isinstance(stage.meta, dict) and stage.meta.get("pool") == "gpu",
    )


def inputs_first(stages: list[Stage]) -> list[Stage]:
    """GPU stages also wait for all that needs no GPU, so that a bad file costs no GPU time."""
    first: dict[str, Stage] = {}
    for stage in stages:
        if not stage.on_gpu and first.keys() >= set(stage.upstream):
            first[stage.name] = stage
    return [*first.values()] + [
        replace(stage, upstream=[*{*stage.upstream, *first}])
        for stage in stages
        if stage.name not in first
    ]


def require_remote() -> None:
    with Repo() as repo:
        if not repo.config["core"].get("remote"):
            raise RelookError(
                "workers share results through a DVC remote, and this workspace has none. "
                "Run `dvc remote add --default NAME URL`, and commit .dvc/config."
            )
