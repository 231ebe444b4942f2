"""Finding numbers that pile up on one value, as they do when a failed join fills a feed with zeros.

The fill value may be a valid one, so only its frequency shows the fault. Three checks separate it from
ordinary drift:
- Overwriting removes all other values in equal proportion. A safer or riskier portfolio loses only one end.
- A file that holds one segment is allowed as large a pile as that segment could have had in training.
- A time column, such as the month, is often constant throughout a file.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.column_signs import names_a_time
from svmq.core.monitoring.drift import FALSE_ALARM_RATE, Histogram, measure_drift, psi

# The columns that pile up must hold this share of the model's importance between them.
LEAST_IMPORTANCE = 0.05
# One column can hold a run if the odds of its piled value have grown FAR_ODDS_RATIO times. Otherwise
# SEVERAL_COLUMNS must pile up on the same value.
FAR_ODDS_RATIO, SEVERAL_COLUMNS = 4, 3
# A numeric column with at most this many distinct values may be a segment code.
MOST_CODES = 12
# The fewest rows in a suspect pile, since small hand-made files often hold some columns fixed. Typical fill
# values (zero or negative) need fewer rows than others.
FEWEST_FILLERS, FEWEST_OTHERS = 20, 100
_GROUPS_OF_OTHER_VALUES = 4
_TOTAL, _PLAINLY_OVERWRITTEN = 0.98, 0.35
_COMMON_VALUE, _INNER_SIDE = 0.05, 0.1
# The largest PSI between the other values then and now, beyond what sampling gives, that counts as alike.
_ALIKE_PSI = 0.03
_MOST_OF_ONE_PERIOD = 0.3


@dataclass(frozen=True)
class CountedColumn:
    """One column's histogram in training and its counts in a file. `in_runs` is as in `Familiar`."""

    name: str
    training: Histogram
    counts: Ints
    in_runs: bool = False
    has_words: bool = False

    @property
    def values(self) -> int:
        return int(np.count_nonzero(self.training.counts[:-1]))

    @property
    def marks_a_time(self) -> bool:
        return self.in_runs or names_a_time(self.name)


@dataclass(frozen=True)
class _Pile:
    """A spike at `value`, held by `rows` of a column's `known` rows. Its share in training was `usual`.

    `overwritten` estimates the share of rows whose real value was replaced. `thinned_alike` is true if the
    other values keep their training proportions. `inner` is true if many training values lie on each side of
    this one.
    """

    column: CountedColumn
    value: float
    rows: int
    known: int
    usual: float
    overwritten: float
    thinned_alike: bool
    inner: bool

    def excess(self, segment_share: float) -> float:
        """Count the rows beyond those that a segment could hold, or 0 if chance can explain them."""
        expected = self._expected(segment_share)
        if self.rows <= expected * self.known:
            return 0.0
        from scipy.special import betainc

        # The training rows are a sample too.
        sample = sum(self.column.training.counts) * segment_share
        chance = min(1.0, expected + 2 * math.sqrt(expected * (1 - expected) / sample) + 1 / sample)
        unlikely = betainc(self.rows, self.known - self.rows + 1, chance) < FALSE_ALARM_RATE
        return self.rows - expected * self.known if unlikely else 0.0

    @property
    def is_total(self) -> bool:
        return self.overwritten > _TOTAL

    @property
    def is_evenly_filled(self) -> bool:
        """Say whether the pile looks like a fill: in nearly all rows, or evenly on a value of 0 or less.

        A riskier portfolio can pile up on a positive code, such as 2 months late, but not in all rows.
        """
        return self.is_total or (self.thinned_alike and self.value <= 0)

    def is_enough_alone(self, segment_share: float, most_rows: float) -> bool:
        """Return whether this one pile is enough to hold the run.

        In a count that is mostly zero, a safer portfolio looks just like a fault, so such a column must lose
        nearly all its other values.
        """
        excess, expected = self.excess(segment_share), self._expected(segment_share)
        if self.rows == self.known:
            return excess > 0
        far = self.rows * (1 - expected) >= FAR_ODDS_RATIO * expected * (self.known - self.rows)
        plain = self.thinned_alike and self.inner and self.overwritten > _PLAINLY_OVERWRITTEN
        return excess > most_rows and (plain or (far and (self.usual < 0.5 or self.is_total)))

    def _expected(self, segment_share: float) -> float:
        return min(1.0, self.usual / segment_share)


