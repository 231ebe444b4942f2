"""A handle on one job."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from svmq.client.connection import Connection, route
from svmq.client.scores import ServedScores
from svmq.core.errors import HeldError, InputError, JobFailedError, SvmqError, UnreachableError, UsageError
from svmq.core.specs.receipts import MOST_CHARACTERS
from svmq.core.specs.states import UNFINISHED_JOB, JobState
from svmq.interop.frames import table_of
from svmq.store.exchange.local import LocalFile
from svmq.store.exchange.overwriting import REPORT, SCORES, check_destination
from svmq.store.exchange.place import BrokenOffError, OutgoingScores
from svmq.store.exchange.places import destination_at

if TYPE_CHECKING:
    from pandas import DataFrame

# A poll is answered as soon as the job ends, so these set only how often its progress is fetched.
FASTEST_POLL_SECONDS = 0.4
SLOWEST_POLL_SECONDS = 1.0
PATIENCE_SECONDS = 60


class Job:
    """A handle on a submitted job, to wait for it, cancel it or fetch its results.

    `data` is the job as the API last returned it. If `output` is set, `wait` writes the scores there.
    """

    def __init__(self, connection: Connection, data: dict[str, Any], output: str | None = None) -> None:
        self._connection = connection
        self.data = data
        self.output = output
        self.overwritable: str | None = None  # The user allowed this one output to replace any file.
        self.index: Any = None

    def __repr__(self) -> str:
        return f"<svmq.Job {self.id}: {self.kind} {self.data['model']}, {self.state}>"

    @property
    def id(self) -> str:
        return str(self.data["id"])

    @property
    def kind(self) -> str:
        return str(self.data["kind"])

    @property
    def state(self) -> str:
        return str(self.data["state"])

    @property
    def result(self) -> dict[str, Any]:
        return self.data["result"] or {}

    @property
    def delivery(self) -> dict[str, Any] | None:
        """Say what became of a scheduled job's scores, with `output`, `state` and a `message`."""
        return self.data["delivery"] and dict(self.data["delivery"])

    def refresh(self) -> Self:
        self.data = self._connection.get(route("jobs", self.id))
        return self

    def wait(self, timeout: float | None = None, on_progress: Callable[[Self], None] | None = None) -> Self:
        """Wait for the job to end, and write its scores if it was given an output.

        Raises JobFailedError if it failed or was cancelled, HeldError if a gate holds it, and
        TimeoutError after `timeout` seconds, which leaves it running. A fault deep in a large
        file, which the submission could not yet see, raises InputError here.
        """
        started = answered = time.monotonic()
        while self.state in UNFINISHED_JOB:
            if on_progress is not None:
                on_progress(self)
            waited = time.monotonic() - started
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"Job {self.id} is still {self.state} after {timeout:g} seconds.")
            try:
                seconds = min(SLOWEST_POLL_SECONDS, max(FASTEST_POLL_SECONDS, waited / 20))
                self._await_end(seconds if timeout is None else min(seconds, timeout - waited))
                answered = time.monotonic()
            except UnreachableError:
                # The job outlives a restart of the API or the database, so the wait does too.
                if time.monotonic() - answered > PATIENCE_SECONDS:
                    raise
                time.sleep(SLOWEST_POLL_SECONDS)
        self._raise_unless_succeeded()
        if self.output is not None:
            with self._saying_what_is_kept("scores are", self.output):
                self.download(self.output)
        return self

    def _await_end(self, seconds: float) -> None:
        """Refresh the job as soon as it ends, or after this many seconds."""
        if (local := self._connection.local) is not None:
            local.serve(self.id)
        self.data = self._connection.get(route("jobs", self.id), wait=seconds)

    def cancel(self, reason: str = "") -> Self:
        self.data = self._connection.post(route("jobs", self.id, "cancel"), reason=reason)
        return self

    def release(self, reason: str, force: bool = False) -> Self:
        """Publish a run that a gate holds. The scores of a withdrawn version need `force`.

        A scheduled run is written by a scheduler, unless `delivery["state"]` is then "superseded".
        """
        self.data = self._connection.post(route("jobs", self.id, "release"), reason=reason, force=force)
        return self

    def tasks(self) -> list[dict[str, Any]]:
        return self._connection.items(route("jobs", self.id, "tasks"))

    def download(
        self, path: str | os.PathLike[str], overwrite: bool = False, decimal_comma: bool | None = None
    ) -> None:
        """Write the scores, in the format of the path's ending or to a `sql://` table, with their manifest.

        A path that ends with a slash, or a folder that exists, becomes a folder of Parquet parts.
        With `decimal_comma`, a CSV file has semicolons and decimal commas.
        """
        output, overwrite = destination_at(path).absolute(), overwrite or path == self.overwritable
        with self._reporting_the_write(output.address):
            check_destination(output.address, SCORES, self._connection.settings, overwrite)
            output.check_takes_scores()
            manifest = self._connection.get(route("jobs", self.id, "manifest"))
            output.deliver(self._scores(decimal_comma), manifest)

    def to_frame(self, table: str | None = None) -> "DataFrame":
        """Give the scores as a pandas frame, with the index of the frame that was scored. Labels are text.

        With `table`, give that table of the result instead, such as `segments`, `periods` or `cutoffs`.
        """
        import pyarrow as pa

        if table is not None or (self.kind != "score" and self.result):
            return table_of(self.result, table, f"Job {self.id}")
        scores = pa.concat_tables(self._scores().tables()).to_pandas()
        return (
            scores
            if self.index is None
            else scores.set_axis(self.index.set_names([None] * self.index.nlevels))
        )

    def save_report(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the evidence of any job but a scoring run as one HTML file."""
        output = Path(path).expanduser()
        check_destination(output, REPORT, self._connection.settings, overwrite)
        with self._saying_what_is_kept("report is", output):
            LocalFile(str(output)).write(self._connection.download(route("jobs", self.id, "report")))

    @contextmanager
    def _reporting_the_write(self, output: str) -> Iterator[None]:
        """Report to the service whether the write succeeded. Audits need that, and only the client knows."""
        try:
            yield
        except SvmqError as error:
            cause = error.summary if isinstance(error, InputError) else str(error)
            self._send_receipt(output, "unknown" if isinstance(error, BrokenOffError) else "failed", cause)
            raise
        self._send_receipt(output, "delivered")

    def _send_receipt(self, output: str, state: str, cause: str = "") -> None:
        # A lost receipt must not fail a write that worked. The audit then says that there is no record.
        with suppress(SvmqError):
            receipt = {"output": output, "state": state, "cause": cause[:MOST_CHARACTERS]}
            self._connection.post(route("jobs", self.id, "receipt"), **receipt)

    @contextmanager
    def _saying_what_is_kept(self, what: str, output: Path | str) -> Iterator[None]:
        """Add the download command to a write error, so the user does not rerun a job that succeeded."""
        try:
            yield
        except UnreachableError as error:
            if self.state == JobState.SUCCEEDED:
                command = f"svmq jobs download {self.id} -o {shlex.quote(str(output))}"
                error.args = (f"{error}\nJob {self.id} succeeded, and its {what} kept: {command}",)
            raise

    def _scores(self, decimal_comma: bool | None = None) -> OutgoingScores:
        if (local := self._connection.local) is not None:
            return local.server().scores(self.id, decimal_comma)
        return ServedScores(self._connection, self.id, decimal_comma)

    def _raise_unless_succeeded(self) -> None:
        if self.state == JobState.HELD:
            raise HeldError(
                f"Job {self.id} is held, and nothing was published. {' '.join(self.result['holds'])}\n"
                f'To publish it anyway: svmq jobs release {self.id} --reason "..."'
            )
        if self.state == JobState.CANCELLED:
            raise JobFailedError(f"Job {self.id} was cancelled, and nothing was published.")
        if refusal := self.data["refusal"]:
            raise {"input": InputError, "usage": UsageError}[refusal](
                self.data["error_detail"] or self.data["error"]
            )
        if self.state == JobState.FAILED:
            raise JobFailedError(f"Job {self.id} failed, and nothing was published. {self._cause()}")

    def _cause(self) -> str:
        if not (dead := self.data["tasks"]["dead"]) or self.data["tasks"]["discarded"]:
            return " ".join(filter(None, (self.data["error"], self.data["error_detail"])))
        letters = self._connection.items(route("dead-letters"), 1, job=self.id)
        first = "".join(f' "{letter["title"]}": {letter["error"]}' for letter in letters)
        return (
            f"{dead} of its tasks {'is' if dead == 1 else 'are'} in the dead-letter queue.{first}\n"
            f"Once the cause is gone: svmq dead-letters replay --job {self.id}"
        )
