"""`relook` and `relook-runtime` are the same code. The second lacks the large dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from relook.errors import RelookError

FULL, LIGHT = "relook", "relook-runtime"
INSTALL_FULL = "Install the full distribution: `pip install .` in Relook's source."
_EXTRAS = {
    "elastic_transport": "search",
    "opensearchpy": "search",
    "pyarrow": "parquet",
    "ray": "ray",
}


def installed() -> tuple[str, str]:
    """The distribution's name and version. With both installed, all dependencies are there."""
    from importlib.metadata import PackageNotFoundError, version

    for name in (FULL, LIGHT):
        with suppress(PackageNotFoundError):
            return name, version(name)
    return FULL, "unknown"  # Run from its source, as MLflow does.


def require_full(what: str) -> None:
    if installed()[0] == LIGHT:
        raise RelookError(f"{what} is not part of {LIGHT}. {INSTALL_FULL}")


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package, is_light = str(error.name).partition(".")[0], installed()[0] == LIGHT
        if package == "ray" or (is_light and package in _EXTRAS):
            target = f"{'./runtime' if is_light else '.'}[{_EXTRAS[package]}]"
            remedy = f"Add it: `pip install '{target}'` in Relook's source."
        elif is_light:
            remedy = INSTALL_FULL
        else:
            raise
        raise RelookError(f"this needs {package}, which is not installed. {remedy}") from error
