"""Adverse-action reasons that a customer can be sent: grouped by code, worth citing, and never untrue."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.data.features import NumberFeature
from svmq.core.data.labels import quote_some
from svmq.core.data.table import Categories, Column, Numbers, Table, find_gaps, take_rows
from svmq.core.errors import InputError
from svmq.core.model.card import ModelCard
from svmq.core.model.policy import Policy
from svmq.core.model.predictor import Predictor
from svmq.core.monitoring.reference import Reference
from svmq.core.specs.policy import ReasonCode, codes_of
from svmq.core.specs.score_columns import REASONS
from svmq.core.strongest import batches, strongest

_NAMED_COLUMNS = 20

Unusual = dict[str, list[str]]


class Wordings(NamedTuple):
    """`pairs` are codes with their texts, and `places` gives each reason's pair, or -1."""

    pairs: Sequence[tuple[str, str | None]]
    places: Ints

    def without_text(self) -> Mask:
        """Mark the reasons that have a code but no text."""
        return np.asarray(np.array([*(text is None for _, text in self.pairs), False])[self.places])


def notice_reasons(
    card: ModelCard,
    predictor: Predictor,
    table: Table,
    signs: Array,
    codes: Sequence[ReasonCode],
    threads: int,
) -> tuple[Ints, Floats]:
    """Return each row's top reasons like `top_contributions`, but sum the columns that share a code.

    The model must be binary. `codes` has one entry for each column, or is empty.
    """
    names = predictor.reason_names
    keys = np.array([each.code for each in codes] or range(len(names)))
    groups = [np.flatnonzero(keys == key) for key in dict.fromkeys(keys.tolist())]
    positions, values = np.empty((len(signs), REASONS), np.int64), np.empty((len(signs), REASONS))
    for rows in batches(len(signs), len(names)):
        some = take_rows(table, rows)
        found = predictor.contributions(some, np.zeros(len(rows), np.int64), threads).T.copy()
        for column, blameless in _blameless(card, predictor, some).items():
            found[column, blameless] = np.minimum(found[column, blameless], 0)
        sums, leaders = np.empty((len(rows), len(groups))), np.empty((len(rows), len(groups)), np.int64)
        for at, members in enumerate(groups):
            sums[:, at] = sum(found[members])  # One by one, so that a row's sum never depends on its batch.
            leaders[:, at] = (
                members[(found[members] * signs[rows]).argmax(axis=0)] if len(members) > 1 else members[0]
            )
        chosen, values[rows] = _strongest_among(sums, signs[rows])
        positions[rows] = np.where(chosen < 0, -1, np.take_along_axis(leaders, chosen, axis=1))
    return positions, values


def _blameless(card: ModelCard, predictor: Predictor, table: Table) -> dict[int, Mask]:
    """Map each monotonic column's position to the rows for which it may not be an adverse reason.

    A contribution is measured from the mean effect, which a few very safe rows can pull far down. So having
    no late payments, or more income than most, can look worse than average.
    """
    blameless = predictor.at_best(table)
    for at in blameless if card.policy.least_reason is not None else ():
        feature = predictor.features[at]
        column = table[feature.name]
        assert isinstance(feature, NumberFeature)
        assert isinstance(column, Numbers)
        median, rising = feature.fill, predictor.monotonic[feature.name] > 0
        better = column.values < median if rising else column.values > median
        blameless[at] |= better & ~_lacks_value(column, card.special.get(feature.name, ()))
    return blameless


def _strongest_among(contributions: Floats, signs: Array) -> tuple[Ints, Floats]:
    columns = np.arange(contributions.shape[1])
    return strongest(lambda rows: (columns, contributions[rows]), len(columns), signs, REASONS)


def find_negligible(contributions: Floats, declined: Mask, policy: Policy) -> Mask:
    """Find the adverse reasons that are too small to cite. A row that was declined keeps its first."""
    slope = abs(policy.calibration.slope) if policy.calibration else 1.0
    negligible = (contributions > 0) & (contributions * slope < (policy.least_reason or 0))
    negligible[declined, 0] = False
    return negligible


