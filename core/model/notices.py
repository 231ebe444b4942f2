"""Reasons that a customer can be sent: grouped by code, and never blaming what is already at its best."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.labels import quote_some
from svmq.core.data.table import Categories, Numbers, Table, take_rows
from svmq.core.model.card import ModelCard
from svmq.core.model.machine import Machine
from svmq.core.monitoring.reference import Reference
from svmq.core.specs.policy import ReasonCode, codes_of
from svmq.core.strongest import batches, strongest


class Wordings(NamedTuple):
    """`pairs` are codes with their texts, and `places` gives each reason's pair, or -1."""

    pairs: Sequence[tuple[str, str]]
    places: Ints


def notice_reasons(
    machine: Machine, table: Table, signs: Array, codes: Sequence[ReasonCode], count: int, threads: int
) -> tuple[Ints, Floats]:
    """As a machine's `top_contributions`, for two classes. `codes` has one for each column, or none."""
    names = machine.reason_names
    keys = np.array([each.code for each in codes] or range(len(names)))
    groups = [np.flatnonzero(keys == key) for key in dict.fromkeys(keys.tolist())]
    positions, values = np.empty((len(signs), count), np.int64), np.empty((len(signs), count))
    for rows in batches(len(signs), len(names)):
        some = take_rows(table, rows)
        found = machine.contributions(some, np.zeros(len(rows), np.int64), threads).T.copy()
        # Having no late payments can look worse than average, if rows with a gap or a code there are safer.
        for column, at_best in machine.at_best(some).items():
            found[column, at_best] = np.minimum(found[column, at_best], 0)
        sums, leaders = np.empty((len(rows), len(groups))), np.empty((len(rows), len(groups)), np.int64)
        for at, members in enumerate(groups):
            sums[:, at] = sum(found[members])  # One by one, so that a row's sum never depends on its batch.
            leaders[:, at] = (
                members[(found[members] * signs[rows]).argmax(axis=0)] if len(members) > 1 else members[0]
            )
        chosen, values[rows] = strongest_among(sums, signs[rows], count)
        positions[rows] = np.where(chosen < 0, -1, np.take_along_axis(leaders, chosen, axis=1))
    return positions, values


def strongest_among(contributions: Floats, signs: Array, count: int) -> tuple[Ints, Floats]:
    columns = np.arange(contributions.shape[1])
    return strongest(lambda rows: (columns, contributions[rows]), len(columns), signs, count)


def word_reasons(
    codes: Mapping[str, ReasonCode], table: Table, special: Mapping[str, Sequence[float]], positions: Ints
) -> Wordings:
    """`codes` has one for each column, in the order to which `positions` refer."""
    places = np.maximum(2 * positions, -1)
    for at, (name, each) in enumerate(codes.items()):
        if each.missing_code is None:
            continue
        if isinstance(column := table[name], Numbers):
            unknown = np.isnan(column.values) | np.isin(column.values, special.get(name, ()))
        else:
            assert isinstance(column, Categories)
            unknown = column.codes < 0
        places += (positions == at) & unknown[:, None]
    return Wordings([pair for each in codes.values() for pair in each.wordings()], places)


def wording_cautions(card: ModelCard, reference: Reference) -> list[str]:
    """The columns whose one text must be true of unlike rows."""
    codes = codes_of(card.columns, card.policy.reason_codes)
    free = [name for name in codes if card.columns[name] == "number" and name not in card.directions]
    gappy = [
        name
        for name, each in codes.items()
        if each.missing_code is None and (reference.familiar[name].gap_share or name in card.special)
    ]
    cautions = {
        f"No direction is declared for {quote_some(free)}, so both high and low values can be cited: "
        "word the reasons for both, or train with directions.": free,
        f"Training had gaps or special values in {quote_some(gappy)}, and those can be cited too: "
        "word the reasons for that as well, or give them a missing_code and missing_text.": gappy,
    }
    return [caution for caution, columns in cautions.items() if columns]
