"""Reasons that a customer can be sent: grouped by code, and never blaming what is already at its best."""

from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.table import Table, take_rows
from svmq.core.model.machine import Machine
from svmq.core.specs.policy import ReasonCode
from svmq.core.strongest import batches, strongest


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
