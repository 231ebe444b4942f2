"""Cross-validation folds: stratified, grouped or forward in time. They are drawn once for each job."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, distinct
from svmq.core.errors import InputError
from svmq.core.limits import MAX_FOLDS

MOST_JUDGED_ROWS = 1_000_000
MOST_JUDGED_MARGINS = 5_000_000


@dataclass(frozen=True)
class Folds:
    """Row i is validated in fold `of_row[i]`, or never where that is -1.

    With `forward` (time-ordered) folds, each trains on the earlier folds only, leaving out any group that
    also appears in its validation rows. `tested` marks the out-of-time test rows, which come after every fold
    and are never trained on.
    """

    of_row: Ints
    forward: bool = False
    groups: Ints | None = None
    tested: Mask | None = None

    def __len__(self) -> int:
        return int(self.of_row.max()) + 1

    def take(self, rows: Ints) -> "Folds":
        groups = None if self.groups is None else self.groups[rows]
        tested = None if self.tested is None else self.tested[rows]
        return Folds(self.of_row[rows], self.forward, groups, tested)

    def with_test(self, tested: Mask, groups: Ints | None) -> "Folds":
        """Extend these folds, which cover only the untested rows, to all the rows."""
        of_row = np.full(len(tested), -1)
        of_row[~tested] = self.of_row
        return Folds(of_row, self.forward, groups, tested)

    def validation_rows(self, fold: int) -> Ints:
        return np.flatnonzero(self.of_row == fold)

    def training_rows(self, fold: int | None) -> Ints:
        """Return the rows that a fold's model learns from or, with no fold, those of the final model."""
        return np.flatnonzero(self.is_training(fold))

    def is_training(self, fold: int | None) -> Mask:
        """Mark the same rows as `training_rows`, in an eighth of the memory."""
        usable = np.ones(len(self.of_row), bool) if self.tested is None else ~self.tested
        if fold is None:
            return usable
        usable &= self.of_row < fold if self.forward else self.of_row != fold
        if self.forward and self.groups is not None:
            usable &= ~np.isin(self.groups, self.groups[self.of_row == fold])
        return usable


def most_judged_rows(classes: int) -> int:
    """Return the cap on validation rows. More would change no metric, and every row is still trained on."""
    return min(MOST_JUDGED_ROWS, MOST_JUDGED_MARGINS // classes)


def one_split(folds: Folds) -> tuple[Ints, Ints]:
    """Return one train/holdout split: every fifth fold is held out, or the last of forward folds.

    With no folds, the holdout is empty.
    """
    if folds.forward:
        return folds.training_rows(len(folds) - 1), folds.validation_rows(len(folds) - 1)
    held_out = folds.of_row % 5 == 0
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def make_folds(
    truth: Ints,
    labels: Sequence[str],
    wanted: int | Literal["loo"],
    rng: np.random.Generator,
    groups: Ints | None = None,
    times: Floats | None = None,
) -> tuple[Folds, list[str]]:
    """Return the folds, with a note if the data allows fewer than were wanted."""
    if wanted == 0:
        return Folds(np.full(len(truth), -1), groups=groups), []
    if times is not None:
        folds = Folds(_forward(times, int(wanted)), True, groups)
        cause = "the time column has too few different values for more"
    else:
        units = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
        noun = "row" if groups is None else "group"
        in_units = truth if groups is None else distinct(units * len(labels) + truth) % len(labels)
        spread = np.bincount(in_units, minlength=len(labels))
        rarest = int(spread.argmin())
        cause = f'class "{labels[rarest]}" is in only {spread[rarest]} of the {units.max() + 1:,} {noun}s'
        if spread[rarest] < 2:
            regroup = "" if groups is None else "name another --id or --group, "
            raise InputError(
                f"Validation is impossible because {cause}: add data, {regroup}or train with --cv 0."
            )
        if wanted == "loo":
            folds = Folds(_leave_one_out(units, noun), groups=groups)
        else:
            count = min(wanted, int(spread[rarest]))
            of_row = _stratified(truth, count, rng) if groups is None else _grouped(truth, units, count, rng)
            folds = Folds(of_row, groups=groups)
    _check_every_fold_sees_every_class(folds, truth, labels)
    fewer = wanted != "loo" and len(folds) < wanted
    return folds, [f"Using {len(folds)} folds instead of {wanted}: {cause}."] if fewer else []


def _leave_one_out(units: Ints, noun: str) -> Ints:
    if units.max() >= MAX_FOLDS:
        raise InputError(
            f"--cv loo would fit {units.max() + 1:,} models, one for each {noun}, "
            f"and the limit is {MAX_FOLDS:,}: give a number of folds."
        )
    return units


def _stratified(truth: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Shuffle each class and deal its rows round the folds."""
    of_row = np.empty(len(truth), np.int64)
    of_row[np.lexsort((rng.permutation(len(truth)), truth))] = np.arange(len(truth)) % count
    return of_row


def _grouped(truth: Ints, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Assign whole groups to folds greedily, keeping the classes balanced.

    Classes are taken rarest first. The largest unassigned group goes to the fold that has the fewest rows of
    that class.
    """
    fold_of_group = np.full(groups.max() + 1, -1)
    for label in np.argsort(np.bincount(truth), kind="stable"):
        sizes = np.bincount(groups[truth == label], minlength=len(fold_of_group))
        placed = fold_of_group >= 0
        loads = np.bincount(fold_of_group[placed], sizes[placed], count)
        lightest = sorted(zip(loads.tolist(), range(count), strict=True))
        waiting = rng.permutation(np.flatnonzero(~placed & (sizes > 0)))
        for group in waiting[np.argsort(-sizes[waiting], kind="stable")]:
            load, fold = lightest[0]
            fold_of_group[group] = fold
            heapq.heapreplace(lightest, (load + int(sizes[group]), fold))
    return np.unique(fold_of_group, return_inverse=True)[1][groups]


def _forward(times: Floats, count: int) -> Ints:
    """Split the rows by time into count + 1 periods of similar size, keeping equal times together.

    The first period is only trained on, so its rows get fold -1.
    """
    _, moments, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("Every row has the same --time, so there is no later period to validate on.")
    middles = (np.cumsum(sizes) - sizes / 2) / len(times)
    spans = np.unique((middles * (count + 1)).astype(np.int64), return_inverse=True)[1]
    return spans[moments] - 1


def _check_every_fold_sees_every_class(folds: Folds, truth: Ints, labels: Sequence[str]) -> None:
    for fold in range(len(folds)):
        counts = np.bincount(truth[folds.training_rows(fold)], minlength=len(labels))
        if not counts.all():
            absent = int(counts.argmin())
            raise InputError(
                f'Fold {fold + 1} would train on {counts.sum():,} rows with none of class "{labels[absent]}" '
                f"({np.count_nonzero(truth == absent):,} rows in all): use fewer folds, or --cv 0."
            )
    validated = np.unique(truth[folds.of_row >= 0])
    if len(validated) < 2:
        raise InputError(
            f'Every row after the first period is "{labels[validated[0]]}", so none can validate.'
        )
