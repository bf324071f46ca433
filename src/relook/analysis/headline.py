"""The dozen figures of reports/metrics.json by which runs are compared."""

from typing import Any

_OF_EACH_SPLIT = (
    "final.f1",
    "final.precision",
    "final.recall",
    "final.relations.f1",
    "links.f1",
    "base.f1",
    "knowledge_gain.f1",
)
_KEYS = (
    *(f"{split}.{key}" for split in ("dev", "test") for key in _OF_EACH_SPLIT),
    "dev.overall_f1",  # It decides who is the champion.
    "dev.lookup_rate",
)


def headline(metrics: dict[str, Any]) -> dict[str, float]:
    """Those that this run has, under dotted keys."""
    figures = {}
    for key in _KEYS:
        value: Any = metrics
        for part in key.split("."):
            value = (value or {}).get(part)
        if value is not None:
            figures[key] = value
    return figures
