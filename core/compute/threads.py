"""Sharing work among threads. None outlives its call or its `Crew`, so the process stays safe to fork."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORK_PER_THREAD = 20_000_000  # It takes this many multiply-adds to outweigh starting a thread.
_MOST_THREADS = 256


class Crew:
    """Threads that are kept from one piece of work to the next, until the crew's `with` block ends.

    `allowed` says how many may run now, counting the caller's own. It is asked again and again, so long work
    follows the cores that are free. Threads are started only when they are first needed.
    """

    def __init__(self, allowed: Callable[[], int] = lambda: 1) -> None:
        self._allowed, self._pool = allowed, ThreadPoolExecutor(_MOST_THREADS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def count(self, most: int) -> int:
        """Return how many threads would now share work that is worth at most `most` of them."""
        return 1 if most <= 1 else min(most, self._allowed())

    def share(
        self, run: Callable[[Iterator[Item]], Result], items: Sequence[Item], most: int = _MOST_THREADS
    ) -> list[Result]:
        """Call `run` once on each of up to `most` threads, and return what the calls return.

        Each item goes to whichever call asks for one next, so a result must not depend on which that is.
        """
        if (threads := self.count(min(most, len(items)))) == 1:
            return [run(iter(items))]
        waiting = deque(items)

        def handed_to(thread: int) -> Iterator[Item]:
            with suppress(IndexError):
                while not thread or thread < self._allowed():
                    yield waiting.popleft()

        def work(thread: int) -> Result:
            try:
                return run(handed_to(thread))
            except BaseException:
                waiting.clear()
                raise

        others = [self._pool.submit(work, thread) for thread in range(1, threads)]
        try:
            own = work(0)
        finally:
            wait(others)
        return [own, *(other.result() for other in others)]

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], most: int = _MOST_THREADS
    ) -> list[Result]:
        """Return `function` of each item, in order."""
        results: dict[int, Result] = {}

        def run(places: Iterator[int]) -> None:
            for at in places:
                results[at] = function(items[at])

        self.share(run, range(len(items)), most)
        return [results[at] for at in range(len(items))]


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Return `function` of each item, in order, using up to `threads` threads."""
    with Crew(lambda: threads) as crew:
        return crew.map(function, items)


def share_out(run: Callable[[int, int], None], count: int, work_each: int, threads: int) -> None:
    """Call `run(first, last)` on ranges that together cover `count` independent items."""
    parts = min(threads, count, count * work_each // _WORK_PER_THREAD)
    if parts <= 1:
        run(0, count)
        return
    map_on_threads(lambda part: run(count * part // parts, count * (part + 1) // parts), range(parts), parts)
