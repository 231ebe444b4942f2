"""Starting a worker in this process. Nothing heavy is imported until the environment is set."""

import os
import secrets
import socket
import sys
import tempfile
import warnings

from svmq.core.errors import UnreachableError
from svmq.core.specs.states import Lane
from svmq.host import bugs
from svmq.host.children import die_with_parent
from svmq.host.settings import Settings
from svmq.host.tuning import THREAD_LIMITS, collect_garbage_seldom, import_without, keep_freed_memory
from svmq.worker.celery import breakdown


def new_worker_name(role: str) -> str:
    return f"{role}-{secrets.token_hex(3)}@{socket.gethostname()}"


def run_worker(settings: Settings, name: str, lane: Lane | None = None, serving: str | None = None) -> None:
    """Run a worker until it stops. `serving` is the kind of job, if this is a command's own worker."""
    private = serving is not None
    # Each child's BLAS would otherwise take every core. The children read the settings from here too.
    os.environ.update(settings.as_environment() | dict.fromkeys(THREAD_LIMITS, "1"))
    os.environ["PYTHONSAFEPATH"] = "1"  # Otherwise a spawned child would import from the user's folder.
    import_without("structlog", "rich")  # Our logs are JSON, and Rich is most of structlog's import time.

    from svmq.host.logs import configure_logs
    from svmq.store.ledger.workers import Identity
    from svmq.worker.celery.node import Node
    from svmq.worker.kinds.table import KINDS
    from svmq.worker.kinds.warming import warm_up_to_run

    configure_logs(quiet=private)
    if private:
        # A private worker runs as whoever ran the command, so Celery's warning about root is noise.
        warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    for name_of_kind in [serving] if serving else KINDS:
        warm_up_to_run(KINDS[name_of_kind])
    identity = Identity(name, settings.workers, lane, private)
    node = Node(settings, identity, _tell_command if private else lambda *_: None)
    if private:
        die_with_parent(node.retire)
    node.run()


def _tell_command(cause: str, note: str = breakdown.CAUSE) -> None:
    # The command set TMPDIR to a folder for this worker alone, and looks for the note there.
    breakdown.leave_note(tempfile.gettempdir(), cause, note)


if __name__ == "__main__":
    collect_garbage_seldom()
    keep_freed_memory()
    try:
        run_worker(Settings.load(), sys.argv[1], serving=sys.argv[2])
    except Exception as error:
        if not isinstance(error, UnreachableError) and not breakdown.read_note(tempfile.gettempdir()):
            _tell_command(bugs.describe(error))
        raise
