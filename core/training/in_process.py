"""Running a whole training in this process, on threads."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

from svmq.core.arrays import Array
from svmq.core.data.training_rows import TrainingRows
from svmq.core.parts.trainer import Saved
from svmq.core.training.finishing import Trained, finish
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.recipe import Output, close_stage, run_step
from svmq.core.training.stages import next_stage
from svmq.core.training.steps import BaselineStep, Choice, FinishedFit, FinishStep, FitStep


def train(plan: TrainingPlan, rows: TrainingRows, threads: int, cache_mb: float) -> Trained:
    """Give the model that the workers would, had they no time budget. `cache_mb` is for all the threads."""
    driver = _MemoryDriver(threads, cache_mb)
    with ThreadPoolExecutor(threads) as pool:
        while True:
            steps, closing = next_stage(plan, driver.chosen)
            at_once = max(1, min(threads, len(steps)))
            shared = replace(driver, threads=threads // at_once, cache_mb=cache_mb / at_once)
            outputs = list(pool.map(partial(run_step, plan=plan, rows=rows, driver=shared), steps))
            driver.outputs.extend(zip(steps, outputs, strict=True))
            if isinstance(closing, FinishStep):
                return finish(closing, plan, rows, driver)
            driver.chosen.append(close_stage(closing, plan, rows, driver))


@dataclass(frozen=True)
class _MemoryDriver:
    """Keeps every step's output in memory. It has no time limit, so it never pauses a step."""

    threads: int
    cache_mb: float
    chosen: list[Choice] = field(default_factory=list)
    outputs: list[tuple[FitStep | BaselineStep, Output]] = field(default_factory=list)

    def seconds_used(self) -> float:
        return 0.0

    def report(self, gap: float, iterations: int, gap_name: str = "KKT gap") -> None:
        """Nobody is watching."""

    def should_pause(self) -> bool:
        return False

    def pause(self, header: Any, arrays: Mapping[str, Array]) -> NoReturn:
        raise AssertionError("A step pauses only when it is asked to.")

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
