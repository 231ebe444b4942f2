"""The decorators that compile the hot loops with Numba, and the disk cache that keeps the compiled code."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change only in the file that defines a function. Compiled code calls nothing outside its own
# file except these files, so naming the cache after their content rules out stale code.
_SHARED_FILES = "compiler.py", "lanes.py", "formula.py"
_SHARED_SOURCE = b"".join((files(__package__) / name).read_bytes() for name in _SHARED_FILES)
_FINGERPRINT = hashlib.sha256(_SHARED_SOURCE).hexdigest()[:8]

# The loops never allocate, so they can do without Numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _Files:
    """One loop's cache files, each named by a hash of everything that decides its content.

    Numba numbers them instead, and writes its index first. Two processes that save at once, or one that stops
    midway, can then leave the index pointing at another signature's code, or at an older release's.
    """

    def __init__(self, folder: str, name: str, source_stamp: Any) -> None:
        self._folder, self._name, self._source_stamp = folder, name, source_stamp

    def load(self, key: Any) -> Any:
        return self._file_of(key).load(key)

    def save(self, key: Any, code: Any) -> None:
        self._file_of(key).save(key, code)

    def _file_of(self, key: Any) -> Any:
        digest = hashlib.sha256(repr((key, self._source_stamp, numba.__version__)).encode()).hexdigest()
        return IndexDataCacheFile(self._folder, f"{self._name}.{digest[:16]}", self._source_stamp)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load a cached loop without starting Numba's compiler, which would take half a second."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # A full disk costs only another compilation.
            super().save_overload(signature, result)


def compiled(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL, checks no index, and is cached on disk."""
    function.__qualname__ += f"_{_FINGERPRINT}"
    loop = numba.njit(**_OPTIONS)(function)
    loop._cache = _Cache(function)
    return cast(Function, loop)


def inlined(function: Function) -> Function:
    """Compile a helper that is inlined into compiled loops, and cached along with them."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def load_runtime() -> None:
    """Start Numba's runtime now, so that the process's first real compiled call does not wait for it."""
    _do_nothing()


@compiled
def _do_nothing() -> None:
    pass
