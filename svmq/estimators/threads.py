"""How many threads an estimator uses."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from svmq.host.resources import usable_cores


def count_threads(n_jobs: int | None) -> int:
    """Follow scikit-learn, where None means one, -1 means every core and -2 all but one."""
    jobs = n_jobs or 1
    return jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1)


class _BlasLimit:
    """Limits BLAS to one thread, as a worker does, because its rounding depends on the thread count.

    The limit is process-wide, so when fits overlap, only the last one to finish lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _BlasLimit()
