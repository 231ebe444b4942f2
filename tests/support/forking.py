"""Asking the preloaded parent for a process, and handling that process as one from `subprocess.Popen`."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from types import SimpleNamespace

from svmq.host import children

PYTHON = [sys.executable, "-P", "-m"]


def start_children_with(start):
    """Use `start` wherever svmq would start a new interpreter. Its own forks are left as they are."""
    children.subprocess = SimpleNamespace(Popen=start, PIPE=subprocess.PIPE)


def read_at_start(environment):
    """The variables that Python reads only as it starts, which a fork is too late for."""
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(("PYTHON", "LC_", "LANG")) and name != "PYTHONPATH"
    }


class Forked:
    """`parent` is the socket of preloaded.py. The process always gets a session of its own.

    That parent is its ancestor, and not the asker, so a test of who is whose child must start plainly.
    """

    def __init__(self, parent, args, *, env, stdin, stdout, stderr, cwd=".", start_new_session=True):
        assert (args[: len(PYTHON)], start_new_session) == (PYTHON, True)
        self.args, self.returncode, self.stdin = args, None, None
        self._reading = threading.Lock()
        self._line, theirs = socket.socketpair()
        with ExitStack() as stack:
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            self.stdin = os.fdopen(writing, "wb")
            if stdin != subprocess.PIPE:
                self.stdin.close()
            outputs = [(stdout or sys.stdout).fileno(), (stderr or sys.stderr).fileno()]
            socket.send_fds(parent, [b"."], [stack.enter_context(theirs).fileno(), reading, *outputs])
        request = {"args": args[len(PYTHON) :], "env": dict(env), "cwd": os.path.realpath(cwd)}
        self._line.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._read_number()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdin.close()
        self.wait()

    def poll(self):
        with self._reading:
            if self.returncode is None and select.select([self._line], [], [], 0)[0]:
                self.returncode = self._read_number()
                self._line.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll() is None:
            with suppress(OSError, ValueError):  # Another thread has just learnt of its end.
                select.select([self._line], [], [], timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        with self._line.makefile("rb", buffering=0) as reader:
            return int(reader.readline())
