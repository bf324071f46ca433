"""Digests of what DVC cannot list as dependencies: installed code, and files named in settings."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from relook.settings import KnowledgeSettings

_PACKAGE = Path(__file__).parents[1]
# These shape no output by themselves: DVC tracks the settings' values and the paths.
_NEUTRAL = {
    "relook.settings",
    "relook.pipeline.params",
    "relook.pipeline.layout",
    "relook.pipeline.resuming",
    "relook.errors",
    "relook.progress",
}


def code_digests(script: Path) -> dict[str, str]:
    """A digest of the script and of each Relook module that it imports, however indirectly."""
    digests = {}
    waiting = [(f"stages.{script.stem}", script)]
    while waiting:
        name, path = waiting.pop()
        if name not in digests and name not in _NEUTRAL:
            digests[name], imports = _inspect(path.read_text(encoding="utf-8"))
            modules = {
                module: _PACKAGE.parent / f"{module.replace('.', '/')}.py" for module in imports
            }
            waiting += [(module, file) for module, file in modules.items() if file.is_file()]
    return dict(sorted(digests.items()))


def content_digest(path: Path) -> str:
    """A digest of a file, or of the visible files under a folder."""
    if path.is_dir():
        digests = [content_digest(file) for file in sorted(path.glob("[!.]*"))]
        return hashlib.sha256("".join(digests).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def joint_digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def knowledge_digest(settings: KnowledgeSettings, file_digests: Iterable[str]) -> str:
    """Of all that shapes a server's index. Its address and the files' places do not."""
    modules = [_PACKAGE / "knowledge" / name for name in ("base.py", "fields.py")]
    code = [code_digests(module) for module in modules]
    return joint_digest(list(file_digests), settings.format, settings.encoding, code)


@cache
def _inspect(source: str) -> tuple[str, list[str]]:
    """The digest leaves out comments, docstrings and layout, which are not worth a training run."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    imports = [name for name in _imported(tree) if name.startswith("relook.")]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), imports


def _imported(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
