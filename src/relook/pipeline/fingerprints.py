"""Digests of what DVC cannot list as dependencies: installed code, and files named in settings."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from relook.settings import KnowledgeSettings

_PACKAGE = Path(__file__).parents[1]
# Modules and packages that shape no stage's output. The plan holds the settings' values.
NEUTRAL = ("cli", "serving", "display", "pipeline", "settings", "errors", "progress")
# Modules that shape only some stages' output, although others import them.
ONLY_IN = {"models.runtime": ("package", "evaluate")}
# Those that turn the user's files into a server's documents.
INDEXING = ("knowledge.readers.files", "knowledge.ranking")


def code_digests(script: Path) -> dict[str, str]:
    """A digest of the script and of each Relook module that it imports, however indirectly."""
    skipped = [*NEUTRAL, *(name for name, stages in ONLY_IN.items() if script.stem not in stages)]
    digests: dict[str, str] = {}
    waiting = [(f"stages.{script.stem}", script)]
    while waiting:
        name, path = waiting.pop()
        if name not in digests and not any(f"{name}.".startswith(f"relook.{s}.") for s in skipped):
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            digests[name], imports = _inspect(path.read_text(encoding="utf-8"))
            waiting += [found for one in imports for found in _modules(resolve_name(one, package))]
    return dict(sorted(digests.items()))


def module_file(name: str) -> Path:
    """Of a module or package of Relook's, such as `models.runtime`."""
    path = _PACKAGE.joinpath(*name.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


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
    code = [code_digests(module_file(name)) for name in INDEXING]
    reading = settings.model_dump(include={"format", "encoding", "columns"})
    return joint_digest(list(file_digests), reading, code)


@cache
def _modules(imported: str) -> list[tuple[str, Path]]:
    """What importing a dotted name runs. The top package counts only for its own names."""
    top, *parts = imported.split(".")
    if top != "relook":
        return []
    names = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
    files = [(f"relook.{name}", module_file(name)) for name in names]
    # By the folder's own listing, since macOS would take the class `Document` for document.py.
    found = [(name, file) for name, file in files if file in file.parent.glob("*.py")]
    return found or [(top, _PACKAGE / "__init__.py")]


@cache
def _inspect(source: str) -> tuple[str, list[str]]:
    """The digest leaves out comments, docstrings and layout, which are not worth a training run."""
    tree = ast.parse(source)
    imports: list[str] = []
    for node in _statements(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            if ast.get_docstring(node) is not None:
                del node.body[0]
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = [ast.Pass()]  # It never runs.
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            imports += [module + alias.name for alias in node.names]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), imports


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are most of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)
