"""Maps of permafrost active-layer thickness, with their errors.

Every command of the `altgrid` program is a function of the same name here.
"""

from importlib import import_module
from typing import Any

from altgrid.errors import AltgridError

__version__ = "0.1.0"

_COMMANDS = (
    "build", "calibrate", "check", "cluster", "cube", "demo", "explain", "export", "fetch",
    "ingest", "open", "panel", "report", "run", "sample", "train", "trends", "validate", "verify",
)  # fmt: skip
_PHYSICS = ("freezing_degree_days", "kudryavtsev", "stefan", "thawing_degree_days", "ttop")
_HOMES = {name: f"altgrid.workflow.{name}" for name in _COMMANDS} | dict.fromkeys(
    _PHYSICS, "altgrid.physics.labelled"
)

__all__ = ["AltgridError", *_HOMES]


def __getattr__(name: str) -> Any:
    # Imported on first use: the scientific stack takes seconds to load.
    if name not in _HOMES:
        raise AttributeError(f"module 'altgrid' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
