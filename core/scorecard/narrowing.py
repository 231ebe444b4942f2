"""Choosing one fold's columns and bins from its own training rows, so that validation stays honest."""

from collections.abc import Collection, Mapping, Sequence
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
from svmq.core.scorecard.curve import HeldOutRows
from svmq.core.scorecard.dropped import CLEAR_GAIN, RARE, explain_dropped
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.scorecard.narrowed import Narrowed
from svmq.core.scorecard.rules import following, rules_among
from svmq.core.scorecard.selection import Progress, Selector
from svmq.core.specs.scorecards import DroppedColumn

# With more classes than this, the commonest decide.
MOST_OUTPUTS = 8
_MOST_JUDGED_ROWS, _MOST_JUDGED_CELLS = 30_000, 10_000_000


def narrow(task: FitTask[TableSettings], pinned: Collection[str], no_others: bool) -> Narrowed:
    """Make the choices that the task's options ask for. It may pause between two rounds of selection.

    The `pinned` columns stay, unless there are more of them than the limit. With `no_others`, the rest are
    only measured.
    """
    spec, fine = task.spec, task.binned().binner
    if not (spec.max_columns or spec.max_bins):
        return Narrowed(binner=following(fine, rules_among(spec.bins, fine.plain_shapes)))
    places = {at for at, name in enumerate(fine.plain_shapes) if name in pinned}
    with Crew(lambda: task.resources.threads) as crew:
        return _Narrowing(task, crew, places, no_others).run()


class _Narrowing:
    """Columns are named by their positions among all the candidates."""

    def __init__(self, task: FitTask[TableSettings], crew: Crew, pinned: set[int], no_others: bool) -> None:
        self._task, self._spec, self._fine = task, task.spec, task.binned()
        self._pinned, self._no_others, self._names = pinned, no_others, list(self._fine.binner.plain_shapes)
        self._rows, self._rules = rows_of(task, self._fine, crew)[0], rules_among(task.spec.bins, self._names)
        self._binner = following(self._fine.binner, self._rules)
        if task.spec.max_bins:
            self._binner = pool_rare_levels(self._binner, self._rows.background, self._count)
        self._responses = self._responses_through(self._binner)
        self._latest: dict[tuple[int, ...], list[MainEffects]] = {}

    def run(self) -> Narrowed:
        progress = self._select()
        kept, dropped = progress.remaining, dict(reversed(progress.dropped.items()))
        binner, shapes = self._binner.keeping([self._names[at] for at in kept]), {}
        rare = self._scant
        if self._spec.max_bins:
            binner, _, gains = self._coarsen(binner, self._fit(kept))
            # Merging can leave a column nothing to say, as when it runs against its monotonic constraint.
            flat = [
                at
                for at in kept
                if at not in self._pinned and gains[self._names[at]][1] < LEAST_GAIN_OF_A_BIN
            ]
            if self._spec.max_columns and len(flat) < len(kept):
                kept = tuple(at for at in kept if at not in flat)
                rare = [at for at in flat if gains[self._names[at]][0] > CLEAR_GAIN] + rare
                dropped = {at: 0.0 for at in flat if at not in rare} | dropped
            # Merging shifts the effects a little, so bins that now break the shape, or tie, are merged too.
            binner = binner.keeping([self._names[at] for at in kept])
            fits = [
                MainEffects.fit(each, range(len(kept)), self._worth)
                for each in self._responses_through(binner)
            ]
            binner, signs, _ = self._coarsen(binner, fits)
            shapes = {name: its.tolist() for name, its in signs.items()}
        explained = self._explain(kept, dropped, progress.contrary, rare) if self._task.fold is None else []
        return Narrowed(binner=binner, shapes=shapes, figures=progress.figures, dropped=explained)

    def _select(self) -> Progress:
        resources, limit = self._task.resources, self._spec.max_columns
        progress = Progress(remaining=[at for at in range(len(self._names)) if at not in self._scant])
        if limit is None:
            return progress
        most, for_reading = (
            min(limit, len(self._pinned)) if self._no_others else limit,
            bool(self._spec.max_bins),
        )
        alone = self._alone[0] if for_reading and len(self._outputs) == 1 else None
        selector = Selector(self._fit, most, self._pinned, for_reading, alone, self._held_out())
        progress = Progress(**saved.header) if (saved := resources.resume()) else progress
        while not progress.is_done:
            progress = selector.run_round(progress)
            if resources.should_pause():
                resources.pause(progress.as_json(), {})
        return progress.model_copy(update={"figures": selector.complete_curve(progress)})

    def _fit(self, columns: tuple[int, ...]) -> list[MainEffects]:
        if columns not in self._latest:
            self._latest = {
                columns: [MainEffects.fit(each, columns, self._worth) for each in self._responses]
            }
        return self._latest[columns]

    def _coarsen(self, binner: Binner, fits: Sequence[MainEffects]) -> Coarse:
        assert self._spec.max_bins is not None
        directions = self._spec.monotonic_among(binner.cuts)
        return coarsen(binner, fits, self._spec.max_bins, self._count, directions, self._rules)

    def _explain(
        self,
        kept: Sequence[int],
        dropped: Mapping[int, float],
        contrary: Collection[int],
        rare: Sequence[int],
    ) -> list[DroppedColumn]:
        names = self._names
        others = (
            explain_dropped(names, self._alone, kept, dropped, contrary, self._no_others) if dropped else ()
        )
        return [*others, *(DroppedColumn(column=names[at], why="rare", reason=RARE) for at in rare)]

    def _responses_through(self, binner: Binner) -> list[Response]:
        rows = replace(self._rows, binned=self._fine.through(binner))
        return [response_of(self._task, rows, label) for label in self._outputs]

    @cached_property
    def _scant(self) -> list[int]:
        """These columns are not tried, as they could not fill one bin of a card."""
        found = (
            find_scant(self._fine.binner, self._rows.background, self._count) if self._spec.max_bins else []
        )
        may_choose = self._spec.max_columns and len(found) < len(self._names)
        return [at for at in found if may_choose and at not in self._pinned]

    @cached_property
    def _alone(self) -> list[Alone]:
        return [Alone.of(response, self._worth) for response in self._responses]

    @cached_property
    def _worth(self) -> float:
        """This is how many independent rows one unit of weight stands for."""
        response = self._responses[0]
        worth = response.worth_of_a_weight
        if self._rows.groups is None:
            return worth
        fit = MainEffects.fit(response, range(len(self._names)), worth)
        return worth * response.worth_of_a_row(fit.draft, worth)

    def _held_out(self) -> HeldOutRows | None:
        task = self._task
        if task.fold is None:
            return None
        examples, rows = task.rows.held_out_outline(task.fold), task.rows.held_out(task.fold)
        most = min(_MOST_JUDGED_ROWS, _MOST_JUDGED_CELLS // len(self._rows.shapes) // len(self._outputs))
        drawn, factors = sample_by_class(examples.truth, most)
        examples = replace(examples.take(drawn), weights=examples.weights[drawn] * factors)
        link = task.target.link(task.settings[0].link())
        return HeldOutRows(examples, self._responses[0].rows.binned.take(rows[drawn]), self._outputs, link)

    @cached_property
    def _outputs(self) -> list[int]:
        counts = self._rows.totals.counts
        return sorted(self._task.classes, key=lambda label: -counts[label])[:MOST_OUTPUTS]

    @cached_property
    def _count(self) -> int:
        return int(np.sum(self._rows.totals.counts))
