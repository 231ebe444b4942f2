"""How long a dead host's task waits before it starts on another, with the default settings.

    python -m benchmarks.recovery [ROUNDS]

It starts its own Redis and PostgreSQL. The host is killed, which closes its connections, or frozen,
which leaves them open as a power cut does.
"""

import os
import signal
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks.measure import hardware
from svmq.host.settings import Settings
from tests.support.data import blobs
from tests.support.processes import PLUGINS
from tests.support.servers import Postgres, Redis
from tests.support.site import Site
from tests.support.waiting import wait_for

DEATHS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}


def seconds_to_restart(site: Site, death: signal.Signals) -> float:
    doomed = site.start_worker()
    site.order("hang always")
    job = site.client().score("unruly", blobs(), detach=True)
    site.wait_for_hang()
    spare = site.start_worker()

    os.killpg(doomed.pid, death)
    died = time.time()
    site.order(None)

    (again,) = wait_for(lambda: job.tasks()[0]["attempts"][1:], "the task to start again")
    job.wait()
    os.killpg(doomed.pid, signal.SIGKILL)
    spare.terminate()
    spare.wait()
    return datetime.fromisoformat(again["started_at"]).timestamp() - died


def main(rounds: int = 3) -> None:
    print(hardware())
    sys.path.append(str(PLUGINS))
    with tempfile.TemporaryDirectory() as folder, Redis() as redis, Postgres() as postgres:
        servers = {"broker_url": redis.url, "database_url": postgres.new_database()}
        back_off = Settings.model_fields["retry_seconds"].default  # A test site shortens it.
        with Site(Path(folder), retry_seconds=back_off, **servers) as site:
            site.start("scheduler")
            trainer = site.start_worker()
            site.client().train(blobs(), "label", name="unruly", kernel="unruly", cv=0).wait()
            trainer.terminate()
            trainer.wait()
            for name, death in DEATHS.items():
                times = [seconds_to_restart(site, death) for _ in range(rounds)]
                print(f"{name}: {', '.join(f'{seconds:.1f}' for seconds in times)} seconds", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
