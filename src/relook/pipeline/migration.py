"""Bringing a workspace of the previous format up to this one."""

import re
from pathlib import Path
from typing import Any

from relook.errors import RelookError, warn
from relook.io import replacing_file, to_json
from relook.pipeline import layout
from relook.pipeline.params import changed_params, read_settings, read_yaml, yaml_text
from relook.progress import say
from relook.settings import Settings

WORKSPACE_FORMAT = 3
# dvc.yaml as format 2 wrote it. What differs from this in a workspace is the user's own.
_PREVIOUS = Path(__file__).with_name("format-2.yaml")


def upgrade_workspace() -> bool:
    """Whether the workspace in the current folder had the previous format, until now."""
    if not layout.GRAPH.is_file():
        raise RelookError(
            f"this folder has no {layout.GRAPH}. Go to a workspace, or make one with `relook init`."
        )
    _refuse_a_killed_sweep()
    if _format_of(read_yaml(layout.GRAPH)) == WORKSPACE_FORMAT:
        return False
    settings = read_settings(layout.PARAMS)
    missing = missing_settings(settings)
    if "names" in missing and not settings.tune.scorer:  # As `init --paper` wrote: it stays TURNER.
        missing["names"]["match"] = False
    graph = _upgraded_graph()
    if missing:
        _write(layout.PARAMS, changed_params(layout.PARAMS, missing))
    _write(layout.GRAPH, graph)  # Last, since it holds the format.
    added = f", and {layout.PARAMS} has gained {', '.join(missing)}" if missing else ""
    say(f"The workspace is upgraded to format {WORKSPACE_FORMAT}: {layout.GRAPH} changed{added}.")
    return True


def missing_settings(settings: Settings) -> dict[str, Any]:
    """The keys that DVC must find in params.yaml, and would not, with their defaults."""
    written = settings.model_fields_set
    return {name: value for name, value in settings.model_dump().items() if name not in written}


def _format_of(graph: Any) -> int:
    try:
        version: int = graph["vars"][0]["workspace_format"]
    except (KeyError, IndexError, TypeError):
        raise RelookError(
            f"{layout.GRAPH} is not Relook's: its first `vars` entry is not workspace_format. "
            "Make a workspace with `relook init`."
        ) from None
    if version not in (WORKSPACE_FORMAT - 1, WORKSPACE_FORMAT):
        is_later = isinstance(version, int) and version > WORKSPACE_FORMAT
        raise RelookError(
            f"{layout.GRAPH}: the workspace has format {version!r}, and this Relook reads "
            f"{WORKSPACE_FORMAT - 1} and {WORKSPACE_FORMAT}. "
            + ("Upgrade Relook." if is_later else "Make a workspace with `relook init`.")
        )
    return version


def _upgraded_graph() -> str:
    files = (layout.GRAPH, _PREVIOUS, layout.bundled(layout.GRAPH.name))
    users_text, old_text, new_text = (file.read_text(encoding="utf-8-sig") for file in files)
    if users_text == old_text:
        return new_text
    users, old, new = (read_yaml(file, to_edit=True) for file in files)
    for name in users.get("stages", {}):
        if name in new["stages"] and name not in old["stages"]:
            raise RelookError(
                f"{layout.GRAPH}: your stage {name} has the name of one that Relook now adds. "
                "Rename yours, and run this again."
            )
    text = yaml_text(_merged(users, old, new, ""))
    # YAML ties a comment to the entry before it, which may be gone.
    comments = re.findall(r"(?:^|\s)(#.*)", users_text)
    return text + "".join(f"{c}\n" for c in comments if c not in text and c not in old_text)


def _merged(users: Any, old: Any, new: Any, place: str) -> Any:
    """The user's part of the graph, with Relook's changes from `old` to `new`. None is absent."""
    if old == new or users == new:
        return users
    if users == old:
        return new
    if all(isinstance(part, dict) for part in (users, old, new)):
        _merge_keys(users, old, new, place)
    elif all(isinstance(part, list) for part in (users, old, new)):
        _merge_items(users, old, new, place)
    else:
        yours, now = ("nothing" if part is None else to_json(part) for part in (users, new))
        warn(
            f"{layout.GRAPH}: the upgrade cannot keep your change to {place[1:]}. It held {yours}, "
            f"and now holds {now}. Make the change again if you still need it."
        )
        return new
    return users


def _merge_keys(users: Any, old: Any, new: Any, place: str) -> None:
    position = 0
    for key in {**new, **old}:
        value = _merged(users.get(key), old.get(key), new.get(key), f"{place}.{key}")
        if value is None:
            users.pop(key, None)
            continue
        if key in users:
            users[key] = value
        else:
            users.insert(position, key, value)  # DVC runs stages in the file's order.
        position = list(users).index(key) + 1


def _merge_items(users: Any, old: Any, new: Any, place: str) -> None:
    theirs, before, after = ({_name(item): item for item in items} for items in (users, old, new))
    for name in {**after, **before}:
        item = _merged(theirs.get(name), before.get(name), after.get(name), f"{place}.{name}")
        if name not in theirs:
            users.extend([] if item is None else [item])
        elif item is None:
            users.remove(theirs[name])
        else:
            users[users.index(theirs[name])] = item


def _name(item: Any) -> Any:
    """An item of DVC's lists is a path, or a path with its options."""
    return next(iter(item), None) if isinstance(item, dict) else item


def _write(file: Path, text: str) -> None:
    with replacing_file(file.resolve()) as draft:
        draft.write_text(text, encoding="utf-8")


def _refuse_a_killed_sweep() -> None:
    """In format 2, a sweep overwrote the settings, and kept the user's aside."""
    if layout.BEFORE_SWEEP.is_dir():
        raise RelookError(
            f"a sweep was killed here, and {layout.PARAMS} may still hold its settings. Yours are "
            f"in {layout.BEFORE_SWEEP}. Copy {layout.PARAMS} and any {layout.LOCK} back, "
            "delete that folder, and run `dvc checkout --force`."
        )
