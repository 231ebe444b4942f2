"""`Client`, through which a Python program submits jobs and asks for predictions."""

import os
from typing import Any, Self

from svmq.client.connection import Connection, given, route
from svmq.client.job import Job
from svmq.client.resources import DeadLetters, Jobs, Keys, Models, Schedules
from svmq.client.submitting import submit
from svmq.core.records import Json
from svmq.core.specs.jobs import BacktestSpec, EvaluateSpec, ScoreSpec, SearchSpec, TrainSpec
from svmq.host.settings import Settings
from svmq.interop.sources import (
    Data,
    address_of,
    as_records,
)
from svmq.store.exchange.overwriting import SCORES, check_destination
from svmq.store.exchange.places import destination_at


class Client:
    """Submits jobs to the service at `url` (or `SVMQ_URL`), or with neither, runs them on this host.

        with svmq.Client() as client:
            client.train("loans.csv", target="default", name="credit").wait()
            scores = client.score("credit", tonight).wait().to_frame()

    Data is a path, a `sql://` table (or a connection, with `query`), an open file or a data frame.
    Options are those of the command line, with underscores. Bad options raise UsageError and bad data
    InputError, before any job exists, or from `wait` for a fault deep in a large file. Other keyword
    arguments here override settings, as in `Client(home="/data/svmq", workers=4)`.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, **settings: Any) -> None:
        self._connection = Connection(Settings.load(url=url, api_key=api_key, **settings))
        self.jobs = Jobs(self._connection)
        self.dead_letters = DeadLetters(self._connection)
        self.models = Models(self._connection)
        self.schedules = Schedules(self._connection)
        self.keys = Keys(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the local worker, if there is one. An unfinished job goes on when it is next waited for."""
        self._connection.close()

    def train(self, data: Data, target: str | None = None, *, name: str, **options: Any) -> Job:
        """Cross-validate, fit, calibrate and register a version of the model `name`."""
        return submit(self._connection, TrainSpec, data, target=target, name=name, **options)

    def search(self, data: Data, target: str | None = None, *, name: str, **options: Any) -> Job:
        """Search a grid. `kernel`, `C`, `gamma`, `degree`, `loss` and `interactions` take lists."""
        return submit(self._connection, SearchSpec, data, target=target, name=name, **options)

    def score(
        self, model: str, data: Data, output: str | os.PathLike[str] | None = None, **options: Any
    ) -> Job:
        """Score every row. With an `output` path, `wait` writes the scores there.

        They replace only an empty file or earlier scores, unless `overwrite` is true.

        The champion's runs are decisions and any other version's are trials, which back-tests and monitoring
        leave out. `trial=True` or `decision=True` overrules that.
        """
        if output is None:
            return submit(self._connection, ScoreSpec, data, model=model, **options)
        destination = destination_at(output).absolute()
        destination.check_takes_scores()
        place = destination.address
        overwrite = bool(options.get("overwrite"))
        check_destination(place, SCORES, self._connection.settings, overwrite, address_of(data))
        job = submit(self._connection, ScoreSpec, data, model=model, output=place, **options)
        job.output, job.overwritable = place, place if overwrite else None
        return job

    def evaluate(self, model: str, data: Data, **options: Any) -> Job:
        """Measure a model on labelled rows, optionally `against` another version."""
        return submit(self._connection, EvaluateSpec, data, model=model, **options)

    def backtest(self, model: str, outcomes: Data, **options: Any) -> Job:
        """Judge a model's decisions by the `target` of each `id` in `outcomes`.

        Naming a version, as in "credit:2", keeps to that version and includes its trials.

        client.backtest("credit", "outcomes.csv", id="ID", target="default").wait().to_frame("periods")
        """
        return submit(self._connection, BacktestSpec, outcomes, model=model, **options)

    def predict(
        self,
        model: str,
        rows: Any,
        *,
        explain: bool = False,
        reasons: str | None = None,
        version: int | None = None,
    ) -> Json:
        """Score one mapping, a list of them or a small data frame at once, with no job.

        `reasons` is as for `score`, and `explain` is short for all of them.

        answer = client.predict("credit", {"income": 52_000, "debt": 0.4, "region": "north"})
        answer["predictions"][0]["probabilities"]
        """
        return dict(
            self._connection.post_sealed(
                route("models", model, "predict"),
                {"rows": as_records(rows)},
                params=given({"explain": explain, "reasons": reasons}),
                headers={} if version is None else {"X-Model-Version": str(version)},
            )
        )

    def audit(self, model: str, id: object, limit: int | None = None) -> list[Json]:
        """List the decisions and trials about one id, newest first. Each is made again and compared."""
        page: Json = {"next": None}
        decisions: list[Json] = []
        while True:
            page = self._connection.post(route("models", model, "audit"), id=str(id), after=page["next"])
            decisions += page["items"]
            if page["next"] is None or (limit is not None and len(decisions) >= limit):
                return decisions[:limit]

    def prune(
        self,
        keep_days: float | None = None,
        keep_decisions: float | None = None,
        dry_run: bool = False,
        take_over: bool = False,
    ) -> Json:
        """Free old files. Published scores and their inputs stay for `keep_decisions` days, or for ever.

        It refuses while another database may need the files. `take_over` says that none does any more.
        """
        return dict(
            self._connection.post(
                route("prune"),
                keep_days=keep_days,
                keep_decisions=keep_decisions,
                dry_run=dry_run,
                take_over=take_over or None,
            )
        )
