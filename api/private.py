"""The API for one local process: served from a thread, on a socket file that only this user can reach."""

import socket
import tempfile
import threading
from pathlib import Path

import uvicorn

from svmq.api.app import create_app
from svmq.core.roles import Role
from svmq.store.keys import Caller
from svmq.store.machine import local_user
from svmq.store.store import Store


class PrivateServer:
    def __init__(self, store: Store) -> None:
        # Not in the home folder, whose path may be too long for a socket.
        self._folder = tempfile.TemporaryDirectory(prefix="svmq-")
        self.socket_path = str(Path(self._folder.name, "api"))
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self.socket_path)
        listener.listen()
        app = create_app(store, Caller(local_user(), Role.ADMIN, local=True))
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        threading.Thread(target=self._server.run, args=([listener],), daemon=True).start()

    def close(self) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._folder.cleanup()
