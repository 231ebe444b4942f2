"""Fitting some of the regions. Each is an SMO problem of its own, and a pause falls between two problems."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.compute.memory import Workspace
from svmq.core.compute.threads import Crew
from svmq.core.data.examples import output_classes
from svmq.core.data.sampling import even_sample, sample_by_class
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.solver.duplicates import first_copies
from svmq.core.parts.kernel.solver.solution import Certificate, Checkpoint, Progress, Solution
from svmq.core.parts.kernel.solver.solver import Solver
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.parts.laplacian.pieces import FittedRegion, save_piece
from svmq.core.parts.laplacian.predictor import LocalRecord
from svmq.core.parts.laplacian.problems import ClassProblems, NumberProblems, Problem
from svmq.core.parts.laplacian.regions import Regions
from svmq.core.parts.laplacian.settings import LaplacianSettings
from svmq.core.parts.laplacian.sizes import largest_region, region_size, rows_seen
from svmq.core.parts.laplacian.svm import RegionSvm, list_coordinates
from svmq.core.parts.tables.bins import CODE
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.trainer import OUT_OF_TIME, FitTask, PartFit, Saved

# Validation fits multiply the tolerance by this. They are only scored, and it does not change their ranking.
LOOSER_IN_A_FOLD = 10
_NOTHING_TO_SOLVE = Certificate(0.0, 0.0, 0.0, 0.0, iterations=0, converged=True, support_vectors=0)


class _Key(NamedTuple):
    """Names one SMO problem by its region, the place of its settings in the task, and its class."""

    region: int
    place: int
    label: int


class LocalFit:
    """Every piece of a fit draws the same rows and cuts the same regions, and then solves only its own."""

    def __init__(self, task: FitTask[LaplacianSettings], lead: TablesPredictor) -> None:
        self._task, self._binner, self._geometry = task, lead.binner, Geometry.learn(lead)
        outline, columns = task.rows.outline, len(lead.features)
        most = rows_seen(len(outline), lead.outputs, columns)
        rows = sample_by_class(outline.truth, most, among=task.rows.folds.is_training(task.fold)).rows
        self._bins, examples = task.binned().take(rows), outline.take(rows)
        examples = replace(examples, weights=examples.weights / examples.weights.mean())
        link = task.target.link(task.lead_link)
        self._problems = {
            label: NumberProblems(self._bins, examples, tables, link)
            if link
            else ClassProblems(self._bins, examples, tables, label, task.spec.class_weight)
            for label, tables in zip(output_classes(task.labels), lead.tables, strict=True)
        }
        # A fold has smaller regions than the final fit, so that it has as many.
        size = region_size(most, lead.outputs, columns) * min(1, len(rows) / most)
        self._regions = Regions.fit(self._geometry, self._bins, size + 1)
        piece, pieces = task.piece
        own = np.random.default_rng(0).permutation(self._regions.count)[piece::pieces]
        self._members = {
            region: its[even_sample(len(its), largest_region(columns))]
            for region, its in self._regions.route(self._geometry, self._bins)
            if region in own
        }
        self._solved: dict[_Key, Solution] = {}
        self._has_advanced = False

    def run(self) -> PartFit:
        task, resources = self._task, self._task.resources
        if saved := resources.resume():
            self._solved = _solutions_in(saved)
        by_gamma = [list(its) for _, its in groupby(range(len(task.settings)), self._gamma)]
        batches = [
            [_Key(region, place, label) for label in task.classes for place in places]
            for region in self._members
            for places in by_gamma
        ]
        waiting = [left for keys in batches if (left := [key for key in keys if key not in self._solved])]
        with Crew(lambda: resources.threads) as crew:
            crew.share(lambda its: self._solve_batches(its, len(waiting)), waiting)
        if task.is_competing and task.is_out_of_time():
            return PartFit(answered=0, failure=OUT_OF_TIME, converged=False)
        if len(self._solved) < sum(map(len, batches)) or (waiting and resources.should_pause()):
            resources.pause(*_saved(self._solved))
        converged = all(solution.certificate.converged for solution in self._solved.values())
        if task.fold is None:
            return PartFit(saved=self._save(), converged=converged)
        places, margins = self._score(task.fold)
        return PartFit(margins=margins, places=places, answered=len(task.settings), converged=converged)

    def _gamma(self, place: int) -> float:
        """A fold derives its own gamma, and the final fit uses the candidate's stated one."""
        settings = self._task.settings[place]
        derived = settings.choice.gamma_factor * self._geometry.natural_gamma
        return settings.gamma if self._task.fold is None else derived

    def _should_stop(self) -> bool:
        task = self._task
        late = task.is_competing and task.is_out_of_time()
        return late or (self._has_advanced and task.resources.should_pause())

    def _solve_batches(self, batches: Iterator[list[_Key]], count: int) -> None:
        """Solve batches of problems that share their rows and kernel. All threads together have `count`."""
        task, workspace = self._task, Workspace(lasting=True)
        for keys in batches:
            if self._should_stop():
                return
            rows, threads = self._members[keys[0].region], task.resources.threads
            encoded = self._geometry.encode(self._bins.take(rows, axis=1))
            solver = Solver(
                encoded,
                task.settings[keys[0].place].choice.with_gamma(self._gamma(keys[0].place)),
                cache_mb=task.resources.cache_mb / min(threads, count),
                threads=max(1, threads // count),
                workspace=workspace,
                spot_check=task.fold is not None,
            )
            firsts = first_copies(Vectors.from_points(encoded))
            for key in keys:
                settings = task.settings[key.place]
                problem = self._problems[key.label].pose(rows, settings.residuals)
                self._solved[key] = _without_copies(self._solve(solver, problem, settings.C), firsts)
                self._has_advanced = True
                if self._should_stop():
                    return

    def _solve(self, solver: Solver, problem: Problem, penalty: float) -> Solution:
        task, (targets, weights, epsilon) = self._task, problem
        if len(seen := np.unique(targets[weights > 0])) < 2:
            return Solution(np.zeros(len(targets)), float(seen.sum()), _NOTHING_TO_SOLVE)

        def keep_going(progress: Progress) -> bool:
            task.resources.report(progress.kkt_gap, progress.iterations)
            return not task.is_out_of_time()

        bounds, tol = penalty * weights, task.spec.tol * (1 if task.fold is None else LOOSER_IN_A_FOLD)
        found = solver.solve(targets, bounds, loss="squared", epsilon=epsilon, tol=tol, keep_going=keep_going)
        if isinstance(found, Checkpoint):
            return solver.conclude(targets, bounds, found, loss="squared", epsilon=epsilon, tol=tol)
        return found

    def _support(self, region: int, place: int) -> tuple[Ints, Floats, Floats]:
        """Give a region's support vectors as rows, their coefficients by class, and each class's bias."""
        solutions = [self._solved[_Key(region, place, label)] for label in self._task.classes]
        coefs = np.column_stack([solution.coefs for solution in solutions])
        kept = coefs.any(axis=1)
        return self._members[region][kept], coefs[kept], np.array([solution.bias for solution in solutions])

    def _score(self, fold: int) -> tuple[Ints, Floats]:
        """Give the places of the held-out rows that lie in this piece's regions, and their margins."""
        task = self._task
        bins = task.binned().take(task.rows.held_out(fold)).astype(CODE, copy=False)
        routed = [each for each in self._regions.route(self._geometry, bins) if each[0] in self._members]
        places = np.sort(np.concatenate([np.arange(0), *(rows for _, rows in routed)]))
        margins = np.empty((len(task.classes), len(task.settings), len(places)))
        for place in range(len(task.settings)):
            coordinates = list_coordinates(self._geometry, self._gamma(place))
            for region, rows in routed:
                support, coefs, biases = self._support(region, place)
                svm = RegionSvm(coordinates, self._bins[:, support], coefs, biases)
                margins[:, place, np.searchsorted(places, rows)] = svm.margins(bins, rows).T
        return places, margins

    def _save(self) -> Saved:
        task, fitted = self._task, {}
        for region in self._members:
            rows, coefs, biases = self._support(region, 0)
            certificates = [self._solved[_Key(region, 0, label)].certificate for label in task.classes]
            fitted[region] = FittedRegion(rows, self._bins[:, rows], coefs, biases, certificates)
        layout = LocalRecord(binner=self._binner, gamma=self._gamma(0), regions=self._regions)
        return save_piece(
            layout, self._geometry, [task.target.output_name(label) for label in task.classes], fitted
        )


def _without_copies(solution: Solution, firsts: Ints) -> Solution:
    """Give the first of some equal rows the sum of their coefficients, so that only it is kept."""
    coefs = sum_by(firsts, solution.coefs, len(firsts))
    certificate = replace(solution.certificate, support_vectors=int(np.count_nonzero(coefs)))
    return Solution(coefs, solution.bias, certificate)


def _saved(solved: dict[_Key, Solution]) -> Saved:
    header = [(key, each.bias, asdict(each.certificate)) for key, each in solved.items()]
    return Saved(header, {f"coefs_{at}": each.coefs for at, each in enumerate(solved.values())})


def _solutions_in(saved: Saved) -> dict[_Key, Solution]:
    return {
        _Key(*key): Solution(saved.arrays[f"coefs_{at}"], bias, Certificate(**certificate))
        for at, (key, bias, certificate) in enumerate(saved.header)
    }
