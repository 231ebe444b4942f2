"""One installation of svmq, driven as a user drives it: by its command and its settings."""

import json
import os
import secrets
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import httpx
import psutil

import svmq
from svmq.host.settings import Settings
from svmq.store.store import Store
from tests.support import processes
from tests.support.forking import PYTHON
from tests.support.servers import free_port
from tests.support.waiting import PATIENCE_SECONDS, wait_for

COMMAND = [*PYTHON, "svmq"]


class Site:
    def __init__(self, folder, traced=False, **settings):
        """Only `traced` processes count toward coverage. They run slower, and must stop in order."""
        self.folder = folder
        self._traced = traced
        self.settings = {"home": folder / "home", "workers": 2, "retry_seconds": 0.05, **settings}
        self.orders = folder / "orders"
        self._started = []
        self._opened = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._close_all_but(0)
        self.orders.unlink(missing_ok=True)
        for process in self._started:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self._started:
            with suppress(subprocess.TimeoutExpired):
                process.wait(30 if self._traced else 0)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @contextmanager
    def visit(self):
        """What is opened meanwhile is closed at the end. An open client keeps an idle worker of its own."""
        before = len(self._opened)
        try:
            yield
        finally:
            self._close_all_but(before)

    def environment(self, **settings):
        variables = {f"SVMQ_{name.upper()}": str(value) for name, value in (self.settings | settings).items()}
        variables |= {"PYTHONPATH": processes.import_path(), "UNRULY_ORDERS": str(self.orders)}
        return os.environ | variables | (processes.tracing if self._traced else {})

    def run(self, *args, expect=0, stdin=None, **settings):
        """Run a command to its end, and check its exit code."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            process = self._launch(args, settings, stdin=subprocess.PIPE, stdout=out, stderr=err)
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write((stdin or "").encode())
            code = process.wait(3 * PATIENCE_SECONDS)
            out.seek(0)
            err.seek(0)
            done = subprocess.CompletedProcess(args, code, out.read(), err.read())
        self._started.remove(process)
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def start(self, *args, plain=False, inside=(), **settings):
        """Start a command in the background. What it prints goes to the file `process.log`.

        `inside` is a command that runs another, as `ip netns exec NAME` does.
        """
        log = self.folder / f"{args[0]}-{len(self._started)}.log"
        with log.open("w") as file:
            process = self._launch(
                args, settings, plain, inside, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        process.log = log
        return process

    def start_worker(self, *args, **settings):
        worker = self.start("worker", *args, **settings)
        wait_for_log(worker, "worker_ready")
        return worker

    def start_api(self, **settings):
        port = free_port()
        api = self.start("api", "--port", port, **settings)
        wait_for_log(api, "api_ready")
        api.url = f"{'https' if 'tls_cert' in settings else 'http'}://127.0.0.1:{port}"
        return api

    def key(self, role="admin"):
        return self.client().keys.create(f"{role}-{secrets.token_hex(3)}", role)["key"]

    def http(self, api, role="admin"):
        """Plain HTTP to a running API, with a new key of this role or, with None, no key."""
        headers = {"Authorization": f"Bearer {self.key(role)}"} if role else {}
        self._opened.append(
            httpx.Client(base_url=api.url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)
        )
        return self._opened[-1]

    def client(self, **settings):
        self._opened.append(svmq.Client(**self.settings | settings))
        return self._opened[-1]

    def store(self):
        self._opened.append(Store.open(Settings.load(**self.settings)))
        return self._opened[-1]

    def order(self, order):
        """Tell the unruly kernel how to misbehave, or with None, to stop."""
        for mark in self.folder.glob("hanging-*"):
            mark.unlink()
        if order is None:
            self.orders.unlink(missing_ok=True)
        else:
            self.orders.write_text(order)

    def wait_for_hang(self):
        """The process id of a worker's child that the unruly kernel is holding."""
        marks = wait_for(lambda: list(self.folder.glob("hanging-*")), "a task to hang")
        return int(marks[0].name.removeprefix("hanging-"))

    def _close_all_but(self, first):
        while len(self._opened) > first:
            self._opened.pop().close()

    def _launch(self, args, settings, plain=False, inside=(), **streams):
        start = processes.start_plainly if plain or inside else processes.start
        command = [*inside, *COMMAND, *map(str, args)]
        process = start(command, env=self.environment(**settings), cwd=self.folder, **streams)
        self._started.append(process)
        return process


def wait_for_log(process, text):
    def logged():
        assert process.poll() is None, process.log.read_text()
        return text in process.log.read_text()

    wait_for(logged, f'"{text}" in {process.log.name}')


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
