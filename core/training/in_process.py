"""Running a whole training in this process, on threads."""

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any, NoReturn

from svmq.core.arrays import Array
from svmq.core.data.training_rows import TrainingRows
from svmq.core.parts.trainer import Saved
from svmq.core.training.finishing import Trained, finish
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.recipe import Output, close_stage, run_step
from svmq.core.training.stages import next_stage
from svmq.core.training.steps import BaselineStep, Choice, FinishedFit, FinishStep, FitStep


def train(
    plan: TrainingPlan, rows: TrainingRows, threads: int, cache_mb: float, seconds_used: Callable[[], float]
) -> Trained:
    """Train the same model as the workers would. `cache_mb` is the total for all threads."""
    driver = _MemoryDriver(threads, cache_mb, seconds_used)
    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                steps, closing = next_stage(plan, driver.chosen)
                at_once = max(1, min(threads, len(steps)))
                shared = replace(driver, threads=threads // at_once, cache_mb=cache_mb / at_once)
                outputs = list(pool.map(partial(run_step, plan=plan, rows=rows, driver=shared), steps))
                driver.outputs.extend(zip(steps, outputs, strict=True))
                if isinstance(closing, FinishStep):
                    return finish(closing, plan, rows, driver)
                driver.chosen.append(close_stage(closing, plan, rows, driver))
        finally:
            driver.abandoned.set()  # After Ctrl-C or a failure, the pool would wait for every running fit.


@dataclass(frozen=True)
class _MemoryDriver:
    """Keeps every step's output in memory. It pauses a step only to abandon it."""

    threads: int
    cache_mb: float
    clock: Callable[[], float]
    abandoned: Event = field(default_factory=Event)
    chosen: list[Choice] = field(default_factory=list)
    outputs: list[tuple[FitStep | BaselineStep, Output]] = field(default_factory=list)

    def seconds_used(self) -> float:
        return self.clock()

    def report(self, gap: float, iterations: int, gap_name: str = "KKT gap") -> None:
        """A training in this process shows no progress."""

    def should_pause(self) -> bool:
        return self.abandoned.is_set()

    def pause(self, header: Any, arrays: Mapping[str, Array]) -> NoReturn:
        raise CancelledError

    def resume(self) -> None:
        return None

    def choices(self) -> list[Choice]:
        return self.chosen

    def fits(self) -> list[FinishedFit]:
        return [
            FinishedFit(step, output.summary, partial(Saved, *output.saved))
            for step, output in self.outputs
            if isinstance(step, FitStep) and output.summary
        ]

    def fits_on(self, fold: int | None) -> list[FinishedFit]:
        return [fit for fit in self.fits() if fit.step.fold == fold]

    def baseline(self) -> Saved:
        return next(output.saved for step, output in self.outputs if isinstance(step, BaselineStep))
