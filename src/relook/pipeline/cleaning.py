"""`relook clean`. Nothing that others may share is touched unasked."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dvc.lock import LockError
from dvc.repo import Repo
from dvc.rwlock import rwlock
from rich.filesize import decimal

from relook.errors import RelookError
from relook.pipeline import layout
from relook.pipeline.git import checked_git
from relook.pipeline.mlflow import local, pruning
from relook.pipeline.mlflow.download import downloads
from relook.pipeline.mlflow.store import mlflow_client, store_address
from relook.pipeline.prefect.claim import claimed
from relook.settings import TrackingSettings

_MD5 = re.compile(r"\b[0-9a-f]{32}\b(?:\.dir)?")


def clean(tracking: TrackingSettings, *, shared: bool) -> Iterator[str]:
    """A line for each place, with what was freed there, and then their sum."""
    with _idle_repository() as repo:
        freed = 0
        for place, size, remark in _places(repo, tracking, shared):
            freed += size
            yield f"{place:12}{decimal(size):>10}  {remark}".rstrip()
    yield f"Freed {decimal(freed)}."


def _places(repo: Any, tracking: TrackingSettings, shared: bool) -> Iterator[tuple[str, int, str]]:
    yield "DVC's cache", *_clean_cache(repo.cache.local)
    size = _size(layout.CHECKPOINTS) if _is_ours(layout.CHECKPOINTS) else 0
    if size:
        shutil.rmtree(layout.CHECKPOINTS)
    yield "Checkpoints", size, ""
    file = local.database(store_address(tracking))
    if file is None or file.is_file():
        with mlflow_client(tracking, "MLflow's store was not cleaned") as client:
            cleaned = _clean_registry(client, tracking.model, shared)
        yield "MLflow", *cleaned


@contextmanager
def _idle_repository() -> Iterator[Any]:
    """DVC frees its main lock while a stage runs, and locks that stage's files."""
    outputs = [str(layout.MODEL.parent.resolve()), str(layout.REPORT.parent.resolve())]
    try:
        with (
            claimed("flow", "a flow. Wait for its end."),
            Repo() as repo,
            repo.lock,
            rwlock(repo.tmp_dir, repo.fs, "relook clean", read=[], write=outputs, hardlink=False),
        ):
            yield repo
    except LockError as error:
        raise RelookError("the pipeline is running. Wait for its end.") from error


def _clean_cache(cache: Any) -> tuple[int, str]:
    """Not `dvc gc`: it keeps either no old version of the user's data, or every old model too."""
    if not _is_ours(Path(cache.path)):
        return 0, "left alone, since others may share it. See `dvc gc --projects`"
    files = {oid: Path(cache.oid_to_path(oid)) for oid in cache.all()}
    needed = set(_MD5.findall(_locks()))
    for folder in [oid for oid in needed & files.keys() if oid.endswith(".dir")]:
        needed.update(_MD5.findall(files[folder].read_text(encoding="utf-8")))
    before = _size(Path(cache.path))
    for oid in files.keys() - needed:
        files[oid].unlink()
    return before - _size(Path(cache.path)), "kept: dvc.lock, branches, tags and experiments"


def _locks() -> str:
    """Those here and at each git reference, and every version of what `dvc add` tracks."""
    here = [path for name in ("dvc.lock", "*.dvc") for path in Path().rglob(name) if path.is_file()]
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in here]
    tips = checked_git("rev-list", "--no-walk", "--all").split()
    tips += checked_git("stash", "list", "--format=%H").split()
    if tips:
        search = ["grep", "--text", "-h", "md5", *set(tips), "--", "*dvc.lock", "*.dvc"]
        texts.append(checked_git(*search, fine=(0, 1)))  # 1 is a search that found nothing.
    history = ["log", "--all", "--full-history", "-m", "--patch", "--text", "--format="]
    return "\n".join([*texts, checked_git(*history, "--", "*.dvc")])


def _clean_registry(client: Any, model: str | None, shared: bool) -> tuple[int, str]:
    artifacts = Path(local.ARTIFACTS)
    is_ours = local.workspace_of(client.tracking_uri) == Path.cwd() and _is_ours(artifacts)
    named = None if is_ours else f"name = '{model or ''}'"
    names = [registered.name for registered in client.search_registered_models(named)]
    folders = [artifacts, *(downloads(client, name) for name in names)]
    before, old = _size(*folders), []
    for name in names:
        old += (versions := pruning.old_versions(client, name))
        pruning.remove_downloads(client, name, versions)
    listed = ", ".join(f"{version.name}/{version.version}" for version in old)
    remark = f"removed {listed}" if old else ""
    if is_ours:
        pruning.remove_from_workspace(client, old)
    elif shared:
        pruning.remove_from_shared(client, old)
        remark = remark and f"here, and {remark} from the shared store"
    elif old:
        remark = f"left {listed}, since others may share the store. --shared removes them"
    return before - _size(*folders), remark


def _is_ours(path: Path) -> bool:
    """A link that leads out of the workspace leads to the same place from each copy of it."""
    return path.resolve().is_relative_to(Path.cwd())


def _size(*folders: Path) -> int:
    """A file with several links counts once."""
    files = (path.stat() for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum({(file.st_dev, file.st_ino): file.st_size for file in files}.values())