def find_piles(
    columns: list[CountedColumn], importance: Mapping[str, float], rows: int, limit: float
) -> dict[str, int]:
    """Count the rows that seem overwritten in each column where their share is above `limit`."""
    found = [_largest_pile(column) for column in columns if column.training.edges]
    piles = [pile for pile in found if pile and pile.overwritten * pile.known > limit * rows]
    filled = Counter(pile.value for pile in piles if pile.is_evenly_filled and pile.column.values > 2)
    suspects = [pile for pile in piles if _is_suspect(pile, filled[pile.value])]
    if not suspects:
        return {}
    names = {pile.column.name for pile in suspects}
    share = min([1.0, *(_segment_share(column) for column in columns if column.name not in names)])
    sharing = Counter(pile.value for pile in suspects if pile.excess(share) > limit * rows / 2)
    held = {
        pile.column.name: round(pile.overwritten * pile.known)
        for pile in suspects
        if pile.is_enough_alone(share, limit * rows)
        or (pile.excess(share) > limit * rows / 2 and sharing[pile.value] >= SEVERAL_COLUMNS)
    }
    # A model of format 1 recorded no importance.
    weight = sum(importance[name] if importance else 1 / len(columns) for name in held)
    return held if weight >= LEAST_IMPORTANCE else {}


def _largest_pile(column: CountedColumn) -> _Pile | None:
    """Find the value whose share has grown most since training.

    Missing values have their own gate, so their bin is included only if special words also fall in it.
    """
    bins = slice(None if column.has_words else -1)
    then, now = np.array(column.training.counts[bins]), column.counts[bins]
    if not (known := int(now.sum())) or not then.sum():
        return None
    then, shares = then / then.sum(), now / known
    at, edges = int((shares - then).argmax()), column.training.edges or ()
    if at == column.training.count_numbers(np.zeros(1)).argmax():
        value = 0.0
    elif 0 < at < len(edges):
        value = edges[at]
    elif at > len(edges):
        value = math.inf
    else:
        return None  # The outer bins hold everything beyond the training range, which is no one value.
    before, after = _other_values(then, now, at)
    if not before.sum():
        return None
    telling = before >= before.sum() / (5 * _GROUPS_OF_OTHER_VALUES)
    return _Pile(
        column,
        value,
        rows=int(now[at]),
        known=known,
        usual=float(then[at]),
        overwritten=float(1 - (after[telling] / known / before[telling]).max()),
        thinned_alike=_are_alike(before[before > 0], after[before > 0]),
        inner=bool(min(then[:at].sum(), then[at + 1 :].sum()) >= _INNER_SIDE * before.sum()),
    )


def _other_values(then: Floats, now: Ints, pile: int) -> tuple[Floats, Floats]:
    """Sum all the bins but the pile's into a few ranges, none of which lies on both sides of it."""
    others = np.arange(len(then)) != pile
    middles = (np.cumsum(then[others]) - then[others] / 2) / (then[others].sum() or 1)
    groups = (middles * _GROUPS_OF_OTHER_VALUES).astype(np.int64) + (np.flatnonzero(others) > pile)
    return sum_by(groups, then[others]), sum_by(groups, now[others])


def _are_alike(before: Floats, after: Floats) -> bool:
    """Compare two distributions by PSI, allowing for sampling noise of about 1 / rows for each bin."""
    if not (rows := after.sum()):
        return False
    shares = before / before.sum()
    return bool(psi(shares, (after + shares) / (rows + 1)) < _ALIKE_PSI + 2 * len(shares) / rows)


def _is_suspect(pile: _Pile, columns_filled_alike: int) -> bool:
    if pile.rows < (FEWEST_FILLERS if pile.value <= 0 else FEWEST_OTHERS):
        return False
    if pile.column.values <= 2:
        return False  # A flag that is the same in every row is a segment.
    if pile.is_evenly_filled and columns_filled_alike >= SEVERAL_COLUMNS:
        return True
    if pile.column.marks_a_time:  # Hours and weekdays count from 0, but few rows have any one of them.
        return pile.value == 0 and pile.usual > _MOST_OF_ONE_PERIOD
    # A file in which every row has one common value, such as one product's credit limit, is a segment.
    is_a_segment = pile.rows == pile.known and pile.usual >= _COMMON_VALUE and 0 < pile.value < math.inf
    return pile.value == 0 or (pile.column.values > MOST_CODES and not is_a_segment)


def _segment_share(column: CountedColumn) -> float:
    """Estimate the share of training rows in the file's segment, or 1 if this column marks no segment."""
    is_code = column.training.edges is None or column.values <= MOST_CODES
    is_constant = np.count_nonzero(column.counts) == 1 and not column.marks_a_time
    if not (is_code or is_constant) or not measure_drift(column.training, column.counts).flagged:
        return 1.0
    then = np.array(column.training.counts)
    return max(
        1 / then.sum(), float(np.minimum(then / then.sum(), column.counts / column.counts.sum()).sum())
    )
