"""`svmq schedules`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

import svmq
from svmq.cli import options
from svmq.cli.answers import read_run, read_schedule
from svmq.cli.options import Group, Reading, text, with_groups
from svmq.cli.scoring import Scoring
from svmq.cli.terminal import emit, say, show, show_table
from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.wording import write_number

if TYPE_CHECKING:
    from svmq.api.views.schedule_answers import RunView, ScheduleView

commands = typer.Typer(help="Score a file every night, unattended.", no_args_is_help=True)

INPUT_CHANGED = "Its input changed after it was taken."

Name = Annotated[str, typer.Argument(metavar="NAME", help="The schedule's name.")]


MODEL = text("REF", "Resolved at each run, so `credit` follows its champion.")
CRON = text("EXPR", 'When to run, such as "30 2 * * *".')
INPUT = text("PATTERN", "A path, s3:// or sql:// URL, with {date}, {date:%Y%m%d} or {date-1}.")
OUTPUT = text("PATTERN", "The scores file, folder/ of parts or table, likewise.", "--output", "-o")


@dataclass
class Essentials(Group):
    model: Annotated[str, MODEL]
    cron: Annotated[str, CRON]
    input: Annotated[str, INPUT]
    output: Annotated[str, OUTPUT]


@dataclass
class ChangedEssentials(Group):
    model: Annotated[str | None, MODEL] = None
    cron: Annotated[str | None, CRON] = None
    input: Annotated[str | None, INPUT] = None
    output: Annotated[str | None, OUTPUT] = None


@dataclass
class Timing(Group):
    timezone: Annotated[
        str | None, text("ZONE", "Such as Europe/Berlin.  [default: UTC]", "--timezone", "--tz")
    ] = None
    marker: Annotated[
        str | None, text("PATTERN", "Take the input only once this file or table says that it is complete.")
    ] = None
    settle_seconds: Annotated[
        float | None,
        text("N", "With no fresh marker, how long the input must stay unchanged.  [default: 60]"),
    ] = None
    deadline_minutes: Annotated[float | None, text("N", "How long to wait for it.  [default: 240]")] = None
    max_fall: Annotated[
        float | None, text("SHARE", "Hold a run with this much fewer rows than the last.  [default: 0.25]")
    ] = None
    shadow: Annotated[str | None, text("REF", "A challenger that scores the same file, unpublished.")] = None
    webhook: Annotated[
        str | None,
        text("URL", "Told once of a run that failed, is held, never started or whose input changed."),
    ] = None
    webhook_format: Annotated[
        str | None, text("json|slack|teams|google-chat", "How an alert is shaped.  [default: by the host]")
    ] = None


@commands.command()
@with_groups
def add(
    name: Name,
    essentials: Essentials,
    timing: Timing,
    scoring: Scoring,
    reading: Reading,
    json: options.Json = False,
) -> None:
    """Add a schedule. Its runs are also held if PSI passes 0.25, or the file is short, cut off or a repeat.

    \b
    Example:
      svmq schedules add nightly --model credit --cron "30 2 * * *" --timezone Europe/Berlin \\
        --input "/data/in/book-{date}.csv" --output "/data/out/scores-{date}.csv" --id ID
    """
    given = essentials.given() | timing.given() | scoring.given() | reading.given()
    with svmq.Client() as client:
        emit(added := client.schedules.add(name, **given), json, _show_next)
    _warn_if_unattended(added)


@commands.command()
@with_groups
def edit(
    name: Name,
    essentials: ChangedEssentials,
    timing: Timing,
    scoring: Scoring,
    reading: Reading,
    unset: Annotated[list[str] | None, text("OPTION", "Put one back to its default. Repeatable.")] = None,
    json: options.Json = False,
) -> None:
    """Change a schedule's options. The rest stay, and so do its runs.

    \b
    Example:
      svmq schedules edit nightly --cron "0 4 * * *" --unset shadow
    """
    given = essentials.given() | timing.given() | scoring.given() | reading.given()
    changes = dict.fromkeys(option.lstrip("-").replace("-", "_") for option in unset or ())
    if unknown := changes.keys() - {*vars(timing), *vars(scoring), *vars(reading)}:
        raise UsageError(f'There is no option "{min(unknown)}" that can be unset.')
    changes |= {option: value for option, value in given.items() if value is not False}
    if not changes:
        raise UsageError("Give an option to change: `svmq schedules edit --help` lists them.")
    with svmq.Client() as client:
        emit(client.schedules.edit(name, **changes), json, _show_next)


def _show_next(answer: Json) -> None:
    schedule = read_schedule(answer)
    if schedule.paused:
        show(f'Schedule "{schedule.name}" is paused.')
    else:
        show(f'Schedule "{schedule.name}" next runs at {_in_its_zone(schedule.next_slot, schedule)}.')


@commands.command("list")
def list_schedules(json: options.Json = False) -> None:
    """List the schedules, with how each last ran."""
    with svmq.Client() as client:
        emit(schedules := client.schedules.list(), json, _show_schedules)
    if schedules:
        _warn_if_unattended(schedules[0])


def _show_schedules(schedules: list[Json]) -> None:
    rows = (
        (
            schedule.name,
            schedule.spec["model"],
            schedule.spec["cron"],
            "paused" if schedule.paused else _in_its_zone(schedule.next_slot, schedule),
            *((_in_its_zone(last.slot, schedule), last.state) if (last := schedule.last_run) else ("", "")),
        )
        for schedule in map(read_schedule, schedules)
    )
    show_table(
        ["Schedule", "Model", "Cron", "Next", "Last", "State"],
        rows,
        "No schedules: `svmq schedules add` makes one.",
    )


@commands.command()
def runs(
    name: Name, limit: Annotated[int, typer.Option(min=1, metavar="N")] = 20, json: options.Json = False
) -> None:
    """List a schedule's runs, newest first."""
    with svmq.Client() as client:
        schedule = client.schedules.get(name)
        emit(
            client.schedules.runs(name, limit), json, lambda found: _show_runs(found, read_schedule(schedule))
        )
    _warn_if_unattended(schedule)


