"""Choosing one fold's columns and bins from its own training rows, so that validation stays honest."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from svmq.core.compute.threads import Crew
from svmq.core.data.sampling import sample_by_class
from svmq.core.parts.tables.bins import Binner
from svmq.core.parts.tables.responses import Response
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.tables.tasks import response_of, rows_of
from svmq.core.parts.trainer import FitTask
from svmq.core.scorecard.alone import Alone
from svmq.core.scorecard.classing import LEAST_GAIN_OF_A_BIN
from svmq.core.scorecard.coarsening import Coarse, coarsen, find_scant, pool_rare_levels
from svmq.core.scorecard.dropped import SCANT, explain_dropped
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.scorecard.narrowed import Narrowed
from svmq.core.scorecard.rules import following, rules_among
from svmq.core.scorecard.selection import HeldOutRows, Progress, Selector
from svmq.core.specs.scorecards import DroppedColumn

# With more classes than this, the commonest decide.
MOST_OUTPUTS = 8
_MOST_JUDGED_ROWS, _MOST_JUDGED_CELLS = 30_000, 10_000_000


def narrow(task: FitTask[TableSettings], pinned: Collection[str], no_others: bool) -> Narrowed:
    """Make the choices that the task's options ask for. It may pause between two rounds of selection.

    The `pinned` columns stay, unless there are more of them than the limit. With `no_others`, the rest are
    only measured.
    """
    with Crew(lambda: task.resources.threads) as crew:
        return _Narrowing(task, crew).run(pinned, no_others)


class _Narrowing:
    def __init__(self, task: FitTask[TableSettings], crew: Crew) -> None:
        self._task, self._spec, self._fine = task, task.spec, task.binned()
        self._rows = rows_of(task, self._fine, crew)[0]
        self._rules = rules_among(task.spec.bins, self._fine.binner.plain_shapes)

    def run(self, named: Collection[str], no_others: bool) -> Narrowed:
        spec, binner = self._spec, following(self._fine.binner, self._rules)
        if not (spec.max_columns or spec.max_bins):
            return Narrowed(binner=binner)
        if spec.max_bins:
            binner = pool_rare_levels(binner, self._rows.background, self._count)
        responses, names = self._responses(binner), list(binner.plain_shapes)
        worth = self._worth(responses[0])
        pinned = {at for at, name in enumerate(names) if name in named}
        scant = set(find_scant(self._fine.binner, self._rows.background, self._count)) - pinned
        if not (spec.max_columns and spec.max_bins) or len(scant) == len(names):
            scant = set()
        candidates = [at for at in range(len(names)) if at not in scant]
        most = spec.max_columns and min(spec.max_columns, len(pinned if no_others else names))
        progress = self._select(responses, worth, candidates, pinned, most)
        kept, dropped = progress.chosen, dict(reversed(progress.dropped.items()))
        coarse = Coarse(binner.keeping([names[at] for at in kept]), {}, {})
        if spec.max_bins:
            coarse = self._coarsen(coarse.binner, responses, kept, worth)
            # Merging can leave a column nothing to say, as when it runs against its monotonic constraint.
            flat = [at for at in kept if at not in pinned and coarse.gains[names[at]] < LEAST_GAIN_OF_A_BIN]
            if spec.max_columns and len(flat) < len(kept):
                kept, dropped = tuple(at for at in kept if at not in flat), dict.fromkeys(flat, 0.0) | dropped
            # Merging shifts the effects a little, so bins that now break the shape, or tie, are merged too.
            binner = coarse.binner.keeping([names[at] for at in kept])
            coarse = self._coarsen(binner, self._responses(binner), range(len(kept)), worth)
        explained = []
        if self._task.fold is None and len(kept) < len(names):
            alone = [Alone.of(response, worth) for response in responses]
            explained = list(explain_dropped(names, alone, kept, dropped, progress.contrary, no_others))
            explained += [DroppedColumn(column=names[at], why="weak", reason=SCANT) for at in sorted(scant)]
        shapes = {name: signs.tolist() for name, signs in coarse.shapes.items()}
        return Narrowed(binner=coarse.binner, shapes=shapes, figures=progress.figures, dropped=explained)

    def _select(
        self,
        responses: Sequence[Response],
        worth: float,
        every: Sequence[int],
        pinned: Collection[int],
        most: int | None,
    ) -> Progress:
        resources = self._task.resources
        if not most:
            return Progress(remaining=every, chosen=every)
        for_reading = self._spec.max_bins is not None
        alone = Alone.of(responses[0], worth) if for_reading and len(responses) == 1 else None
        selector = Selector(responses, worth, most, pinned, for_reading, alone, self._held_out(responses[0]))
        progress = Progress(**saved.header) if (saved := resources.resume()) else Progress(remaining=every)
        while not selector.is_done(progress):
            progress = selector.run_round(progress)
            if resources.should_pause():
                resources.pause(progress.as_json(), {})
        return progress

    def _coarsen(
        self, binner: Binner, responses: Sequence[Response], columns: Sequence[int], worth: float
    ) -> Coarse:
        assert self._spec.max_bins is not None
        fits = [MainEffects.fit(response, columns, worth) for response in responses]
        directions = self._spec.monotonic_among(binner.cuts)
        return coarsen(binner, fits, self._spec.max_bins, self._count, directions, self._rules)

    def _responses(self, binner: Binner) -> list[Response]:
        rows = replace(self._rows, binned=self._fine.through(binner))
        return [response_of(self._task, rows, label) for label in self._outputs]

    def _worth(self, response: Response) -> float:
        worth = response.worth_of_a_weight
        if self._rows.groups is None:
            return worth
        fit = MainEffects.fit(response, range(len(self._rows.shapes)), worth)
        return worth * response.worth_of_a_row(fit.draft, worth)

    def _held_out(self, response: Response) -> HeldOutRows | None:
        task = self._task
        if task.fold is None:
            return None
        examples, rows = task.rows.held_out_outline(task.fold), task.rows.held_out(task.fold)
        most = min(_MOST_JUDGED_ROWS, _MOST_JUDGED_CELLS // len(self._rows.shapes) // len(self._outputs))
        drawn, factors = sample_by_class(examples.truth, most)
        examples = replace(examples.take(drawn), weights=examples.weights[drawn] * factors)
        link = task.target.link(task.settings[0].link())
        return HeldOutRows(examples, response.rows.binned.take(rows[drawn]), self._outputs, link)

    @cached_property
    def _outputs(self) -> list[int]:
        counts = self._rows.totals.counts
        return sorted(self._task.classes, key=lambda label: -counts[label])[:MOST_OUTPUTS]

    @cached_property
    def _count(self) -> int:
        return int(np.sum(self._rows.totals.counts))
