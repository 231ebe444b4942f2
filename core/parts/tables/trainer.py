"""The trainer of the additive part. One task fits one fold, one set of settings and a group of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmq.core.arrays import Array, Ints
from svmq.core.compute.threads import Crew
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.parts.tables.predictor import TablesPredictor, TablesRecord
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.tables.tables import on_the_grid
from svmq.core.parts.trainer import OUT_OF_TIME, FitTask, PartFit, Saved, Trainer
from svmq.core.scorecard.points import UNCALIBRATED, Points
from svmq.core.specs.certificates import Fit

_UNFINISHED = "unfinished_"


@dataclass
class _Progress:
    """A predictor and a certificate for each finished class, and the saved state of the unfinished one."""

    predictors: list[TablesPredictor] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    unfinished: tuple[Mapping[str, Any], Mapping[str, Array]] | None = None

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        predictor = TablesPredictor.joined(self.predictors) if self.predictors else None
        header, arrays = self.unfinished or (None, {})
        return (
            {
                "predictor": predictor and predictor.record().as_json(),
                "fits": [fit.as_json() for fit in self.fits],
                "unfinished": header,
            },
            (predictor.arrays() if predictor else {})
            | {_UNFINISHED + name: each for name, each in arrays.items()},
        )

    @classmethod
    def from_saved(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> "_Progress":
        predictors = [TablesRecord(**header["predictor"]).with_arrays(arrays)] if header["predictor"] else []
        its = {name.removeprefix(_UNFINISHED): each for name, each in arrays.items()}
        unfinished = header["unfinished"] and (header["unfinished"], its)
        return cls(predictors, [Fit(**fit) for fit in header["fits"]], unfinished)


class TableTrainer(Trainer[TableSettings]):
    def fit(self, task: FitTask[TableSettings]) -> PartFit:
        with Crew(lambda: task.resources.threads) as crew:
            return self._fit(task, crew)

    def _fit(self, task: FitTask[TableSettings], crew: Crew) -> PartFit:
        resources, binned = task.resources, task.binned()
        progress = _Progress.from_saved(*saved) if (saved := resources.resume()) else _Progress()
        if len(progress.fits) < len(task.classes):
            if task.is_competing and task.is_out_of_time():
                return PartFit(answered=0, failure=OUT_OF_TIME, converged=False)
            _advance(task, binned, progress, crew)
            if len(progress.fits) < len(task.classes) or resources.should_pause():
                resources.pause(*progress.to_saved())
        margins = None
        if task.fold is not None:
            outputs, held_out = (
                TablesPredictor.joined(progress.predictors).tables,
                task.rows.held_out(task.fold),
            )
            margins = np.array([binned.margins(tables, held_out, crew) for tables in outputs])[:, None]
        return PartFit(
            saved=Saved(*progress.to_saved()) if task.fold is None or task.leads_a_blend else None,
            margins=margins,
            converged=all(fit.converged for fit in progress.fits),
        )

    def load(self, saved: Sequence[Saved]) -> tuple[TablesPredictor, list[Fit]]:
        """Join the tasks' results into one predictor. Loading also checks the monotonic constraints."""
        finished = [_Progress.from_saved(*each) for each in saved]
        predictor = TablesPredictor.joined([predictor for each in finished for predictor in each.predictors])
        return predictor, [fit for each in finished for fit in each.fits]

    def title(self, settings: TableSettings, among_others: bool) -> str:
        if settings.scorecard:
            return f"{settings.loss} scorecard" if among_others else "scorecard"
        return f"{settings.loss} tables, {settings.interactions} interactions" if among_others else "tables"


def _advance(task: FitTask[TableSettings], binned: BinnedShards, progress: _Progress, crew: Crew) -> None:
    """Take at least one step, and go on until the task's classes are done or it must pause."""
    # Imported here so that planning a job does not load Numba.
    from svmq.core.parts.tables.fitting import Demands, TableFit
    from svmq.core.parts.tables.tasks import response_of, rows_of
    from svmq.core.scorecard.tiny_bins import without_tiny_bins

    spec, resources, (rows, population) = task.spec, task.resources, rows_of(task, binned, crew)
    monotonic = spec.monotonic_among(binned.binner.cuts)
    signs = binned.binner.by_place(dict[str, int | Ints](task.shapes) | monotonic)
    # A fold's model is only scored and thrown away, so it needs no certificate.
    demands = Demands(task.settings[0], signs, spec.tol, task.fold is None)
    for label in task.classes[len(progress.fits) :]:
        response = response_of(task, rows, label)
        fit = TableFit(response, demands, progress.unfinished)
        progress.unfinished = None
        while not fit.finished:
            if late := task.is_out_of_time():
                fit.hurry()
            fit.advance(resources.should_pause)
            if reached := fit.reached:
                resources.report(reached.bounds.gap, reached.passes, "duality gap")
            if late and not fit.is_within_a_round:
                break
            if resources.should_pause() and not fit.finished:
                progress.unfinished = fit.to_saved()
                return
        tables = fit.tables()
        if task.labels and spec.class_weight == "balanced":  # A margin of 0 is then the average risk.
            tables = replace(tables, bias=tables.bias - on_the_grid(np.array(response.mean_margin)).item())
        if demands.settings.scorecard:
            tables = without_tiny_bins(tables, population)
        predictor = TablesPredictor(binned.binner, [tables], population.background, monotonic)
        # The final model is rounded once it is calibrated. A fold's must show what rounding costs.
        if demands.settings.scorecard and task.fold is not None:
            predictor = Points(UNCALIBRATED, spec.points).rounded(predictor)
        progress.predictors.append(predictor)
        progress.fits.append(fit.certificate(task.target.output_name(label)))
        if resources.should_pause():
            return
