"""Saying why each column was dropped: it is weak, or a column that was kept already says the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.responses import Response
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.specs.scorecards import DroppedColumn

# A gain of this much log likelihood is beyond chance.
CLEAR_GAIN = 3.0
SAME_CORRELATION, LEAST_CORRELATION = 0.5, 0.2
# The kept columns say the same together if they leave a column less than this share of its own gain.
SHARE_LEFT = 1 / 3
_MOST_ROWS = 20_000


def explain_dropped(
    responses: Sequence[Response], worth: float, kept: Sequence[int], dropped: Mapping[int, float]
) -> list[DroppedColumn]:
    """`dropped` has what each such column added to those that remained when it went."""
    names = [feature.name for feature in responses[0].rows.binned.binner.features]
    gains, effects = zip(*(_fit_each_alone(response, worth) for response in responses), strict=True)
    alone, risks = np.sum(gains, axis=0), np.hstack(effects)
    risks /= np.linalg.norm(risks, axis=1, keepdims=True) + 1e-30
    correlations, found = risks[list(dropped)] @ risks[list(kept)].T, []
    for (column, added), its in zip(dropped.items(), correlations, strict=True):
        twin, correlation = names[kept[its.argmax()]], round(float(its.max()), 2)
        is_shared = correlation >= LEAST_CORRELATION and added < SHARE_LEFT * alone[column]
        if alone[column] > CLEAR_GAIN and (correlation >= SAME_CORRELATION or is_shared):
            reason = f'"{twin}" already says much the same'
            if correlation < SAME_CORRELATION:
                reason = f'The kept columns together say much the same, and "{twin}" most of all'
            why = {"why": "redundant", "same_as": twin, "correlation": correlation}
            found.append(DroppedColumn(column=names[column], reason=f"{reason}.", **why))
        else:
            reason = (
                "less than the kept columns do" if added > CLEAR_GAIN else "little or nothing beyond chance"
            )
            found.append(DroppedColumn(column=names[column], why="weak", reason=f"It adds {reason}."))
    return found


def _fit_each_alone(response: Response, worth: float) -> tuple[Floats, Array]:
    """Give each column's log Bayes factor by itself, and its centred effects on some rows.

    One Newton step from no effect is enough for both.
    """
    draft = Draft.of_columns(response.rows.axes)
    rows, priors = response.sampled(draft, worth), draft.priors(draft.weights)
    slopes, curvatures = rows.derivatives(draft.space, draft.coefs)
    pulls = -rows.correlate(draft.space, slopes)
    holds = priors * rows.correlate(draft.space, curvatures, squared=True)
    fit = MainEffects(replace(draft, coefs=pulls * priors / (1 + holds)), rows)
    effects = fit.effects(rows.codes[:, :: 1 + len(rows) // _MOST_ROWS])
    gains = fit.by_column(pulls * fit.draft.coefs - np.log1p(holds)) / 2
    return gains, effects - effects.mean(axis=1, keepdims=True)