def word_reasons(card: ModelCard, table: Table, codes: Mapping[str, ReasonCode], positions: Ints) -> Wordings:
    """Choose each reason's wording. `codes` has one for each column, in the order of the `positions`."""
    places, special = np.maximum(2 * positions, -1), card.special
    for at, name in enumerate(codes):
        if (lacking := _lacks_value(table[name], special.get(name, ()))).any():
            places += (positions == at) & lacking[:, None]
    return Wordings([pair for each in codes.values() for pair in each.wordings()], places)


def _lacks_value(column: Column, special: Sequence[float] = ()) -> Mask:
    """Mark the rows with a missing or special value, for which the usual reason text would be untrue."""
    if isinstance(column, Numbers):  # Special words are stored as NaN too.
        return np.isnan(column.values) | np.isin(column.values, special)
    assert isinstance(column, Categories)
    return column.codes < 0


def columns_with_gaps(table: Table) -> list[str]:
    return [
        name
        for name, column in table.items()
        if isinstance(column, Numbers | Categories) and find_gaps(column).any()
    ]


def unusual_values(
    with_gaps: Iterable[str], special: Mapping[str, Sequence[float]], words: Mapping[str, Sequence[str]]
) -> Unusual:
    """Describe what each column held in training besides ordinary values."""
    found: Unusual = {name: ["gaps"] for name in with_gaps}
    for name, values in special.items():
        found.setdefault(name, []).extend(f"the special value {value:.15g}" for value in values)
    for name, its_words in words.items():
        found.setdefault(name, []).extend(f'the special value "{word}"' for word in its_words)
    return {name: values for name, values in found.items() if values}


def unusual_in_training(card: ModelCard, reference: Reference) -> Unusual:
    with_gaps = (name for name in card.columns if reference.familiar[name].gap_share)
    return unusual_values(with_gaps, card.special, card.words)


def require_wording(codes: Sequence[ReasonCode], unusual: Unusual) -> None:
    """Raise InputError unless the codes have words for the gaps and special values that training saw."""
    if unworded := _list_unworded(codes, unusual):
        raise InputError(
            f"The reason codes have no wording for {unworded}. The usual text would be untrue of such a row, "
            "so give each column that is named a missing_code and a missing_text.",
            "The reason codes lack a missing_text for some gaps or special values.",
        )


def wording_cautions(card: ModelCard, reference: Reference, new_codes: bool = True) -> list[str]:
    """Warn about reason texts that may be absent or misleading.

    A column that had missing or special values in training needs a `missing_text`. With `new_codes`, also
    warn of numeric columns with no monotonic constraint, whose text must suit both high and low values.
    """
    codes, cautions = card.policy.reason_codes, []
    numbers = [name for name in codes_of(card.columns, codes) if card.columns[name] == "number"]
    if new_codes and (free := [name for name in numbers if name not in card.monotonic]):
        cautions.append(
            f"No direction is declared for {quote_some(free)}, so both high and low values can be cited: "
            "word the reasons for both, or train with directions."
        )
    if unworded := _list_unworded(codes, unusual_in_training(card, reference)):
        cautions.append(
            f"The reason codes have no wording for {unworded}, so such a reason will have no text: add a "
            "missing_code and a missing_text with `svmq models adjust --reason-codes`."
        )
    return cautions


def _list_unworded(codes: Sequence[ReasonCode], unusual: Unusual) -> str:
    unworded = [
        f'{" or ".join(unusual[name])} in "{name}"'
        for name, each in codes_of(unusual, codes).items()
        if each.missing_text is None
    ]
    more = f", and in {len(unworded) - _NAMED_COLUMNS} more columns" if unworded[_NAMED_COLUMNS:] else ""
    return ", ".join(unworded[:_NAMED_COLUMNS]) + more
