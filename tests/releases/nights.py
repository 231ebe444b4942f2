"""An archive's schedules, and every way in which their runs end."""

import json
import shutil
from pathlib import Path

from tests.releases.inputs import spoilt_loans
from tests.support import data
from tests.support.waiting import wait_for


class Nights:
    """Drives paused schedules by hand. `reached` says of each job whether its scores came to its output."""

    def __init__(self, client, exchange):
        self._client, self._exchange = client, exchange
        self._books = 0
        self.reached = {}

    def add(self, name, client=None, **options):
        (self._exchange / name).mkdir()
        (client or self._client).schedules.add(
            name,
            "credit",
            cron="30 2 * * *",
            timezone="Europe/Berlin",
            input=self._exchange / name / "book.csv",
            output=self._exchange / name / "out" / "scores.csv",
            settle_seconds=0,
            **options,
        )
        self._client.schedules.pause(name)

    def run(self, name, state, rows=20, make=data.loans, again=None):
        """Each book has the same ids as the others, with other values."""
        if rows:
            self._books += 1
            book = make(rows, 100 + self._books).assign(id=data.loans(rows, 1)["id"])
            data.save(book, self._exchange / name / "book.csv")
        return self.wait_until(name, self._client.schedules.run(name, again)["id"], state)

    def wait_until(self, name, run_id, state):
        run = wait_for(lambda: (now := self.find(name, run_id))["state"] == state and now, f"a {state} run")
        if run["shadow_job_id"]:
            self._client.jobs.get(run["shadow_job_id"]).wait()
        if run["job_id"]:
            manifest = Path(run["output"] + ".manifest.json")
            written = json.loads(manifest.read_text())["job"] if manifest.exists() else None
            self.reached[run["job_id"]] = written == run["job_id"]
        return run

    def find(self, name, run_id):
        return next(run for run in self._client.schedules.runs(name) if run["id"] == run_id)

    def block_output(self, name):
        """A file stands where the output's folder should be."""
        shutil.rmtree(self._exchange / name / "out", ignore_errors=True)
        (self._exchange / name / "out").touch()


def live_through_nights(admin, local, exchange, receiver):
    """Returns the jobs by what became of them, and which of them reached their output."""
    nights, runs = Nights(admin, exchange), {}

    nights.add("nightly", id="id", reasons="positive", shadow="credit@challenger", webhook=receiver.url)
    runs["published"] = nights.run("nightly", "published")
    runs["published, then run again"] = nights.run("nightly", "published")
    runs["second try"] = nights.run("nightly", "published", again=runs["published, then run again"]["id"])
    runs["held"] = nights.run("nightly", "held", rows=10)
    wait_for(lambda: nights.find("nightly", runs["held"]["id"])["alerts"][0]["delivered_at"], "the alert")

    nights.add("overtaken")
    slow = nights.run("overtaken", "held", make=spoilt_loans)
    runs["overtaking"] = nights.run("overtaken", "published")
    admin.jobs.get(slow["job_id"]).release("The rejected rows are closed accounts")
    runs["superseded"] = nights.wait_until("overtaken", slow["id"], "superseded")

    nights.add("removed")
    runs["published, then removed"] = nights.run("removed", "published")
    nights.block_output("removed")
    runs["undelivered, then removed"] = nights.run("removed", "failed")
    admin.schedules.remove("removed")

    nights.add("late", local, deadline_minutes=0.01)
    nights.run("late", "missed", rows=0)

    receiver.refusals = 1_000
    nights.add("blocked", webhook=receiver.url)
    nights.block_output("blocked")
    runs["undelivered"] = nights.run("blocked", "failed")
    wait_for(lambda: receiver.refusals < 1_000, "the alert to be refused")

    return {"scheduled": {fate: run["job_id"] for fate, run in runs.items()}, "reached": nights.reached}
