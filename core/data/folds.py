"""Cross-validation folds: stratified, grouped or forward in time. They are drawn once for each job."""

import heapq
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.sampling import count_classes
from svmq.core.errors import InputError
from svmq.core.limits import MAX_FOLDS

MOST_JUDGED_ROWS = 1_000_000
MOST_JUDGED_MARGINS = 5_000_000
# A file may have tens of millions of rows, so their folds and groups are kept in small types.
FOLD, GROUP = np.int16, np.int32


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
        of_row = np.full(len(tested), -1, FOLD)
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
            usable &= ~_present(self.groups, self.of_row == fold)[self.groups]
        return usable


def most_judged_rows(classes: int) -> int:
    """Return the cap on validation rows. More would change no metric, and every row is still trained on."""
    return min(MOST_JUDGED_ROWS, MOST_JUDGED_MARGINS // max(1, classes))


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
    """Return the folds, with a note if the data allows fewer than were wanted.

    With no `labels`, `truth` has bands of a number, which are spread over the folds but may be of any size.
    """
    if wanted == 0:
        return Folds(np.full(len(truth), -1, FOLD), groups=groups), []
    if times is not None:
        folds = Folds(_forward(times, int(wanted)), True, groups)
        cause = "the time column has too few different values for more"
    else:
        if groups is None:
            units, total, noun, spread = None, len(truth), "row", count_classes(truth, len(labels))
        else:
            units = (np.cumsum(_present(groups), dtype=GROUP) - 1)[groups]
            total, noun = int(units.max()) + 1, "group"
            spread = np.array([np.count_nonzero(_present(units, truth == at)) for at in range(len(labels))])
        fewest, cause = total, f"the file has only {total} {noun}{'s' * (total > 1)}"
        if labels:
            fewest, rarest = int(spread.min()), labels[int(spread.argmin())]
            cause = f'class "{rarest}" is in only {fewest} of the {total:,} {noun}s'
        if fewest < 2:
            regroup = "" if groups is None else "name another --id or --group, "
            raise InputError(
                f"Validation is impossible because {cause}: add data, {regroup}or train with --cv 0."
            )
        if wanted == "loo":
            folds = Folds(_leave_one_out(units, total, noun), groups=groups)
        else:
            count = min(wanted, fewest)
            of_row = _stratified(truth, count, rng) if units is None else _grouped(truth, units, count, rng)
            folds = Folds(of_row, groups=groups)
    if labels:
        _check_every_fold_sees_every_class(folds, truth, labels)
    elif empty := [fold for fold in range(len(folds)) if not folds.is_training(fold).any()]:
        raise InputError(f"Fold {empty[0] + 1} would have no row to train on: use fewer folds, or --cv 0.")
    fewer = wanted != "loo" and len(folds) < wanted
    return folds, [f"Using {len(folds)} folds instead of {wanted}: {cause}."] if fewer else []


def _present(groups: Ints, among: Mask | None = None) -> Mask:
    """Say of each group number whether any row has it or, with `among`, any of the rows that it marks."""
    present = np.zeros(int(groups.max()) + 1, bool)
    present[groups if among is None else groups[among]] = True
    return present


def _leave_one_out(units: Ints | None, count: int, noun: str) -> Ints:
    if count > MAX_FOLDS:
        raise InputError(
            f"--cv loo would fit {count:,} models, one for each {noun}, "
            f"and the limit is {MAX_FOLDS:,}: give a number of folds."
        )
    return np.arange(count, dtype=FOLD) if units is None else units.astype(FOLD)


def _stratified(truth: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Shuffle each class and deal its rows round the folds."""
    shuffled = np.empty(len(truth), np.int32)
    shuffled[rng.permutation(len(truth))] = np.arange(len(truth), dtype=np.int32)
    classes, of_row, dealt = truth[shuffled], np.empty(len(truth), FOLD), 0
    for label in range(int(truth.max()) + 1):
        rows = shuffled[classes == label]
        of_row[rows] = _in_turn(np.roll(np.arange(count), -dealt), len(rows))
        dealt += len(rows)
    return of_row


def _in_turn(folds: Ints, count: int) -> Ints:
    return np.tile(folds.astype(FOLD), count // len(folds) + 1)[:count]


def _grouped(truth: Ints, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Assign whole groups to folds greedily, keeping the classes balanced.

    Classes are taken rarest first. The largest unassigned group goes to the fold that has the fewest rows of
    that class.
    """
    fold_of_group = np.full(int(groups.max()) + 1, -1, FOLD)
    for label in np.argsort(count_classes(truth), kind="stable").tolist():
        members = groups[truth == label]
        loads = count_classes(fold_of_group[members] + 1, count + 1)[1:]
        lightest = sorted(zip(loads.tolist(), range(count), strict=True))
        sizes = np.bincount(members, minlength=len(fold_of_group)).astype(GROUP)
        rng.shuffle(waiting := np.flatnonzero((fold_of_group < 0) & (sizes > 0)).astype(GROUP))
        sizes = sizes[waiting]
        for size in np.flatnonzero(np.bincount(sizes))[::-1].tolist():
            alike = waiting[sizes == size]
            fold_of_group[alike] = _deal(lightest, len(alike), size)
    return (np.cumsum(_present(fold_of_group), dtype=FOLD) - 1)[fold_of_group][groups]


def _deal(lightest: list[tuple[int, int]], groups: int, size: int) -> Ints:
    """Give each of so many groups of one size to the lightest fold, and update that heap of (load, fold)."""
    dealt, heaviest, done = np.empty(groups, FOLD), max(lightest), 0
    while done < groups and (heavier := (lightest[0][0] + size, lightest[0][1])) < heaviest:
        dealt[done], done = heapq.heapreplace(lightest, heavier)[1], done + 1
    # The loads are now within one group of each other, so the folds take turns.
    lightest.sort()
    dealt[done:] = _in_turn(np.array([fold for _, fold in lightest]), groups - done)
    shares = count_classes(dealt[done:], len(lightest))
    lightest[:] = sorted((load + size * int(shares[fold]), fold) for load, fold in lightest)
    return dealt


def _forward(times: Floats, count: int) -> Ints:
    """Split the rows by time into count + 1 periods of similar size, keeping equal times together.

    The first period is only trained on, so its rows get fold -1.
    """
    rising = np.sort(times)
    if rising[0] == rising[-1]:
        raise InputError("Every row has the same --time, so there is no later period to validate on.")

    def period_of(time: float) -> int:
        """A time belongs to the period in which the middle of its rows lies."""
        middle = (rising.searchsorted(time, "left") + rising.searchsorted(time, "right")) / 2
        return int(middle / len(times) * (count + 1))

    starts = {bisect_left(rising, period, key=period_of) for period in range(1, count + 1)}
    of_row = np.full(len(times), -1, FOLD)
    for start in starts - {0, len(times)}:
        of_row += times >= rising[start]
    return of_row


def _check_every_fold_sees_every_class(folds: Folds, truth: Ints, labels: Sequence[str]) -> None:
    for fold in range(len(folds)):
        counts = count_classes(truth, len(labels), folds.is_training(fold))
        if not counts.all():
            absent = int(counts.argmin())
            raise InputError(
                f'Fold {fold + 1} would train on {counts.sum():,} rows with none of class "{labels[absent]}" '
                f"({np.count_nonzero(truth == absent):,} rows in all): use fewer folds, or --cv 0."
            )
    validated = np.flatnonzero(count_classes(truth, among=folds.of_row >= 0))
    if len(validated) < 2:
        raise InputError(
            f'Every row after the first period is "{labels[validated[0]]}", so none can validate.'
        )