def _show_runs(found: list[Json], schedule: "ScheduleView") -> None:
    rows = (
        (
            run.id,
            _in_its_zone(run.slot, schedule),
            run.state,
            run.job_id,
            _summarise(run.predictions, run.mean_prediction),
            f"{run.shadow_job_id or ''} {_summarise(run.shadow_predictions, run.shadow_mean_prediction)}",
            " ".join(filter(None, _notes(run))),
        )
        for run in map(read_run, found)
    )
    show_table(["Run", "Slot", "State", "Job", "Predictions", "Shadow", "Note"], rows, "It has not run yet.")


def _notes(run: "RunView") -> Iterator[str | None]:
    yield from (run.detail or run.error, run.warning, INPUT_CHANGED if run.input_changed_at else None)
    for delivery in run.deliveries:
        if delivery.job_id != run.job_id:
            yield f"Earlier, job {delivery.job_id}: {delivery.state}."


@commands.command()
def run(
    name: Name,
    again: Annotated[int | None, text("RUN", "Run this earlier slot again, with its own date.")] = None,
    json: options.Json = False,
) -> None:
    """Start a run now, or repeat one whose input came late or was corrected.

    If today's run was missed or cancelled, starting one now catches that run up.
    """
    with svmq.Client() as client:
        queued = read_run(answer := client.schedules.run(name, again))
        emit(answer, json, lambda _: show(f"Run {queued.id} is queued, to score {queued.input}"))
        if queued.warning:
            say(queued.warning, "yellow")
        say(f"To follow it: svmq schedules runs {name}")
        _warn_if_unattended(client.schedules.get(name))


@commands.command()
def cancel(
    name: Name, run: Annotated[int, typer.Argument(metavar="RUN")], json: options.Json = False
) -> None:
    """Stop a run that is waiting for its file."""
    with svmq.Client() as client:
        emit(client.schedules.cancel(name, run), json, lambda _: show(f"Run {run} no longer waits."))


@commands.command()
def pause(name: Name, json: options.Json = False) -> None:
    """Open no new slots. Those that pass meanwhile are not caught up."""
    with svmq.Client() as client:
        emit(client.schedules.pause(name), json, _show_next)


@commands.command()
def resume(name: Name, json: options.Json = False) -> None:
    """Go on from the next slot."""
    with svmq.Client() as client:
        emit(client.schedules.resume(name), json, _show_next)


@commands.command()
def remove(name: Name, json: options.Json = False) -> None:
    """Remove a schedule. Its jobs stay, and a held one still reaches its output once released."""
    with svmq.Client() as client:
        emit(client.schedules.remove(name), json, lambda _: show(f'Schedule "{name}" is removed.'))


def _warn_if_unattended(answer: Json) -> None:
    if not read_schedule(answer).scheduler_running:
        say(
            "No scheduler is running: start `svmq up` or, in a cluster, `svmq scheduler`.",
            "yellow",
        )


def _in_its_zone(moment: datetime, schedule: "ScheduleView") -> str:
    zone = ZoneInfo(schedule.spec["timezone"])
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"


def _summarise(predictions: dict[str, int] | None, mean: float | None) -> str:
    if mean is not None:
        return f"mean {write_number(mean)}"
    return ", ".join(f"{label}: {count:,}" for label, count in (predictions or {}).items())
