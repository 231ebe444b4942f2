"""How the terminal shows each kind of job.

Import this inside a command: defining the result records takes time that `svmq --help` should not spend.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from svmq.cli import backtests, results
from svmq.cli.terminal import say
from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.results import (
    AdjustmentResult,
    BacktestResult,
    EvaluationResult,
    JobResult,
    ScoringResult,
    SearchResult,
    TrainingResult,
)

Result = TypeVar("Result", bound=JobResult)


@dataclass(frozen=True)
class Display(Generic[Result]):
    """How to read and print one kind of result.

    `warnings` are printed after the result's notes, even with --json. `holds` say why a gate held the job.
    """

    record: type[Result]
    show: Callable[[Result], None]
    warnings: Callable[[Result], Sequence[str]] = lambda _: ()
    holds: Callable[[Result], Sequence[str]] = lambda _: ()


DISPLAYS: dict[str, Display[Any]] = {
    "train": Display[TrainingResult](TrainingResult, results.show_training, lambda result: result.warnings),
    "search": Display[SearchResult](SearchResult, results.show_search, lambda result: result.warnings),
    "score": Display[ScoringResult](ScoringResult, results.show_scoring, holds=lambda result: result.holds),
    "evaluate": Display[EvaluationResult](EvaluationResult, results.show_evaluation),
    "adjust": Display[AdjustmentResult](
        AdjustmentResult, results.show_adjustment, lambda result: result.warnings
    ),
    "backtest": Display[BacktestResult](BacktestResult, backtests.show_backtest),
}


def show_result(job: Json) -> None:
    if not job.get("withheld"):
        display, result = _read(job)
        display.show(result)
    say_notes(job)


def show_unpublished(job: Json) -> None:
    if job["state"] == "held":
        show_result(job)


def say_notes(job: Json) -> None:
    if job.get("withheld"):
        say(job["withheld"], "yellow")
        return
    display, result = _read(job)
    results.say_notes(result, display.warnings(result))
    if job.get("trial") and not job["shadow"] and job["spec"].get("trial") is None:
        say(
            f"This run is a trial, as {result.ref} was not the champion, so back-tests and monitoring leave "
            "it out. For scores that will be acted on, add --decision.",
            "yellow",
        )


def holds_of(job: Json) -> Sequence[str]:
    if job.get("withheld"):
        return ()
    display, result = _read(job)
    return display.holds(result)


def _read(job: Json) -> tuple[Display[JobResult], JobResult]:
    if (display := DISPLAYS.get(job["kind"])) is None:
        raise UsageError(
            f'This svmq cannot show job {job["id"]}, which is of the kind "{job["kind"]}": upgrade it, '
            f"or run `svmq jobs show {job['id']} --json`."
        )
    # A service that is newer than this command may send more fields.
    return display, display.record.model_validate(job["result"], extra="ignore")
