"""Saying why each column was dropped: it is weak, or a column that was kept already says the same."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from svmq.core.scorecard.alone import Alone
from svmq.core.specs.scorecards import DroppedColumn

# A gain of this much log likelihood is beyond chance.
CLEAR_GAIN = 3.0
SAME_CORRELATION, LEAST_CORRELATION = 0.5, 0.2
# The kept columns say the same together if they leave a column less than this share of its own gain.
SHARE_LEFT = 1 / 3
RARE = "What it tells is about too few rows to fill a bin. To keep it, set its bins by hand."


def explain_dropped(
    names: Sequence[str],
    alone: Sequence[Alone],
    kept: Sequence[int],
    dropped: Mapping[int, float],
    contrary: Collection[int],
    were_approved: bool,
) -> Iterator[DroppedColumn]:
    """`dropped` has what each such column added to those that remained when it went.

    `alone` has an entry for each output, and the `contrary` columns went because others reversed them.
    If the kept columns `were_approved` earlier, any other goes, however much it adds.
    """
    gains = np.sum([each.gains for each in alone], axis=0)
    risks = np.hstack([each.centred_effects() for each in alone])
    risks /= np.linalg.norm(risks, axis=1, keepdims=True) + 1e-30
    for (column, added), its in zip(dropped.items(), risks[list(dropped)] @ risks[list(kept)].T, strict=True):
        twin, correlation = names[kept[its.argmax()]], round(float(its.max()), 2)
        is_clear, is_mostly_said = gains[column] > CLEAR_GAIN, added < SHARE_LEFT * gains[column]
        if were_approved and added > CLEAR_GAIN and column not in contrary:
            reason = "It would add to the kept columns, but those were inherited and not chosen afresh."
            yield DroppedColumn(column=names[column], why="unapproved", reason=reason)
            continue
        if is_clear and correlation >= SAME_CORRELATION:
            reason = f'"{twin}" already says much the same.'
        elif column in contrary:
            reason = f'Beside others, such as "{twin}", its points would run against its own bad rates.'
        elif is_clear and is_mostly_said and correlation >= LEAST_CORRELATION:
            reason = f'The kept columns together say much the same, and "{twin}" most of all.'
        else:
            adds = (
                "less than the kept columns do"
                if added > CLEAR_GAIN
                else "little or nothing to the kept columns"
            )
            yield DroppedColumn(column=names[column], why="weak", reason=f"It adds {adds}.")
            continue
        yield DroppedColumn(
            column=names[column], why="redundant", same_as=twin, correlation=correlation, reason=reason
        )
