"""`svmq jobs`."""

from typing import TYPE_CHECKING, Annotated

import typer

import svmq
from svmq.cli import options
from svmq.cli.answers import read_job, read_job_summary, read_task
from svmq.cli.options import text
from svmq.cli.terminal import emit, local_time, say, show, show_facts, show_table
from svmq.cli.waiting import follow
from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.states import DeliveryState

if TYPE_CHECKING:
    from svmq.api.views.job_answers import JobSummary

commands = typer.Typer(help="List, follow, cancel, release and download jobs.", no_args_is_help=True)

Output = Annotated[str | None, text("OUT", "Where to write the scores.", "--output", "-o")]


@commands.command("list")
def list_jobs(
    state: Annotated[
        str | None, text("STATE", "queued, running, succeeded, held, failed or cancelled.")
    ] = None,
    kind: Annotated[str | None, text("KIND", "train, search, score, evaluate, adjust or backtest.")] = None,
    model: Annotated[str | None, text("MODEL", "Only this model's jobs.")] = None,
    version: Annotated[int | None, text("N", "Only those that made or used this version.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N")] = 50,
    json: options.Json = False,
) -> None:
    """List jobs, newest first."""
    with svmq.Client() as client:
        emit(client.jobs.list(limit, state=state, kind=kind, model=model, version=version), json, show_jobs)


def show_jobs(jobs: list[Json]) -> None:
    rows = (
        (job.id, _kind(job), _ref(job), job.state, _tasks(job), local_time(job.created_at))
        for job in map(read_job_summary, jobs)
    )
    show_table(["Job", "Kind", "Model", "State", "Tasks", "Submitted"], rows, "No jobs.")


@commands.command("show")
def show_job(
    job_id: options.JobId,
    tasks: Annotated[bool, typer.Option("--tasks", help="List every task with its attempts.")] = False,
    json: options.Json = False,
) -> None:
    """Show a job's state and result."""
    with svmq.Client() as client:
        job = client.jobs.get(job_id)
        emit(job.data | ({"task_list": job.tasks()} if tasks else {}), json, _show_job)


def _show_job(answer: Json) -> None:
    from svmq.cli import kinds

    job = read_job(answer)
    show_facts(
        {
            "Job": job.id,
            "Kind": _kind(job),
            "Model": _ref(job),
            "State": job.state,
            "Tasks": _tasks(job),
            "Submitted": f"{local_time(job.created_at)} by {job.submitted_by}",
            "Finished": local_time(job.finished_at),
            "Error": job.error,
            "Detail": job.error_detail,
            "Delivery": job.delivery and job.delivery.message,
            "Replaced by": job.delivery and job.delivery.replaced_by,
            "Gates": " ".join(kinds.holds_of(answer)) if job.result else None,
        }
    )
    if job.result:
        show()
        kinds.show_result(answer)
    tasks = map(read_task, answer.get("task_list", ()))
    rows = ((task.id, task.title, task.state, len(task.attempts), task.error) for task in tasks)
    show_table(["Task", "Title", "State", "Attempts", "Error"], rows)


@commands.command()
def wait(
    job_id: options.JobId,
    output: Output = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Wait for a job to end. With no service running, this does the work."""
    with svmq.Client() as client:
        job = client.jobs.get(job_id)
        job.output = output or job.output
        follow(job, json, owned=False, overwrite=overwrite)


@commands.command()
def cancel(job_id: options.JobId, reason: options.Reason = "", json: options.Json = False) -> None:
    """Stop a job, or drop a run that is held."""
    with svmq.Client() as client:
        job = client.jobs.get(job_id).cancel(reason)
        emit(job.data, json, lambda _: show(f"Job {job.id} is cancelled."))


@commands.command()
def release(
    job_id: options.JobId,
    reason: options.Reason,
    output: Output = None,
    overwrite: options.Overwrite = False,
    force: Annotated[
        bool, typer.Option("--force", help="Accept the scores of a version that a rollback has withdrawn.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Publish a run that a gate holds.

    \b
    Example:
      svmq jobs release 3f2a9c1b7d40 --reason "The branch closed, so fewer rows are right"
    """
    with svmq.Client() as client:
        job = client.jobs.get(job_id).release(reason, force)
        job.output = output or job.output
        follow(job, json, owned=False, overwrite=overwrite)
        if delivery := read_job(job.data).delivery:
            say(delivery.message, "yellow" if delivery.state == DeliveryState.SUPERSEDED else "")
        elif job.output is None:
            asked = job.data["spec"]["output"] or "scores.csv"
            say(f"No file was written yet: svmq jobs download {job.id} -o {asked}", "yellow")


@commands.command()
def download(
    job_id: options.JobId,
    output: Annotated[
        str | None,
        text(
            "OUT",
            ".csv, .parquet, .jsonl, a folder/ of parts or a sql:// table; .html for a report.",
            "--output",
            "-o",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    decimal_comma: options.DecimalComma = False,
    json: options.Json = False,
) -> None:
    """Write a job's scores, or the report of any other kind of job."""
    with svmq.Client() as client:
        job = client.jobs.get(job_id)
        if (path := output or job.output) is None:
            raise UsageError("Name the file to write with -o.")
        if path.lower().endswith(".html"):
            job.save_report(path, overwrite)
        else:
            job.download(path, overwrite, decimal_comma or None)
        emit(job.data, json, lambda _: say(f"Wrote {path}"))


def _kind(job: "JobSummary") -> str:
    if job.shadow:
        return "shadow"
    return f"{job.kind} (trial)" if job.trial else job.kind


def _ref(job: "JobSummary") -> str:
    ref = f"{job.model}:{job.version}" if job.version else job.model
    return f"{ref} (withdrawn)" if job.withdrawn else ref


def _tasks(job: "JobSummary") -> str:
    tasks = job.tasks
    return f"{tasks.succeeded}/{tasks.total}" + (f", {tasks.dead} dead" if tasks.dead else "")
