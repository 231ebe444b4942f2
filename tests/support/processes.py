"""Starting svmq's processes: forked from a preloaded parent, or plainly in a test marked `plain_start`."""

import atexit
import os
import signal
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.requirements import has_mark, require_mark, under_test
from tests.support.forking import Forked, read_at_start

ROOT = Path(__file__).parents[2]
PLUGINS = Path(__file__).parent / "plugins"
TRACING = "COVERAGE_PROCESS_CONFIG"

# What makes a process count toward coverage. It is kept out of the environment, which all would inherit.
tracing = {}
_first_environment = dict(os.environ)


def withhold_tracing():
    if TRACING in os.environ:
        tracing[TRACING] = os.environ.pop(TRACING)


def import_path():
    return os.pathsep.join(filter(None, [str(PLUGINS), os.environ.get("PYTHONPATH")]))


def start(args, **options):
    """As `subprocess.Popen`, in a session of its own."""
    if not under_test() or has_mark("plain_start"):
        return start_plainly(args, **options)
    require_mark("server")
    assert read_at_start(options["env"]) == read_at_start(_first_environment), "Mark this test `plain_start`."
    return Forked(_parent(), args, **options)


def start_plainly(args, **options):
    require_mark("server")
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    options |= {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "start_new_session": True}
    return subprocess.Popen(args, **options)


@cache
def _parent():
    """It ends when its standard input closes, however this process ends."""
    ours, theirs = socket.socketpair()
    with theirs:
        numbers = [ours.fileno(), theirs.fileno()]
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.preloaded", *map(str, numbers)],
            env=os.environ | {"PYTHONPATH": import_path()},
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=numbers,
            start_new_session=True,
        )
    atexit.register(process.communicate)
    atexit.register(ours.close)
    return ours
