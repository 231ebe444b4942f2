"""The client's groups of calls, one for each group of commands. They return the API's JSON."""

import builtins
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svmq.client.connection import Connection, given, route
from svmq.client.job import Job
from svmq.client.submitting import submit
from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.exports import export_format
from svmq.core.specs.jobs import AdjustSpec
from svmq.core.specs.reading import ReadOptions
from svmq.host.resources import local_user
from svmq.interop.frames import table_of
from svmq.interop.options import pop_read_options
from svmq.interop.sources import Data, open_source, read_query
from svmq.store.exchange.local import LocalFile
from svmq.store.exchange.overwriting import MODELS, check_destination
from svmq.store.exchange.places import destination_at, place_at

if TYPE_CHECKING:
    from pandas import DataFrame

    from svmq.estimators.classifier import Classifier
    from svmq.estimators.regressor import Regressor


class Resource:
    def __init__(self, connection: Connection) -> None:
        self._api = connection


class Jobs(Resource):
    def list(self, limit: int | None = 50, **filters: str | int | None) -> builtins.list[Json]:
        """List the jobs, newest first. Filter by `state`, `kind`, `model` or `version`."""
        return self._api.items(route("jobs"), limit, **filters)

    def get(self, job_id: str) -> Job:
        """Give a handle on a job. It keeps the job's output path only if this user gave it on this host."""
        data = self._api.get(route("jobs", job_id))
        own = self._api.local is not None and data["submitted_by"] == local_user()
        job = Job(self._api, data, data["spec"].get("output") if own else None)
        job.overwritable = job.output if data["spec"].get("overwrite") else None
        return job


class DeadLetters(Resource):
    def list(self, job: str | None = None) -> builtins.list[Json]:
        return self._api.items(route("dead-letters"), job=job)

    def get(self, task_id: int) -> Json:
        return dict(self._api.get(route("dead-letters", task_id)))

    def replay(self, task_id: int | None = None, *, job: str | None = None) -> Job:
        """Run one dead letter again, or all of a job's. Returns the job, to wait for."""
        return Jobs(self._api).get(self._api.post(_dead_letter_route(task_id, job, "replay"))["job"])

    def discard(self, task_id: int | None = None, *, job: str | None = None) -> Json:
        return dict(self._api.post(_dead_letter_route(task_id, job, "discard")))


def _dead_letter_route(task_id: int | None, job: str | None, action: str) -> str:
    if (task_id is None) == (job is None):
        raise UsageError("Name either one dead letter, or a job with --job.")
    return route("dead-letters", task_id, action) if job is None else route("jobs", job, action)


