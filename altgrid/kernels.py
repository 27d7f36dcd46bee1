"""Compiling numerical loops, with a cache that is never stale.

Numba's cache watches only the file that defines a function, although constants and helpers from
other files are compiled into it. Here their fingerprint is part of the cached file's name.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getmodule
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from altgrid.files import digest


def kernel(function: Callable) -> Any:
    """Compile a serial function that releases Python's lock and divides by zero as NumPy does."""
    # No C code calls a kernel, and leaving that wrapper out saves a sixth of the compiling.
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)  # type: ignore[call-overload]
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_fingerprint(function.__module__)}"
    with suppress(RuntimeError):  # No folder can be written, so each process compiles for itself.
        compiled.enable_caching()
    function.__qualname__ = name
    return compiled


def helper(function: Callable, **options: Any) -> Any:
    """Compile a function that only kernels may call. With no way in from Python, that is sooner."""
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return njit(**options)(function)


@cache
def _fingerprint(name: str) -> str:
    """Of a module's source, and of the constants and compiled code that it has imported."""
    module = sys.modules[name]
    parts: list[Any] = [Path(str(module.__file__)).read_bytes()]
    for value in list(vars(module).values()):
        if isinstance(value, int | float | np.generic | np.ndarray):
            parts.append(np.asarray(value).tobytes())
        elif type(value).__module__.startswith("numba"):
            home = getmodule(getattr(value, "__wrapped__", value))
            if home and home is not module and not home.__name__.startswith("numba"):
                parts.append(_fingerprint(home.__name__))
    return digest(*parts, Path(__file__).read_bytes())
