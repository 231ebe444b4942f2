"""The client."""

import os
import uuid
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from svmq.client.connection import Connection, given, route
from svmq.client.job import Job
from svmq.client.resources import DeadLetters, Jobs, Models
from svmq.client.sources import Data, open_source, path_of
from svmq.core.errors import UsageError
from svmq.core.reading import ReadOptions, output_format
from svmq.core.records import Record, describe_invalid
from svmq.core.specs import EvaluateSpec, ScoreSpec, SearchSpec, TrainSpec
from svmq.store.delivery import check_destination
from svmq.store.settings import Settings


class Client:
    """Submits jobs to the service at `url` (or `SVMQ_URL`), or with neither, runs them on this machine.

        with svmq.Client() as client:
            client.train("loans.csv", target="default", name="credit").wait()
            scores = client.score("credit", tonight).wait().to_frame()

    Data is a path, an open file or a data frame. Options are those of the command line, with underscores.
    Bad options raise UsageError and bad data InputError, before any job exists. Other keyword arguments
    here override settings, as in `Client(home="/data/svmq", workers=4)`.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, **settings: Any) -> None:
        self._connection = Connection(Settings.load(url=url, api_key=api_key, **settings))
        self.jobs = Jobs(self._connection)
        self.dead_letters = DeadLetters(self._connection)
        self.models = Models(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the local worker, if there is one. An unfinished job goes on when it is next waited for."""
        self._connection.close()

    def train(self, data: Data, target: str | None = None, *, name: str, **options: Any) -> Job:
        """Cross-validate, fit, calibrate and register a version of the model `name`."""
        return self._submit(TrainSpec, data, target=target, name=name, **options)

    def search(self, data: Data, target: str | None = None, *, name: str, **options: Any) -> Job:
        """The same over a grid: `kernel`, `C`, `gamma`, `degree` and `loss` take lists."""
        return self._submit(SearchSpec, data, target=target, name=name, **options)

    def score(
        self, model: str, data: Data, output: str | os.PathLike[str] | None = None, **options: Any
    ) -> Job:
        """Score every row. With an `output` path, `wait` writes the scores there."""
        if output is None:
            return self._submit(ScoreSpec, data, model=model, **options)
        path = Path(output).expanduser().absolute()
        output_format(path.name)
        check_destination(path, path_of(data))
        job = self._submit(ScoreSpec, data, model=model, output=str(path), **options)
        job.output = path
        return job

    def evaluate(self, model: str, data: Data, **options: Any) -> Job:
        """Measure a model on labelled rows, optionally `against` another version."""
        return self._submit(EvaluateSpec, data, model=model, **options)

    def _submit(
        self,
        kind: type[Record],
        data: Data,
        detach: bool = False,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Job:
        reading = _read_options({name: options.pop(name, None) for name in ReadOptions.model_fields})
        spec = kind.from_options(**options)
        connection, local = self._connection, None if detach else self._connection.local
        with open_source(data) as (name, pieces):
            if local is not None:
                local.expect_work()
            if isinstance(spec, ScoreSpec | EvaluateSpec):
                connection.get(route("models", spec.model))  # A wrong name is refused before a long upload.
            dataset = connection.request(
                "POST", route("datasets"), params={"name": name, **reading}, content=pieces
            )
        submitted = connection.request(
            "POST",
            route("jobs"),
            json={"dataset": dataset["id"], "spec": spec.as_json()},
            headers={"Idempotency-Key": idempotency_key or uuid.uuid4().hex},
        )
        if local is not None:
            local.serve(submitted["id"])
        return Job(connection, submitted)


def _read_options(options: dict[str, Any]) -> dict[str, Any]:
    try:
        return ReadOptions(**given(options)).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        raise UsageError(describe_invalid(error.errors()[0])) from error
