"""The stages, as DVC reads them from dvc.yaml."""

from dataclasses import dataclass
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
    on_gpu: bool


def read_stages() -> list[Stage]:
    """In the order of `dvc repro`. This API is not a stable one, so DVC's version is bounded."""
    try:
        with Repo() as repo:
            graph = get_active_graph(repo.index.graph)
            return [
                Stage(
                    stage.addressing,
                    _upstream(stage, graph),
                    isinstance(stage.meta, dict) and stage.meta.get("pool") == "gpu",
                )
                for stage in plan_repro(graph, list(repo.stage.collect(layout.GRAPH.name)))
            ]
    except DvcException as error:
        raise RelookError(f"DVC cannot read the pipeline: {error}") from error


def _upstream(stage: Any, graph: Any) -> list[str]:
    names = [earlier.addressing for earlier in graph.successors(stage)]
    if stage.addressing == "tune":  # It reads the samples, which an older dvc.yaml does not say.
        names += [other.addressing for other in graph if other.addressing.startswith("sample@")]
    return list(dict.fromkeys(names))


def require_remote() -> None:
    with Repo() as repo:
        if not repo.config["core"].get("remote"):
            raise RelookError(
                "workers share results through a DVC remote, and this workspace has none. "
                "Run `dvc remote add --default NAME URL`, and commit .dvc/config."
            )
