"""A store in a SQLite file. MLflow writes absolute paths into it, which a move would break."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from relook.io import replacing
from relook.pipeline import layout

ARTIFACTS = "mlruns"
_OUR_EXPERIMENTS = "relook"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def database(address: str) -> Path | None:
    from sqlalchemy import make_url

    name = make_url(address).database if address.startswith("sqlite:") else None
    return Path(name).resolve() if name else None


def absolute(address: str) -> str:
    """MLflow keeps one connection for each address, whatever the current folder is by then."""
    from sqlalchemy import make_url

    file = database(address)
    return make_url(address).set(database=str(file)).render_as_string() if file else address


def workspace_of(address: str) -> Path | None:
    """The workspace that holds this store, and so takes it along when it is moved or copied."""
    folders = file.parents if (file := database(address)) else ()
    return next((folder for folder in folders if (folder / layout.GRAPH).is_file()), None)


def artifact_location(address: str) -> str | None:
    """For a new experiment. MLflow would take the folder of whoever came first."""
    if not (file := database(address)):
        return None
    return str((workspace_of(address) or file.parent) / ARTIFACTS / _OUR_EXPERIMENTS)


def follow_workspace(address: str) -> None:
    """Point a store that was moved or copied at its own files. MLflow has no call for this."""
    file, workspace = database(address), workspace_of(address)
    if not file or not workspace:
        return
    with closing(sqlite3.connect(file, timeout=20)) as store:
        experiments = store.execute("SELECT experiment_id, artifact_location FROM experiments")
        for number, location in experiments.fetchall():
            old = Path(location)
            new = workspace / ARTIFACTS / old.name
            # Any other place is one that a user chose.
            is_usual = old.parts[-2:] in ((ARTIFACTS, str(number)), (ARTIFACTS, _OUR_EXPERIMENTS))
            if old.is_absolute() and is_usual and old != new:
                runs = store.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [number])
                for (run,) in runs.fetchall():
                    _fetch(old / run, new / run)
                _repoint(store, str(old), str(new))


def _fetch(old: Path, new: Path) -> None:
    """Those runs that were logged to the old place after the move."""
    if not new.exists() and os.access(old, os.R_OK):  # It may be in another user's home.
        with replacing(new) as draft:
            shutil.copytree(old, draft, dirs_exist_ok=True)


def _repoint(store: sqlite3.Connection, old: str, new: str) -> None:
    with store:  # One transaction.
        for table, column in _PATH_COLUMNS:
            store.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column} || '/', :old || '/') = 1",
                {"old": old, "new": new},
            )
