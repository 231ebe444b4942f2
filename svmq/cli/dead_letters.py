"""`svmq dead-letters`."""

from typing import Annotated

import typer

import svmq
from svmq.cli import options
from svmq.cli.answers import read_task
from svmq.cli.options import text
from svmq.cli.terminal import emit, local_time, show, show_facts, show_table
from svmq.cli.waiting import follow
from svmq.core.records import Json

commands = typer.Typer(help="Inspect, replay or discard tasks that kept failing.", no_args_is_help=True)

Letter = Annotated[int | None, typer.Argument(metavar="[ID]", help="A dead letter's id.", show_default=False)]
OfJob = Annotated[str | None, text("JOB", "All of this job's dead letters.", "--job")]


@commands.command("list")
def list_letters(job: OfJob = None, json: options.Json = False) -> None:
    """List the dead letters, oldest first."""
    with svmq.Client() as client:
        emit(client.dead_letters.list(job), json, _show_letters)


def _show_letters(answers: list[Json]) -> None:
    letters = [read_task(answer) for answer in answers]
    rows = ((task.id, task.job, task.title, len(task.attempts), task.error) for task in letters)
    show_table(["ID", "Job", "Task", "Attempts", "Last error"], rows, "The dead-letter queue is empty.")
    for job in sorted({task.job for task in letters if not task.replayable}):
        show(f"Job {job} can never finish, as a task was discarded: svmq dead-letters discard --job {job}")


@commands.command("show")
def show_letter(letter: Annotated[int, typer.Argument(metavar="ID")], json: options.Json = False) -> None:
    """Show every attempt of a dead letter, with its error."""
    with svmq.Client() as client:
        emit(client.dead_letters.get(letter), json, _show_letter)


def _show_letter(answer: Json) -> None:
    task = read_task(answer)
    show_facts({"Dead letter": task.id, "Job": task.job, "Task": task.title})
    for attempt in task.attempts:
        show(
            f"\nAttempt {attempt.number}, {local_time(attempt.started_at)}, on {attempt.worker}",
            "bold",
        )
        show(attempt.summary or attempt.outcome or "")
        if attempt.detail:
            show(attempt.detail.rstrip(), "dim")


@commands.command()
def replay(
    letter: Letter = None, job: OfJob = None, detach: options.Detach = False, json: options.Json = False
) -> None:
    """Run dead letters again, and wait for their job to finish.

    \b
    Example:
      svmq dead-letters replay --job 3f2a9c1b7d40
    """
    with svmq.Client() as client:
        follow(client.dead_letters.replay(letter, job=job), json, detach, owned=False)


@commands.command()
def discard(letter: Letter = None, job: OfJob = None, json: options.Json = False) -> None:
    """Give up on dead letters. Their job stays failed."""
    with svmq.Client() as client:
        discarded = client.dead_letters.discard(letter, job=job)
        emit(
            discarded,
            json,
            lambda moved: show(f"Discarded {len(moved['tasks'])} of job {moved['job']}'s tasks."),
        )
