"""Starting a worker in this process. Nothing heavy is imported until the environment is set."""

import os
import secrets
import socket
import sys
import warnings

from svmq.core.specs.states import Lane
from svmq.host.children import die_with_parent
from svmq.host.settings import Settings
from svmq.host.tuning import THREAD_LIMITS, collect_garbage_seldom


def new_worker_name(role: str) -> str:
    return f"{role}-{secrets.token_hex(3)}@{socket.gethostname()}"


def run_worker(settings: Settings, name: str, lane: Lane | None = None, serving: str | None = None) -> None:
    """A command's own worker is told the kind of job that it is `serving` first."""
    private = serving is not None
    # Each child's BLAS would otherwise take every core. The children read the settings from here too.
    os.environ.update(settings.as_environment() | dict.fromkeys(THREAD_LIMITS, "1"))

    from svmq.host.logs import configure_logs
    from svmq.store.ledger.workers import Identity
    from svmq.worker.celery.node import Node
    from svmq.worker.kinds.table import KINDS

    configure_logs(quiet=private)
    if private:
        # It is the user's own command, whoever they are.
        warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    for name_of_kind in [serving] if serving else KINDS:
        KINDS[name_of_kind].work()  # Before the fork, so that no child's first task waits for imports.
    node = Node(settings, Identity(name, settings.workers, lane, private))
    if private:
        die_with_parent(node.retire)
    node.run()


if __name__ == "__main__":
    collect_garbage_seldom()
    run_worker(Settings.load(), sys.argv[1], serving=sys.argv[2])
