"""Running a whole training in this process, on threads."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any, NoReturn

from svmq.core.arrays import Array
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.training_rows import TrainingRows
from svmq.core.parts.tables.binned import BinnedShards, bin_shard
from svmq.core.parts.trainer import Saved
from svmq.core.scorecard.narrowed import Narrowed
from svmq.core.training.bins import choose_bins
from svmq.core.training.finishing import Trained, finish
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.recipe import Output, close_stage, run_step
from svmq.core.training.stages import next_stage
from svmq.core.training.steps import (
    BaselineStep,
    Choice,
    FingerprintStep,
    FinishedFit,
    FinishStep,
    FitStep,
    NarrowStep,
    SideStep,
)


def train(
    plan: TrainingPlan, rows: TrainingRows, threads: int, cache_mb: float, seconds_used: Callable[[], float]
) -> Trained:
    """Train the same model as the workers would. `cache_mb` is the total for all threads."""
    driver = _MemoryDriver(threads, cache_mb, seconds_used, _bin_rows(plan, rows, threads))

    def run(step: SideStep, shared: _MemoryDriver) -> Output:
        try:
            return run_step(step, plan, rows, shared)
        finally:
            driver.unfinished.pop()

    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                steps, closing = next_stage(plan, driver.chosen)
                driver.unfinished.extend(steps)
                shared = replace(driver, cache_mb=cache_mb / max(1, min(threads, len(steps))))
                outputs = list(pool.map(partial(run, shared=shared), steps))
                driver.outputs.extend(zip(steps, outputs, strict=True))
                if isinstance(closing, FinishStep):
                    return finish(closing, plan, rows, driver)
                driver.chosen.append(close_stage(closing, plan, rows, driver))
        finally:
            driver.abandoned.set()  # After Ctrl-C or a failure, the pool would wait for every running fit.


def _bin_rows(plan: TrainingPlan, rows: TrainingRows, threads: int) -> BinnedShards | None:
    if not plan.needs_bins:
        return None
    binner, shards = choose_bins(plan.spec, rows.sample[0], threads), range(len(rows.stored))
    return BinnedShards(binner, map_on_threads(lambda at: bin_shard(binner, rows.shard(at)), shards, threads))


@dataclass(frozen=True)
class _MemoryDriver:
    """Keeps every step's output in memory. It pauses a step only to abandon it.

    `unfinished` has one item for each step of this stage that has not ended, and those share the threads.
    """

    all_threads: int
    cache_mb: float
    clock: Callable[[], float]
    bins: BinnedShards | None
    abandoned: Event = field(default_factory=Event)
    unfinished: list[SideStep] = field(default_factory=list)
    chosen: list[Choice] = field(default_factory=list)
    outputs: list[tuple[SideStep, Output]] = field(default_factory=list)

    @property
    def threads(self) -> int:
        return math.ceil(self.all_threads / max(1, len(self.unfinished)))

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

    def narrowed(self, fold: int | None) -> Narrowed:
        saved = (
            out.saved for step, out in self.outputs if isinstance(step, NarrowStep) and step.fold == fold
        )
        return Narrowed(**next(saved).header)

    def baseline(self) -> Saved:
        return next(output.saved for step, output in self.outputs if isinstance(step, BaselineStep))

    def fingerprinted(self) -> list[Saved]:
        return [output.saved for step, output in self.outputs if isinstance(step, FingerprintStep)]

    def binned(self) -> BinnedShards:
        assert self.bins is not None
        return self.bins
