"""Write a release's archive with that release installed, through its documented commands alone.

    unshare -u sh -c 'hostname risk-host &&
        LOGNAME=analyst python -m tests.releases.write /srv/risk tests/releases/VERSION-full.tar.xz'

The first argument is a new folder to work in. Its path, the user's name and the host's name are stored, so
choose neutral ones. Add what the release can newly store, and pin the archive in test_releases.py.

The same history is lived twice, into the archive's folders `sqlite` and `postgresql`. Each holds:

    home/, database.sql   The home folder and, for PostgreSQL, the dump
    inputs/, exchange/    The users' files, and those that the schedules read and write, with the warehouse
    exports/              Each version as JSON
    scores/               Each scoring job's scores, and those of the models that unfinished jobs will make
    facts.json            The keys, which job is which, the API's answers, and how unfinished jobs end
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import psycopg

import svmq
from tests.releases.answers import AUDITED_ID, ask_everything
from tests.releases.inputs import write_inputs
from tests.releases.nights import live_through_nights
from tests.releases.policies import decide_and_look_back, make_default_models
from tests.releases.unfinished import leave_unfinished
from tests.releases.warehouse import CONNECTION, deliver_to_a_table, warehouse_in
from tests.support.servers import Postgres, program
from tests.support.site import Site, wait_for_log
from tests.support.waiting import wait_for
from tests.support.webhook import webhook_receiver

LOANS = {"target": "outcome", "id": "id", "cv": 2}
BRANCHES = LOANS | {"missing": "-999", "categorical": "branch"}
MODELS = {
    "rbf": ("loans.csv", LOANS | {"kernel": "rbf", "loss": "hinge", "scale": "standard"}),
    "linear": ("loans.csv", LOANS | {"kernel": "linear", "scale": "minmax"}),
    "poly": ("loans.csv", LOANS | {"kernel": "poly", "degree": 2, "coef0": 1, "class_weight": "none"}),
    "sigmoid": ("loans.csv", LOANS | {"kernel": "sigmoid", "loss": "hinge", "scale": "unit"}),
    "uncalibrated": ("loans.csv", LOANS | {"kernel": "laplacian", "loss": "hinge", "cv": 0}),
    "segments": ("segments.csv", {"target": "label", "cv": 2, "scale": "none"}),
    "sparse": ("sparse.libsvm", {"cv": 2}),
    "weighted": ("branches.csv", BRANCHES | {"weight": "exposure", "ignore": "grade"}),
    "tuned": (
        "branches.csv",
        BRANCHES
        | {
            "ignore": ["grade", "exposure"],
            "cutoff": 0.3,
            "points": {"score": 700, "odds": 20, "double": 40},
        },
    ),
    "abroad": ("abroad.csv", LOANS),
}
KEYS = {
    "reader": "read",
    "kiosk": "predict",
    "portal": "score",
    "validator": "review",
    "modeller": "train",
    "operator": "admin",
    "leaver": "score",
}
KEPT = (
    "home/files",
    "home/svmq.db",
    "database.sql",
    "inputs",
    "exchange",
    "exports",
    "scores",
    "facts.json",
)


def main(folder, archive):
    folder.mkdir()
    write_installation(folder / "sqlite")
    with Postgres() as postgres:
        write_installation(folder / "postgresql", postgres)
    with tarfile.open(archive, "x:xz") as packed:
        for path in sorted(path for pattern in KEPT for path in folder.glob(f"*/{pattern}")):
            packed.add(path, path.relative_to(folder), filter=_without_owner)


def write_installation(folder, postgres=None):
    for name in ("exchange", "exports", "scores"):
        (folder / name).mkdir(parents=True)
    write_inputs(folder / "inputs")
    os.environ[CONNECTION] = warehouse_in(folder).url
    database = {"database_url": postgres.new_database()} if postgres else {}
    with webhook_receiver() as receiver:
        allowed = {"allowed_roots": str(folder / "exchange"), "allowed_webhooks": receiver.url}
        with Site(folder, retry_seconds=1, **database, **allowed) as site:
            facts = {"folder": str(folder), "webhook": receiver.url} | use(site, receiver)
    if postgres:
        (folder / "database.sql").write_text(dump(database["database_url"]))
        database = {"database_url": copy_database(postgres, database["database_url"])}
    else:
        with closing(sqlite3.connect(folder / "home" / "svmq.db")) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # So that one file is the whole database.
    shutil.copytree(folder / "home", folder / "copy" / "home", ignore=shutil.ignore_patterns("broker"))
    with Site(folder / "copy", **database) as copy:
        copy.start_worker()
        facts["endings"] = finish(copy.client(), facts, folder)
    (folder / "facts.json").write_text(json.dumps(facts))


def use(site, receiver):
    """Some weeks in the life of a risk team."""
    folder, local = site.folder, site.client()
    keys = {name: local.keys.create(name, role)["key"] for name, role in KEYS.items()}
    api, services = site.start_api(), [site.start_worker(), site.start("scheduler")]
    wait_for_log(services[1], "scheduler_ready")
    users = {name: site.client(url=api.url, api_key=key) for name, key in keys.items()}
    admin = users["operator"]

    facts = {"keys": keys, "versions": make_models(users["modeller"], admin, folder)}
    facts["jobs"] = serve(users, folder / "inputs")
    facts["jobs"] |= decide_and_look_back(users, folder / "inputs")
    facts["jobs"] |= deliver_to_a_table(admin, folder, receiver)
    facts |= live_through_nights(admin, local, folder / "exchange", receiver)
    for service in services:
        service.terminate()
        service.wait()
    facts["jobs"] |= leave_unfinished(site.settings, folder / "inputs")

    for job in admin.jobs.list(None, kind="score", state="succeeded"):
        save_scores(admin.jobs.get(job["id"]), folder)
    facts["audit"] = admin.audit("credit", AUDITED_ID)
    facts["answers"] = ask_everything(site.http(api))
    return facts


def make_models(modeller, admin, folder):
    """Returns each version with its export, a file that it scored, and the job that did so."""
    inputs, loans = folder / "inputs", folder / "inputs" / "loans.csv"
    modeller.train(loans, name="credit", **LOANS).wait()
    modeller.train(loans, name="credit", C=4, **LOANS).wait()
    modeller.search(loans, name="credit", kernel="laplacian,linear", C=[0.25, 1], gamma=0.2, **LOANS).wait()
    modeller.evaluate("credit:2", inputs / "quarter.csv", against="credit").wait()
    admin.models.promote("credit:2", reason="Approved by the risk committee")
    modeller.score("credit", inputs / "loans-new.csv", keep="region").wait()
    admin.models.rollback("credit", reason="Complaints from the north")
    admin.models.promote("credit:1", alias="fallback")
    admin.models.canary("credit:3", 0.5)
    with suppress(svmq.JobFailedError):
        modeller.train(loans, name="impossible", kernel="linear", loss="hinge", C="inf", **LOANS).wait()
    for name, (file, options) in MODELS.items():
        modeller.train(inputs / file, name=name, **options).wait()

    def describe(ref, file):
        export, new = f"exports/{ref.replace(':', '-')}.json", f"inputs/{file}"
        modeller.models.export(ref, folder / export)
        job = modeller.score(ref, folder / new, reasons="all").wait()
        return {"export": export, "input": new, "job": job.id}

    versions = {f"credit:{number}": describe(f"credit:{number}", "loans-new.csv") for number in (1, 2, 3)}
    versions |= {
        f"{name}:1": describe(f"{name}:1", file.replace(".", "-new.")) for name, (file, _) in MODELS.items()
    }
    versions |= {
        ref: describe(ref, file) for ref, file in make_default_models(modeller, admin, inputs).items()
    }
    modeller.models.import_file(folder / versions["rbf:1"]["export"], "imported")
    return versions | {"imported:1": describe("imported:1", "loans-new.csv")}


def serve(users, inputs):
    """Every key is used. Returns the jobs by what became of them."""
    portal, admin = users["portal"], users["operator"]
    rows = pd.read_csv(inputs / "loans-new.csv").to_dict("records")
    for row in rows:
        users["kiosk"].predict("credit", row)
    wait_for(
        lambda: sum(v["rows"] for v in users["reader"].models.traffic("credit")["versions"]) == len(rows),
        "the traffic to be recorded",
    )
    users["leaver"].score("credit", inputs / "loans-new.csv").wait()
    admin.keys.revoke("leaver")

    jobs = {"portal": portal.score("credit", inputs / "loans-new.csv", idempotency_key="monday").wait()}
    for how in ("held", "released", "cancelled"):
        jobs[how] = portal.score("credit", inputs / "spoilt.csv", reasons="positive")
        with suppress(svmq.HeldError):
            jobs[how].wait()
    admin.jobs.get(jobs["released"].id).release("The rejected rows are closed accounts")
    jobs["cancelled"].cancel("The wrong file")
    return {how: job.id for how, job in jobs.items()}


def finish(client, facts, folder):
    """In a copy, see each open job to its end. Returns their results."""
    client.dead_letters.replay(job=facts["jobs"]["dead"])
    held = [client.jobs.get(job["id"]).release("Checked") for job in client.jobs.list(None, state="held")]
    hows = (
        "dead",
        "score",
        "evaluate",
        "search",
        "paused",
        "overdue",
        "queued",
        "blending",
        "adjusting",
        "backtesting",
    )
    jobs = held + [client.jobs.get(facts["jobs"][how]).wait() for how in hows]
    for job in jobs:
        if job.kind == "score":
            save_scores(job, folder)
    for name, file in {"searched": "loans", "queued": "loans", "paused": "noise"}.items():
        save_scores(client.score(f"{name}:1", folder / "inputs" / f"{file}-new.csv").wait(), folder, name)
    return {job.id: job.result for job in jobs}


def save_scores(job, folder, name=None):
    path = folder / "scores" / f"{name or job.id}.csv"
    job.download(path)
    path.with_suffix(".csv.manifest.json").unlink()


def dump(url):
    """Plain SQL, without the commands that only psql knows."""
    pg_dump = program("pg_dump", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    text = subprocess.check_output([pg_dump, "--inserts", "--no-owner", "--no-privileges", url], text=True)
    return "".join(
        line for line in text.splitlines(True) if not line.startswith(("\\restrict", "\\unrestrict"))
    )


def copy_database(postgres, url):
    copy = postgres.new_database()
    with psycopg.connect(copy) as connection:
        connection.execute(dump(url))
    return copy


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
