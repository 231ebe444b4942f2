"""A cluster whose API, scheduler and three workers each have a network namespace and a home of their own.

Each host has one link, to a hub that runs PostgreSQL, Redis, S3 and the client. No host can reach another.
The hub is this module, run in new network, mount and process namespaces. It therefore changes nothing in the
machine's own network, and the kernel removes all of its links and processes when it ends.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import psutil

import svmq
from tests.support.processes import ROOT
from tests.support.s3 import S3
from tests.support.servers import Postgres, Redis
from tests.support.site import Site, wait_for_log

UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
NETWORK, HUB = "192.0.2.0/24", "192.0.2.1"
WORKERS = ("worker1", "worker2", "worker3")
ADDRESSES = {host: f"192.0.2.{last}" for last, host in enumerate(("api", "scheduler", *WORKERS), 2)}
API_PORT = 8000


def why_impossible():
    """Say why this machine cannot make the namespaces, or return None if it can."""
    if absent := [name for name in ("unshare", "ip") if not shutil.which(name)]:
        return f"Network namespaces need {' and '.join(absent)}."
    tried = subprocess.run([*UNSHARE, "ip", "link", "add", "type", "veth"], capture_output=True, text=True)
    return f"Network namespaces cannot be made here: {tried.stderr.strip()}" if tried.returncode else None


def run_cluster(training, options, book, seconds, **settings):
    """Train on one file and score another, first with one worker and then with three, within `seconds`.

    Return a list of the two rounds. Each has the hashes of its model and its scores, and for each job the
    tasks that every host ran and the bytes that it received and sent.
    """
    orders = {"training": str(training), "options": options, "book": str(book), "settings": settings}
    with tempfile.TemporaryDirectory(prefix="svmq-hosts-") as folder:
        Path(folder).chmod(0o755)  # PostgreSQL runs as another user.
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "SVMQ_"))
        }
        done = subprocess.run(
            [*UNSHARE, sys.executable, "-m", __name__, json.dumps(orders)],
            env=inherited | {"TMPDIR": folder},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            timeout=seconds,
            check=True,
        )
    return json.loads(done.stdout)


def lay_network():
    assert os.getpid() == 1, "Only run_cluster may start this, in namespaces of its own."
    commands = [
        "mount -t tmpfs tmpfs /run",  # This hides the names of our namespaces from the machine.
        "ip link set lo up",
        f"ip address add {HUB} dev lo",
    ]
    for host, address in ADDRESSES.items():
        commands += [
            f"ip netns add {host}",
            f"ip link add {host} up type veth peer name eth0 netns {host}",
            f"ip route add {address} dev {host}",
            f"ip -n {host} address add {address} peer {HUB} dev eth0",
            f"ip -n {host} link set eth0 up",
        ]
    for command in commands:
        subprocess.run(command.split(), check=True)


def start_servers(stack):
    """Start the three servers, and return the settings that name them."""
    s3, postgres = S3(HUB), Postgres("-h", "*")
    with (postgres.folder / "data/pg_hba.conf").open("a") as rules:
        rules.write(f"host all all {NETWORK} trust\n")
    redis = Redis("--bind", "127.0.0.1", HUB, "--protected-mode", "no")
    os.environ.update(s3.environment())
    for server in (s3, postgres, redis):
        stack.enter_context(server)
    s3.files.mkdir("bank")
    urls = {"database_url": postgres.new_database(), "broker_url": redis.url, "storage_url": "s3://bank/svmq"}
    return {name: url.replace("127.0.0.1", HUB) for name, url in urls.items()}


def start_on(site, host, *command):
    named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host]
    return site.start(*command, inside=["ip", "netns", "exec", host, *named], home=site.folder / host)


def traffic():
    """Count each host's bytes. What the hub's end of a link has sent, the host has received."""
    links = psutil.net_io_counters(pernic=True)
    return {
        "received": Counter({host: links[host].bytes_sent for host in ADDRESSES}),
        "sent": Counter({host: links[host].bytes_recv for host in ADDRESSES}),
    }


def spread_of(submit):
    before = traffic()
    job = submit().wait()
    moved = {way: counts - before[way] for way, counts in traffic().items()}
    hosts = (attempt["worker"].partition("@")[2] for task in job.tasks() for attempt in task["attempts"])
    return {"tasks": Counter(hosts), **moved}


def train_and_score(client, name, folder, orders):
    scores, model = folder / f"{name}.csv", folder / f"{name}.json"
    jobs = {
        "train": spread_of(lambda: client.train(orders["training"], name=name, **orders["options"])),
        "score": spread_of(lambda: client.score(name, orders["book"], scores)),
    }
    client.models.export(name, model)
    exported = json.loads(model.read_text())
    fitted = json.dumps([exported["predictor"], exported["arrays"], exported["card"]["policy"]])
    return {
        "model": hashlib.sha256(fitted.encode()).hexdigest(),
        "scores": hashlib.sha256(scores.read_bytes()).hexdigest(),
        "jobs": jobs,
    }


def be_the_hub(orders):
    lay_network()
    folder, own = Path(tempfile.gettempdir()), {"plain_http": True, **orders["settings"]}
    with ExitStack() as stack:
        site = stack.enter_context(Site(folder, workers=1, **start_servers(stack), **own))
        key = site.key()
        start_on(site, "scheduler", "scheduler")
        api = start_on(site, "api", "api", "--host", ADDRESSES["api"], "--port", API_PORT)
        client = stack.enter_context(
            svmq.Client(f"http://{ADDRESSES['api']}:{API_PORT}", key, home=folder / "client", **own)
        )
        rounds = []
        for name, joining in (("alone", WORKERS[:1]), ("together", WORKERS[1:])):
            for worker in [start_on(site, host, "worker") for host in joining]:
                wait_for_log(worker, "worker_ready")
            wait_for_log(api, "api_ready")
            rounds.append(train_and_score(client, name, folder, orders))
        return rounds


if __name__ == "__main__":
    print(json.dumps(be_the_hub(json.loads(sys.argv[1]))))
