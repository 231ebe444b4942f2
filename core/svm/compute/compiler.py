"""How the hot loops are compiled and cached."""

import fcntl
import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change only in the file that defines a function. Compiled code calls nothing outside its
# own file but what these hold, so naming the cache after them rules out stale code.
_SHARED_FILES = "compiler.py", "lanes.py", "formula.py"
_SHARED_SOURCE = b"".join((files(__package__) / name).read_bytes() for name in _SHARED_FILES)
_FINGERPRINT = hashlib.sha256(_SHARED_SOURCE).hexdigest()[:8]

# The loops never allocate, so they can do without Numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first spend half a second on its compiler, which a cached loop does not need."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        """Two processes that saved at once could give one file to two signatures, and run the wrong code."""
        with suppress(OSError), Path(self.cache_path, "svmq.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            super().save_overload(signature, result)


def compiled(function: Function) -> Function:
    """A loop that Python calls. It releases the GIL, checks no index, and is cached on disk."""
    function.__qualname__ += f"_{_FINGERPRINT}"
    loop = numba.njit(**_OPTIONS)(function)
    loop._cache = _Cache(function)
    return cast(Function, loop)


def inlined(function: Function) -> Function:
    """A part of a compiled loop, which is cached along with that loop."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def load_runtime() -> None:
    """Pay now for what Numba does at a process's first compiled call."""
    _do_nothing()


@compiled
def _do_nothing() -> None:
    pass
