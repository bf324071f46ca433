"""The real `dvc repro`, with a tiny encoder. Tests change copies of one finished workspace."""

import fcntl
import pickle
import shutil
from types import SimpleNamespace

import pytest
from support import TINY_RUN, repro, succeed
from workspaces import configure


@pytest.fixture(scope="session")
def trained(tmp_path_factory, worker_id, tiny_encoder, warm_stages):
    """Run twice, by the first of pytest's processes to ask."""
    own = tmp_path_factory.getbasetemp()
    kept = (own if worker_id == "master" else own.parent) / "trained.pickle"
    with kept.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not kept.stat().st_size:
            folder = tmp_path_factory.mktemp("pipeline") / "my workspace"
            succeed("relook", "init", folder, "--encoder", tiny_encoder)
            configure(folder, TINY_RUN | {"fusion.epochs": 1})
            first, second = repro(folder), repro(folder)
            assert first.code == second.code == 0, first.err + second.err
            pickle.dump(SimpleNamespace(folder=folder, first=first, second=second), file)
    return pickle.loads(kept.read_bytes())


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "copy")
