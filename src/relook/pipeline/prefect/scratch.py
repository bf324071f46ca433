"""The clone in which a sweep runs, so that nothing in the user's workspace is overwritten.

It has copies of what git tracks and of the stages' outputs, links to all other files, and the
workspace's DVC cache and remotes.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from dvc.config import merge
from dvc.repo import Repo

from relook.pipeline import layout
from relook.pipeline.git import checked_git

_SWEEPS = layout.FLOW_STATE / "sweeps"
# Other settings give other outputs, so nothing in these is linked unless it is named.
_OWN_FOLDERS = (Path(".dvc"), layout.MODEL.parent, layout.METRICS.parent)


@contextmanager
def in_scratch_clone(named: Iterable[str]) -> Iterator[None]:
    """The paths in `named` keep their meaning, even those that lead out of the workspace."""
    shutil.rmtree(_SWEEPS, ignore_errors=True)  # What a killed sweep left.
    _SWEEPS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_SWEEPS.absolute(), ignore_cleanup_errors=True) as root:
        with Repo() as repo:
            clone = _Clone(Path(root), repo)
            clone.copy_tracked_files()
            clone.copy_outputs()
            clone.link_the_rest(named)
            clone.share_cache_and_remotes()
        with chdir(clone.twin(Path())):
            yield


class _Clone:
    def __init__(self, root: Path, repo: Repo) -> None:
        self._root, self._repo, self._top = root, repo, Path(repo.scm.root_dir)
        self._stages = [stage for stage in repo.index.stages if not stage.is_data_source]
        self._outputs = [Path(o.fspath) for s in self._stages for o in s.outs if o.is_in_repo]
        self._unshared = {*self._outputs, self._top / ".git", *map(Path.absolute, _OWN_FOLDERS)}
        names = checked_git("-C", str(self._top), "ls-files", "-z").split("\0")
        self._tracked = [self._top / name for name in names if name]

    def twin(self, path: Path) -> Path:
        """The clone lies as deep under its root as the workspace under /, so `..` has room."""
        return self._root.joinpath(*path.absolute().parts[1:])

    def copy_tracked_files(self) -> None:
        """As they are now, so that uncommitted changes are part of each experiment."""
        top = str(self.twin(self._top))
        checked_git("clone", "--quiet", "--no-checkout", str(self._top), top)
        written = {file.absolute() for file in (layout.PARAMS, layout.GRAPH, layout.LOCK)}
        for file in filter(os.path.lexists, {*self._tracked, *written}):
            self.twin(file).parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink() and file not in written:
                self.twin(file).symlink_to(file.readlink())
            elif file.is_dir():  # A submodule. Its files are linked.
                self.twin(file).mkdir()
            else:
                self._copy(file)
        checked_git("-C", top, "reset", "--quiet")
        checked_git("-C", top, "add", "--all", "--force")

    def copy_outputs(self) -> None:
        """Those with `persist` are not in DVC's run cache, and would be made again."""
        for output in filter(Path.exists, self._outputs):
            self._copy(output)

    def link_the_rest(self, named: Iterable[str]) -> None:
        self._link(self._top)
        inputs = [Path(s.wdir, dep.def_path) for s in self._stages for dep in s.deps]
        targets = [file.parent / file.readlink() for file in self._tracked if file.is_symlink()]
        for name in [*map(Path, named), *filter(Path.exists, inputs + targets)]:
            path = Path(os.path.normpath(Path.cwd() / name))
            if not any(path.is_relative_to(o) or o.is_relative_to(path) for o in self._outputs):
                self._link(path)

    def share_cache_and_remotes(self) -> None:
        self.twin(Path(".dvc")).mkdir(exist_ok=True)
        with Repo(str(self.twin(Path()))) as clone, clone.config.edit("local") as config:
            for level in ("repo", "local"):  # Their relative paths count from the workspace.
                merge(config, self._repo.config.read(level))
            config["cache"]["dir"] = self._repo.cache.local_cache_dir

    def _link(self, path: Path) -> None:
        twin = self.twin(path)
        if path in self._unshared or any(each.is_symlink() for each in (twin, *twin.parents)):
            return
        if twin.is_dir() or any(path in each.parents for each in self._unshared):
            for child in path.glob("*"):
                self._link(child)
        elif not twin.exists():
            twin.parent.mkdir(parents=True, exist_ok=True)
            twin.symlink_to(path)

    def _copy(self, path: Path) -> None:
        twin = self.twin(path)
        if path.is_dir():
            twin.mkdir(parents=True, exist_ok=True)
            for child in path.iterdir():
                self._copy(child)
        else:
            twin.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, twin)
            twin.chmod(path.stat().st_mode | stat.S_IWUSR)  # Links to DVC's cache are read-only.