class Models(Resource):
    def list(self) -> builtins.list[Json]:
        return self._api.items(route("models"))

    def get(self, ref: str) -> Json:
        return dict(self._api.get(route("models", ref)))

    def promote(self, ref: str, **options: Any) -> Json:
        """Point the champion, or another `alias`, at a version. See `svmq models promote --help`."""
        return dict(self._api.post(route("models", ref, "promote"), **options))

    def canary(self, ref: str, share: float, force: bool = False) -> Json:
        """Make a version the challenger, with this share of online requests."""
        return dict(self._api.post(route("models", ref, "canary"), share=share, force=force))

    def traffic(self, name: str, hours: int | None = None) -> Json:
        return dict(self._api.get(route("models", name, "traffic"), hours=hours))

    def rollback(self, ref: str, reason: str = "") -> Json:
        """Withdraw the champion. `get(name)["rollback_target"]` tells beforehand which version returns."""
        return dict(self._api.post(route("models", ref, "rollback"), reason=reason))

    def history(self, name: str) -> builtins.list[Json]:
        return list(self._api.get(route("models", name, "history")))

    def adjust(self, ref: str, calibrate_on: "Data | None" = None, **options: Any) -> Job:
        """Register a version again with another policy. See `svmq models adjust --help`.

        version = client.models.adjust("credit", approve=0.8, grades="grades.csv").wait().result["version"]
        """
        return submit(self._api, AdjustSpec, calibrate_on, model=ref, **options)

    def to_frame(self, ref: str, table: str = "versions") -> "DataFrame":
        """Give one of a version's tables, such as `cutoffs`, `grades`, `importance` or `protected`."""
        return table_of(self.get(ref), table, ref)

    def export(
        self,
        ref: str,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        *,
        from_: str | None = None,
        dialect: str | None = None,
    ) -> None:
        """Write a version in the format of the path's ending. `from_` is the table that SQL reads.

        Only this user can read the file, as support vectors are customers' rows.
        """
        output = Path(path).expanduser()
        check_destination(output, MODELS[format := export_format(output.name)], self._api.settings, overwrite)
        pieces = self._api.download(
            route("models", ref, "export"), format=format, dialect=dialect, **{"from": from_}
        )
        LocalFile(str(output)).write(pieces, mode=0o600)

    def load(self, ref: str) -> "Classifier | Regressor":
        """Fetch a version as a fitted scikit-learn estimator. What it scores is not stored or audited."""
        from svmq.estimators.loading import from_export

        pieces = self._api.download(route("models", ref, "export"), format="json")
        return from_export(b"".join(pieces))

    def import_file(self, path: str | os.PathLike[str], name: str | None = None) -> Json:
        headers = {"Content-Type": "application/octet-stream"}
        with open_source(path) as source:
            params, pieces = given({"name": name}), iter(source.blocks)
            return dict(
                self._api.request("POST", route("models"), params=params, content=pieces, headers=headers)
            )


class Schedules(Resource):
    def add(self, name: str, model: str, **options: Any) -> Json:
        """`cron`, `input` and `output` are required. See `svmq schedules add --help`."""
        return dict(self._api.post(route("schedules"), name=name, model=model, **self._as_sent(options)))

    def edit(self, name: str, **changes: Any) -> Json:
        """Change any of the options of `add`. None puts one back to its default."""
        reading = {option: changes.pop(option) for option in ReadOptions.model_fields if option in changes}
        body = self._as_sent(changes) | {"reading": reading}
        return dict(self._api.request("PATCH", route("schedules", name), json=body))

    def _as_sent(self, options: Json) -> Json:
        for option in ("input", "output", "marker"):
            if options.get(option) is not None:
                place = (destination_at if option == "output" else place_at)(options[option])
                # A relative path would mean nothing to a remote service, which refuses it.
                options[option] = str(place.absolute() if self._api.local else place)
        if "query" in options:
            options["query"] = read_query(options["query"])
        reading = pop_read_options(options)
        return options | {"reading": reading}

    def list(self) -> builtins.list[Json]:
        return self._api.items(route("schedules"))

    def get(self, name: str) -> Json:
        return dict(self._api.get(route("schedules", name)))

    def pause(self, name: str) -> Json:
        return dict(self._api.post(route("schedules", name, "pause")))

    def resume(self, name: str) -> Json:
        return dict(self._api.post(route("schedules", name, "resume")))

    def remove(self, name: str) -> Json:
        return dict(self._api.request("DELETE", route("schedules", name)))

    def runs(self, name: str, limit: int | None = 50) -> builtins.list[Json]:
        return self._api.items(route("schedules", name, "runs"), limit)

    def run(self, name: str, again: int | None = None) -> Json:
        """Add a run for this moment, or open the run with the id `again` afresh."""
        return dict(
            self._api.post(route("schedules", name, "runs", *(() if again is None else (again, "again"))))
        )

    def cancel(self, name: str, run: int) -> Json:
        """Stop a run that is waiting for its file."""
        return dict(self._api.post(route("schedules", name, "runs", run, "cancel")))


class Keys(Resource):
    def create(self, name: str, role: str) -> Json:
        return dict(self._api.post(route("keys"), name=name, role=role))

    def list(self) -> builtins.list[Json]:
        return self._api.items(route("keys"))

    def revoke(self, name: str) -> Json:
        return dict(self._api.post(route("keys", name, "revoke")))
