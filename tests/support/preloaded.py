"""A parent that imports svmq once, and forks a process for each `python -P -m module arguments` asked of it.

Each is a real, separate process with its own session, environment, folder and streams, and it ends as any
Python program does. It is spared only the imports, which are most of what a short command costs.
A command then forks its own worker exactly when a user's command would.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from functools import partial
from importlib import import_module

import coverage
from sqlalchemy import Pool, event

from svmq.host import tuning
from tests.support.forking import Forked, start_children_with

MODULES = (
    "svmq.cli.main",
    "svmq.client.client",
    "svmq.api.private",
    "svmq.api.server",
    "svmq.worker.celery.node",
    "alembic.command",
    "anyio._backends._asyncio",
    "celery.apps.worker",
    "celery.concurrency.prefork",
    "celery.worker.consumer",
    "httpcore",
    "httpx",
    "kombu.transport.redis",
    "matplotlib.backends.backend_svg",
    "matplotlib.figure",
    "matplotlib.style",
    "psycopg",
    "pyarrow.parquet",
    "rich.progress",
    "scipy.optimize",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
)


def preload():
    gc.disable()
    for module in MODULES:
        import_module(module)
    for module in import_module("svmq.api.app").ROUTES:
        import_module(f"svmq.api.routes.{module}")
    for kind in import_module("svmq.worker.kinds.table").KINDS.values():
        kind.work()
    import_module("svmq.core.compute.compiler").load_runtime()
    import_module("sqlalchemy.orm").configure_mappers()
    gc.freeze()
    gc.enable()


def let_commands_fork():
    """A command takes an imported SQLAlchemy as a sign of an open database, which here it is not."""
    connections = []
    event.listen(Pool, "connect", lambda *_: connections.append(True))
    tuning._may_have_used_a_database = lambda: bool(connections)


def serve(requests):
    """Returns in each new process, with its line to the asker and its three streams."""
    while sys.stdin not in select.select([sys.stdin, requests], [], [])[0]:
        lines = socket.recv_fds(requests, 1, 4)[1]
        if os.fork() == 0:
            requests.close()
            return lines
        for line in lines:
            os.close(line)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    sys.exit()


def fork_and_report(line):
    """Returns in the child. Only a parent learns an exit code, so this one stays to pass it on."""
    if (pid := os.fork()) == 0:
        return
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        line.sendall(f"{code}\n".encode())
    os._exit(0)


def become(line, streams):
    with line, line.makefile() as reader:
        request = json.loads(reader.readline())
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        line.sendall(f"{os.getpid()}\n".encode())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    coverage.process_startup()
    module, *sys.argv[1:] = request["args"]
    sys.modules.pop(module, None)
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    del sys.path[0]  # As -P would have it.
    asking, requests = (socket.socket(fileno=int(number)) for number in sys.argv[1:])
    preload()
    let_commands_fork()
    start_children_with(partial(Forked, asking))
    descriptor, *streams = serve(requests)
    line = socket.socket(fileno=descriptor)
    fork_and_report(line)
    become(line, streams)
