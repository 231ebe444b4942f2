"""The API for one local process: served from a thread, on a socket file that only this user can reach."""

import asyncio
import socket
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn

from svmq.api.app import Application
from svmq.core.specs.roles import Role
from svmq.host.resources import local_user
from svmq.store.access.keys import Caller
from svmq.store.ledger.jobs import get_job
from svmq.store.store import Store

if TYPE_CHECKING:
    from svmq.worker.kinds.scoring.stored_scores import StoredScores

SECONDS_TO_STOP = 1


class PrivateServer:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The socket is not in the home folder, whose path may be too long for a socket.
        self._folder = tempfile.TemporaryDirectory(prefix="svmq-")
        self.socket_path = str(Path(self._folder.name, "api"))
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self.socket_path)
        listener.listen()
        self._app = app = Application(store, Caller(local_user(), Role.ADMIN, local=True))
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._loop = asyncio.new_event_loop()
        self._closing = self._loop.create_future()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()

    def scores(self, job_id: str, decimal_comma: bool | None) -> "StoredScores":
        """Return the scores that the route would send, without copying them through the socket."""
        from svmq.worker.kinds.scoring.stored_scores import StoredScores  # Few commands need it.

        self._store.files.require_present()
        with self._store.database.read() as session:
            return StoredScores(session, self._store.files, get_job(session, job_id), decimal_comma)

    def close(self) -> None:
        """Stop the server and wait for it, as a thread in native code can crash an exiting interpreter."""
        self._loop.call_soon_threadsafe(self._closing.set_result, None)
        self._thread.join(SECONDS_TO_STOP)
        self._folder.cleanup()

    def _run(self, listener: socket.socket) -> None:
        with listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        """Serve until `close` is called. Uvicorn's own shutdown pauses twice, and would slow a command."""
        serving = asyncio.create_task(self._server.serve([listener]))
        await asyncio.wait([serving, self._closing], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.gather(*self._server.server_state.tasks, return_exceptions=True)
        await self._app.save_traffic()
        for server in self._server.servers if self._server.started else ():
            server.close()
        for connection in list(self._server.server_state.connections):
            connection.shutdown()
