"""How the hot loops are compiled and cached."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change only in the file that defines a function. Compiled code calls nothing outside its
# own file but what these hold, so naming the cache after them rules out stale code.
_SHARED_FILES = "compiler.py", "lanes.py", "formula.py"
_SHARED_SOURCE = b"".join((files(__package__) / name).read_bytes() for name in _SHARED_FILES)
_FINGERPRINT = hashlib.sha256(_SHARED_SOURCE).hexdigest()[:8]

# The loops never allocate, so they can do without Numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: Function) -> Function:
    """A loop that Python calls. It releases the GIL, checks no index, and is cached on disk."""
    function.__qualname__ += f"_{_FINGERPRINT}"
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A part of a compiled loop, which is cached along with that loop."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def load_runtime() -> None:
    """Pay now for what Numba does at a process's first compiled call, which takes half a second."""
    _do_nothing()


@compiled
def _do_nothing() -> None:
    pass
