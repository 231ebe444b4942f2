"""Starting a worker in this process. Nothing heavy is imported until the environment is set."""

import os
import secrets
import socket
import sys
import warnings

from svmq.core.specs.states import Lane
from svmq.host.children import die_with_parent
from svmq.host.settings import Settings
from svmq.host.tuning import collect_garbage_seldom

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def new_worker_name(role: str) -> str:
    return f"{role}-{secrets.token_hex(3)}@{socket.gethostname()}"


def run_worker(settings: Settings, name: str, lane: Lane | None = None, private: bool = False) -> None:
    # Each child's BLAS would otherwise take every core. The children read the settings from here too.
    os.environ.update(settings.as_environment() | dict.fromkeys(THREAD_LIMITS, "1"))

    from svmq.host.logs import configure_logs
    from svmq.store.ledger.workers import Identity
    from svmq.worker.celery.node import Node

    configure_logs(quiet=private)
    if private:
        # It is the user's own command, whoever they are.
        warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    node = Node(settings, Identity(name, settings.workers, lane, private))
    if private:
        die_with_parent(node.retire)
    node.run()


if __name__ == "__main__":
    collect_garbage_seldom()
    run_worker(Settings.load(), sys.argv[1], private=True)
