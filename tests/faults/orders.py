"""Each kind of job that the fault test asks for, and what of its outcome no fault may change."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from svmq.client.connection import route
from svmq.core.errors import SvmqError
from svmq.interop.sources import open_source
from tests.faults.installation import SHARD_ROWS
from tests.support.data import applications, blobs, loans, read_rows, save, spiral
from tests.support.warehouse import Warehouse

BOOK, SCORES = "sql://dw/book", "sql://dw/scores"
GRID = {"kernel": "rbf", "C": [0.1, 1, 10], "gamma": [0.1, 1], "loss": "hinge", "scale": "standard"}
NIGHT = {"id": "id", "reasons": "adverse", "max_psi": 100}
# These depend on which versions and files came before.
OF_HISTORY = ("version", "champion", "warnings", "inherited", "differences")


@dataclass(frozen=True)
class Order:
    """With `in_pieces`, the file is sent as a large one is, and tasks read it as it arrives."""

    path: Path
    in_pieces: ClassVar[bool] = False

    def send_again(self, client):
        """This mends a damaged input that was read whole."""
        with open_source(self.source) as (name, blocks, _):
            client._connection.request("POST", route("datasets"), params={"name": name}, content=iter(blocks))

    @property
    def source(self):
        return self.path


class Scoring(Order):
    kind = "score"

    def submit(self, client, **options):
        return client.score("unruly", self.path, id="id", output_format="csv", **options)

    def collect(self, client, job, folder):
        path = folder / f"{job.id}.csv"
        try:
            job.download(path)
        except SvmqError:
            assert not path.exists(), "A download that failed left a file."
            raise
        assert ids_in(path) == ids_in(self.path), f"Job {job.id} lost or doubled rows."
        return path.read_bytes()


class ScoringToParts(Order):
    kind, in_pieces = "parts", True

    def submit(self, client, **options):
        return client.score("parted", self.path, output_format="parts", **options)

    def collect(self, client, job, folder):
        path, ids = folder / job.id, ids_in(self.path)
        try:
            job.download(f"{path}/")
        except SvmqError:
            assert not path.exists() or (path / "_SUCCESS").exists(), "A download left part of a folder."
            raise
        rows = pd.read_parquet(path)
        assert rows["id"].tolist() == ids, f"Job {job.id} lost or doubled rows."
        for row in range(0, len(ids), SHARD_ROWS):
            found = [
                (each["row"], each["matches"])
                for each in client.audit("parted", ids[row])
                if each["job"] == job.id
            ]
            assert found == [(row + 1, True)], f"An audit of job {job.id} missed a decision."
        return rows.to_csv()


class Registering(Order):
    def collect(self, client, job, folder):
        """With the arrays of the version that it registered."""
        path = folder / f"{job.id}.json"
        client.models.export(f"{job.result['model']}:{job.result['version']}", path)
        result = {name: value for name, value in job.result.items() if name not in OF_HISTORY}
        return result | {"arrays": json.loads(path.read_text())["arrays"]}


class Searching(Registering):
    kind = "search"

    def submit(self, client, **options):
        return client.search(
            self.path, "label", name="searched", id="id", cv=3, fresh=True, **GRID, **options
        )


class Training(Registering):
    """Its pieces make it a training of several shards, which has steps that one of a single shard lacks."""

    kind, in_pieces = "train", True

    def submit(self, client, **options):
        usual = {"name": "blended", "id": "id", "positive": "1", "cv": 2, "fresh": True}
        return client.train(self.path, "label", **usual, **options)

    def collect(self, client, job, folder):
        assert job.result["params"]["kernel"] == "blend"
        return super().collect(client, job, folder)


class TrainingACard(Registering):
    kind = "card"

    def submit(self, client, **options):
        usual = {"name": "card", "scorecard": True, "max_columns": 3, "cv": 2, "fresh": True}
        return client.train(self.path, "outcome", **usual, **options)


class Adjusting(Registering):
    kind = "adjust"

    def submit(self, client, **options):
        return client.models.adjust("recalibrated:1", calibrate_on=self.path, approve=0.7, **options)


class Backtesting(Order):
    kind = "backtest"

    def submit(self, client, **options):
        return client.backtest("backtested", self.path, by="region", **options)

    def collect(self, client, job, folder):
        assert job.result["matched"] == len(ids_in(self.path))
        return job.result


class Night(Order):
    """The warehouse's book for one run of the schedule."""

    kind = "schedule"
    source = BOOK

    def load(self):
        _warehouse().put("book", pd.read_csv(self.path))

    def submit(self, client, **options):
        """By hand, as the undisturbed run that a schedule's must equal."""
        self.load()
        return client.score("scheduled", BOOK, SCORES, **NIGHT, **options)

    def collect(self, client, job, folder):
        rows = _warehouse().frame(f"SELECT * FROM scores WHERE job = '{job.id}' ORDER BY \"row\"")
        assert rows["id"].tolist() == ids_in(self.path), f"Job {job.id} lost or doubled rows."
        return rows.drop(columns="job").to_csv()


def _warehouse():
    return Warehouse(os.environ["SVMQ_CONNECTION_DW"])


def ids_in(path):
    return [row["id"] for row in read_rows(path)]


def write_orders(folder):
    """Different files, so that rows that strayed from one job into another would show."""

    def clouds(rows, seed):
        return blobs(rows, seed=seed).assign(id=[f"{seed}-{row}" for row in range(rows)])

    frames = [
        (Scoring, clouds(730, 0)),
        (ScoringToParts, loans(420, 9)),
        (Adjusting, clouds(250, 4)),
        (Backtesting, pd.concat([loans(150, 5), loans(150, 6)])),
        (Scoring, clouds(850, 1)),
        (Training, spiral(600, curl=8)),
        (TrainingACard, applications(200, noise=1)),
        (Searching, clouds(150, 2)),
        (Searching, clouds(180, 3)),
        # Two, since a gate holds a night whose book is that of the night before.
        (Night, loans(280, 7)),
        (Night, loans(290, 8)),
    ]
    return [
        order(save(frame, folder / f"{order.kind}-{place}.csv"))
        for place, (order, frame) in enumerate(frames)
    ]


def prepare(client, unruly_export, loans_export):
    """Add the orders' models, and the published scores that a back-test judges. Returns those jobs."""
    client.models.import_file(unruly_export, "recalibrated")
    for name in ("backtested", "scheduled", "parted"):
        client.models.import_file(loans_export, name)
    jobs = [client.score("backtested", loans(150, seed), as_of=f"2025-0{seed}-01") for seed in (5, 6)]
    return [job.wait().id for job in jobs]
