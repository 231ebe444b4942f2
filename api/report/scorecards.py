"""A scorecard's bins gathered by column, and what a validator would notice in them."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, permutations

from svmq.api.report.wording import counted, percent, whole
from svmq.core.specs.differences import Differences, MovedPoints
from svmq.core.specs.results import Assessment, Finding
from svmq.core.specs.scorecards import Characteristic

# Two bins' bad rates clearly differ if they are this many standard errors apart.
CLEAR_DIFFERENCE = 3.0
# Rounding to whole points can put two bins one point out of order.
ROUNDING_POINTS = 1


@dataclass(frozen=True)
class CardColumn:
    name: str
    bins: list[Characteristic]

    @property
    def lowest(self) -> int:
        return min(each.points for each in self.bins)

    @property
    def highest(self) -> int:
        return max(each.points for each in self.bins)

    @property
    def is_redacted(self) -> bool:
        return any(each.rows and each.bad_rate is None for each in self.bins)

    @property
    def iv(self) -> float | None:
        """Give the column's information value, unless some of it is withheld from this reader."""
        return None if self.is_redacted else sum(each.iv or 0 for each in self.bins)

    @property
    def bad_rate(self) -> float | None:
        return None if self.is_redacted else sum(each.share * (each.bad_rate or 0) for each in self.bins)

    @cached_property
    def contrary(self) -> tuple[Characteristic, ...]:
        """Give the two bins that best show the points running against the bad rates, the riskier first.

        There are none unless two bins are clearly out of order, or the column as a whole is.
        """
        reversed_pairs = [
            (riskier, safer)
            for riskier, safer in permutations(self._seen, 2)
            if riskier.points > safer.points + ROUNDING_POINTS and _errors_apart(riskier, safer) > 0
        ]
        if not reversed_pairs:
            return ()
        clearest = max(reversed_pairs, key=lambda pair: _errors_apart(*pair))
        return clearest if self._rises_with_risk or _errors_apart(*clearest) > CLEAR_DIFFERENCE else ()

    @property
    def is_reversed(self) -> bool:
        """Return whether the column as a whole gives more points to riskier bins."""
        return bool(self.contrary) and self._rises_with_risk

    @property
    def _seen(self) -> list[Characteristic]:
        return [each for each in self.bins if each.bad_rate is not None and each.share]

    @property
    def _rises_with_risk(self) -> bool:
        seen = self._seen
        mean = sum(each.share * each.points for each in seen) / sum(each.share for each in seen)
        return sum(each.share * (each.points - mean) * (each.bad_rate or 0) for each in seen) > 0

    @property
    def remark(self) -> str:
        if self.is_reversed:
            return "Its points run against its bad rates"
        return "Two bins are out of order" if self.contrary else ""

    def describe_contrary(self) -> str:
        riskier, safer = self.contrary
        first, second = (self.bins.index(each) + 1 for each in self.contrary)
        rates = f"{percent(riskier.bad_rate or 0)} against {percent(safer.bad_rate or 0)}"
        more = riskier.points - safer.points
        return f"Bin {first} goes bad more often than bin {second} ({rates}), yet gets {more} points more."


def _errors_apart(first: Characteristic, second: Characteristic) -> float:
    """Give the z statistic of the first bin's bad rate less the second's."""
    rates = first.bad_rate or 0, second.bad_rate or 0
    pooled = (rates[0] * first.rows + rates[1] * second.rows) / (first.rows + second.rows)
    error = math.sqrt(max(0, pooled * (1 - pooled)) * (1 / first.rows + 1 / second.rows))
    return (rates[0] - rates[1]) / error if error else 0.0


def columns_of(result: Assessment) -> list[CardColumn]:
    """Gather the card's bins by column, with the most important column first."""
    found = groupby(result.characteristics, lambda each: each.column)
    columns = [CardColumn(name, list(bins)) for name, bins in found]
    return sorted(columns, key=lambda column: -result.importance.get(column.name, 0))


def has_interactions(result: Assessment) -> bool:
    """Return whether the model may have tables of several columns, which the characteristics leave out."""
    return bool((tables := result.settings.lone_tables) and tables.interactions)


def describe_card(result: Assessment) -> str:
    """Say how to add up a score, and what it means."""
    assert result.base_points is not None
    assert result.points is not None
    base, scale, columns = result.base_points, result.points, columns_of(result)
    lowest, highest = (base + sum(getattr(each, end) for each in columns) for end in ("lowest", "highest"))
    rest = (
        "The model also has points for combinations of columns, which only the exported scorecard lists."
        if has_interactions(result)
        else f"Scores run from {whole(lowest)} to {whole(highest)}."
    )
    return (
        f"Start from {whole(base)} base points, and add the points of one bin in each column. {rest} "
        f"A score of {scale.score:g} means good-to-bad odds of {scale.odds:g} to 1, and every "
        f"{scale.double:g} points more double the odds (PDO)."
    )


def contrary_points(result: Assessment) -> Finding | None:
    if not (columns := [column for column in columns_of(result) if column.contrary]):
        return None
    where = [
        f"{extent}: {names}."
        for extent, is_reversed in (("As a whole", True), ("In some bins", False))
        if (names := ", ".join(f'"{each.name}"' for each in columns if each.is_reversed == is_reversed))
    ]
    why = (
        "Points are fitted with the other columns held equal and a bad rate is not, so this happens where "
        "columns overlap or a column's shape is constrained."
    )
    headline = f"In {counted(len(columns), 'column')}, points run against the bad rates."
    return Finding("doubt", headline, " ".join([*where, why]))


def list_moved(differences: Differences) -> list[MovedPoints]:
    return [each for each in differences.points if each.was != each.now]


def describe_moves(differences: Differences) -> str:
    """Sum up how the points moved, or give an empty string unless both versions are scorecards."""
    if differences.base_points is None:
        return ""
    was, now = differences.base_points
    shared = [each for each in differences.points if each.was is not None and each.now is not None]
    steps = [((each.now or 0) - (each.was or 0), each) for each in shared if each.was != each.now]
    said = [f"{len(steps) or 'None'} of the {counted(len(shared), 'bin')} in both cards changed points."]
    if steps:
        step, most = max(steps, key=lambda pair: abs(pair[0]))
        said.append(f'The largest move is {whole(step, "+")}, in "{most.column}".')
    new, gone = (sum(getattr(each, side) is None for each in differences.points) for side in ("was", "now"))
    if new or gone:
        said.append(f"The new card adds {counted(new, 'bin')} and drops {gone:,}.")
    base = f"stay at {whole(now)}" if was == now else f"went from {whole(was)} to {whole(now)}"
    return " ".join([*said, f"The base points {base}."])
