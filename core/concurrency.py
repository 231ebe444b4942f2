"""Running unlike pieces of work on threads. NumPy's sorts and loops release the GIL, so they overlap."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from svmq.core.compute.threads import map_on_threads

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")


@overload
def side_by_side(threads: int, a: Callable[[], A], b: Callable[[], B], /) -> tuple[A, B]: ...
@overload
def side_by_side(
    threads: int, a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], /
) -> tuple[A, B, C]: ...
@overload
def side_by_side(
    threads: int, a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], d: Callable[[], D], /
) -> tuple[A, B, C, D]: ...
@overload
def side_by_side(
    threads: int,
    a: Callable[[], A],
    b: Callable[[], B],
    c: Callable[[], C],
    d: Callable[[], D],
    e: Callable[[], E],
    /,
) -> tuple[A, B, C, D, E]: ...
def side_by_side(threads: int, *works: Callable[[], Any]) -> tuple[Any, ...]:
    """Call each function, on up to so many threads, and return their results in order."""
    return tuple(map_on_threads(lambda work: work(), works, threads))


class cached(Generic[A]):
    """Works as `functools.cached_property`, which before Python 3.12 has one lock for all instances."""

    def __init__(self, compute: Callable[[Any], A]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> A:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
