"""`svmq up`, which runs the API, a worker, a scheduler and Flower, each in a process of its own."""

import socket
import time
from contextlib import closing, suppress
from pathlib import Path

from svmq.cli.processes import RunningProcess, stop_all
from svmq.cli.terminal import say, show
from svmq.core.errors import UsageError
from svmq.core.specs.roles import Role
from svmq.host.ports import listen, require_encryption
from svmq.host.resources import local_user
from svmq.host.settings import Settings
from svmq.store.access import keys
from svmq.store.access.allowed import allowed_roots, listed
from svmq.store.exchange.places import place_at
from svmq.store.schedules.timetable import doomed_schedules
from svmq.store.store import Store
from svmq.worker.celery.broker import Broker, create_app

POLL_SECONDS = 0.1
FIRST_KEY = "admin"


def run_everything(settings: Settings, host: str, port: int, flower_port: int, allow: list[str]) -> None:
    require_encryption(settings, host)
    roots = [*map(_as_root, allow), *listed(settings.allowed_roots)]
    # Flower has no TLS here, so it stays on loopback wherever the API listens.
    with listen(host, port, "--port"), listen("127.0.0.1", flower_port, "--flower-port"):
        Store.open(settings).close()
    Broker(create_app(settings)).require_usable()
    _make_folder_for_schedules(settings.schedules_folder)
    settings = settings.model_copy(
        update={
            "flower_url": settings.flower_url or f"http://127.0.0.1:{flower_port}",
            "allowed_roots": ",".join(roots),
        }
    )
    api = RunningProcess(settings, "api", "--host", host, "--port", str(port))
    processes = [
        api,
        RunningProcess(settings, "worker"),
        RunningProcess(settings, "scheduler"),
        RunningProcess(settings, "flower", "--port", str(flower_port)),
    ]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        while not _accepts(address, port):
            if api.child.has_stopped():
                raise UsageError("The API could not start: its message is above.")
            time.sleep(POLL_SECONDS)
        _welcome(settings, f"[{address}]" if ":" in address else address, port)
        while True:
            for process in processes:
                process.keep_running()
            time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        say("Stopping once the running tasks end. Ctrl-C again leaves them for the next start.")
    finally:
        stop_all(processes)


def _as_root(address: str) -> str:
    root = str(place_at(address).absolute())
    if "," in root:
        raise UsageError(f"{root} cannot be allowed, as its name holds a comma.")
    if "://" not in root and not Path(root).is_dir():
        raise UsageError(f"{root} is not a folder.")
    return root


def _make_folder_for_schedules(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        say(f"{folder} cannot be made ({error.strerror}): give schedules a folder with --allow.", "yellow")


def _accepts(address: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((address, port), timeout=1):
        return True
    return False


def _welcome(settings: Settings, address: str, port: int) -> None:
    with closing(Store.open(settings)) as store, store.database.write() as session:
        key = (
            None if keys.has_keys(session) else keys.create_key(session, FIRST_KEY, Role.ADMIN, local_user())
        )
        token = keys.create_link(session, local_user())
        doomed = doomed_schedules(session, settings)
    if roots := allowed_roots(settings):
        show("\nSchedules that you add in the dashboard may read and write under:\n")
        show("\n".join(f"  {root}" for root in roots))
    for name, cause in doomed.items():
        say(f'\nSchedule "{name}" cannot run. {cause}', "yellow")
    if key:
        show(f"\nYour first API key, which is shown only this once:\n\n  {key}")
    show("\nsvmq is up. This link logs you in, once:\n")
    show(f"  {'https' if settings.tls_cert else 'http'}://{address}:{port}/login?token={token}\n", "bold")
