"""Child processes that never outlive their parent.

Each child leads a process group, so one signal reaches its own children too. Its standard input is a pipe
from the parent, called the lifeline. The OS closes that pipe however the parent ends, and the child then
kills its group.
"""

import gc
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, cast


class Child:
    """Runs `python -m module arguments`. That module must call `die_with_parent`.

    With `fork`, the child inherits this process's imports. That is safe only if `tuning.may_fork()` is true.
    """

    def __init__(
        self,
        module: str,
        *arguments: str,
        environment: Mapping[str, str],
        log: BinaryIO | None = None,
        fork: bool = False,
    ) -> None:
        self._killed = False
        self._process: subprocess.Popen[bytes] | _Fork
        if fork:
            self._process = _Fork(module, arguments, environment, log)
            return
        self._process = subprocess.Popen(
            # -P keeps the user's folder off the import path.
            [sys.executable, "-P", "-m", module, *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.wait()

    def kill(self) -> None:
        """End it at once, with any children that it has or has left behind."""
        if self._killed:  # The process group id may have been reused by now.
            return
        self._killed = True
        with self._process, suppress(ProcessLookupError, PermissionError):
            if not self.has_stopped():  # A fork may not yet lead its group.
                os.kill(self._process.pid, signal.SIGKILL)
            os.killpg(self._process.pid, signal.SIGKILL)


class _Fork:
    """A forked child, with as much of the interface of `subprocess.Popen` as `Child` needs.

    A new interpreter would import everything a second time, and scoring ten rows would take a third more CPU
    time.
    """

    def __init__(
        self, module: str, arguments: Sequence[str], environment: Mapping[str, str], log: BinaryIO | None
    ) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._ended, (lifeline, self._our_end) = False, os.pipe()
        gc.freeze()  # Otherwise garbage collection would trigger copy-on-write of the shared pages.
        self.pid = os.fork()
        if self.pid:
            os.close(lifeline)
            return
        try:
            os.setsid()
            os.close(self._our_end)
            os.dup2(lifeline, 0)
            for stream in (1, 2) if log else ():
                os.dup2(cast(BinaryIO, log).fileno(), stream)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.environ.update(environment)
            tempfile.tempdir, sys.argv[1:] = None, arguments
            sys.modules.pop(module, None)
            runpy.run_module(module, run_name="__main__")
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        os.close(self._our_end)
        self.wait()

    def poll(self) -> bool | None:
        self._ended = self._ended or bool(os.waitpid(self.pid, os.WNOHANG)[0])
        return self._ended or None

    def terminate(self) -> None:
        os.kill(self.pid, signal.SIGTERM)

    def wait(self) -> None:
        self._ended = self._ended or bool(os.waitpid(self.pid, 0))


def die_with_parent(tidy_up: Callable[[], None] = lambda: None) -> None:
    """Make this `Child` tidy up and kill its whole process group once its lifeline closes."""

    def watch() -> None:
        os.read(0, 1)
        try:
            tidy_up()
        finally:
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
