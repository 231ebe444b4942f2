"""Following a job from the terminal."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from svmq.cli import results
from svmq.cli.answers import read_job
from svmq.cli.terminal import console, emit, plain, say
from svmq.core.errors import ConflictError, SvmqError, UsageError
from svmq.core.specs.wording import describe_progress

if TYPE_CHECKING:
    from svmq import Job

SECONDS_BEFORE_HINT = 8
SECONDS_BETWEEN_LINES = 10
LEADERBOARD_ROWS = 8


def check_report(report: Path | None, data: str, detach: bool, overwrite: bool) -> None:
    from svmq.host.settings import Settings
    from svmq.store.exchange.overwriting import REPORT, check_destination

    if report is not None:
        if detach:
            raise UsageError(
                "--report cannot wait with --detach: use `svmq jobs download JOB -o FILE.html` later."
            )
        check_destination(report.expanduser(), REPORT, Settings.load(), overwrite, data)


def follow(
    job: "Job",
    as_json: bool,
    detach: bool = False,
    report: Path | None = None,
    owned: bool = True,
    overwrite: bool = False,
) -> None:
    """Wait for a job and show how it ended. Ctrl-C cancels a job that this command submitted."""
    from svmq.cli import kinds

    if detach:
        _leave(job)
        emit(job.data, as_json, lambda _: print(job.id))
        return
    if overwrite:
        job.overwritable = job.output
    try:
        wait_with_progress(job, owned)
        if report is not None:
            job.save_report(report, overwrite)
    except SvmqError as error:
        emit(job.data, as_json, kinds.show_unpublished)
        vars(error)["shown"] = True
        raise
    emit(job.data, as_json, kinds.show_result)
    if as_json:
        kinds.say_notes(job.data)
    for label, path in (("Scores", job.output), ("Report", report)):
        if path is not None:
            say(f"{label}: {path}")


def wait_with_progress(job: "Job", owned: bool = True) -> None:
    try:
        with _Display() as display:
            job.wait(on_progress=display.update)
    except KeyboardInterrupt:
        if not owned:
            raise
        try:
            job.cancel()
        except ConflictError:  # It ended first, and its result can still be fetched.
            say(f"Interrupted after job {job.id} had ended: svmq jobs wait {job.id}")
            raise KeyboardInterrupt from None
        job.wait()


def _leave(job: "Job") -> None:
    say(f"Submitted. To follow it: svmq jobs wait {job.id}")
    if job.output is not None:
        say(f"To fetch its scores: svmq jobs download {job.id} -o {job.output}")
    if hint := _hint(job):
        say(hint, style="yellow")


def _hint(job: "Job") -> str | None:
    progress = read_job(job.data).progress
    absent = progress.waiting_for if progress else None
    return (
        absent
        and f"No {absent} is running to do the work: start `svmq up` or, in a cluster, `svmq {absent}`."
    )


class _Display:
    """A job's progress, shown as live bars on a terminal and as an occasional line in a log."""

    def __init__(self) -> None:
        from rich import live, progress

        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("tasks"),
            progress.TimeElapsedColumn(),
        )
        self._task = self._bar.add_task("")
        self._live = live.Live(console=console(stderr=True), transient=True, auto_refresh=False)
        self._started = self._last_line = time.monotonic()
        self._announced = self._hinted = False

    def __enter__(self) -> "_Display":
        if self._live.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, job: "Job") -> None:
        from rich.console import Group
        from rich.text import Text

        from svmq.core.specs.evidence import Standing

        view = read_job(job.data)
        tasks, progress = view.tasks, view.progress
        assert progress is not None, "Only an unfinished job is followed."
        if not self._announced:
            self._announced = True
            say(f"Job {job.id}: {job.kind} {view.model}", style="dim")
        if (
            not self._hinted
            and time.monotonic() - self._started > SECONDS_BEFORE_HINT
            and (hint := _hint(job))
        ):
            self._hinted = True
            say(hint, style="yellow")
        running = [
            f"{task.title}  {describe_progress(task.progress or {})}".rstrip() for task in progress.running
        ]
        if self._live.is_started:
            title = f"{job.kind} {view.model}"
            self._bar.update(self._task, description=title, completed=tasks.succeeded, total=tasks.total)
            best = (progress.leaderboard or [])[:LEADERBOARD_ROWS]
            standings = [Standing.model_validate(entry, extra="ignore") for entry in best]
            board = [results.leaderboard(standings)] if standings else []
            lines = (Text(f"  {plain(line)}", "dim") for line in running)
            self._live.update(Group(self._bar, *lines, *board), refresh=True)
        elif time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say("; ".join([f"{tasks.succeeded} of {tasks.total} tasks done", *running[:2]]))
