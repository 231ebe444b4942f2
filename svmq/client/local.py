"""The service that runs inside this process when `SVMQ_URL` is not set."""

from typing import TYPE_CHECKING

from svmq.host.settings import Settings
from svmq.worker.celery.private import PrivateWorker

if TYPE_CHECKING:
    from svmq.api.private import PrivateServer
    from svmq.store.store import Store


class LocalService:
    """Starts the API and a worker on first use. If a broker is configured, its workers run the jobs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store: Store | None = None
        self._server: PrivateServer | None = None
        self._worker = PrivateWorker(settings) if settings.embedded else None

    @property
    def worker_name(self) -> str | None:
        """Name the worker that `expect_work` started, or return None if a broker's workers run the jobs."""
        return None if self._worker is None else self._worker.name

    def server(self) -> "PrivateServer":
        from svmq.api.private import PrivateServer

        if self._server is None:
            self._server = PrivateServer(self._open_store())
        return self._server

    def expect_work(self, kind: str) -> None:
        if self._worker is not None:
            self._worker.start(kind)

    def serve(self, job_id: str) -> None:
        if self._worker is not None:
            self._worker.serve(self._open_store(), job_id)

    def close(self) -> None:
        try:
            if self._worker is not None:
                self._worker.stop(self._store)
        finally:
            if self._server is not None:
                self._server.close()
            if self._store is not None:
                self._store.close()
            self._server = self._store = None

    def _open_store(self) -> "Store":
        from svmq.store.store import Store

        if self._store is None:
            self._store = Store.open(self._settings)
        return self._store
