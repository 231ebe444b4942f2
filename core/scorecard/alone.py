"""What each column says by itself, which is what a reader sees in its bad rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.responses import Response
from svmq.core.scorecard.main_effects import MainEffects

_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Alone:
    """Each table of the `fit` was made as if its column were the only one. `gains` are log Bayes factors."""

    fit: MainEffects
    gains: Floats

    @classmethod
    def of(cls, response: Response, worth: float) -> Self:
        """Take one Newton step from no effect, which is near enough."""
        draft = Draft.of_columns(response.rows.axes)
        rows, priors = response.sampled(draft, worth), draft.priors(draft.weights)
        slopes, curvatures = rows.derivatives(draft.space, draft.coefs)
        pulls = -rows.correlate(draft.space, slopes)
        holds = priors * rows.correlate(draft.space, curvatures, squared=True)
        fit = MainEffects(replace(draft, coefs=pulls * priors / (1 + holds)), rows)
        return cls(fit, fit.by_column(pulls * fit.draft.coefs - np.log1p(holds)) / 2)

    def centred_effects(self) -> Array:
        """Give each column's effects on some of the rows, shaped (columns, rows)."""
        rows = self.fit.rows
        effects = self.fit.effects(rows.codes[:, :: 1 + len(rows) // _MOST_ROWS])
        return np.asarray(effects - effects.mean(axis=1, keepdims=True))

    def agreements(self, together: MainEffects, columns: Sequence[int]) -> Floats:
        """Correlate each table of a joint fit of those `columns` with the same column's table alone."""
        found = []
        for column, table in zip(columns, together.tables, strict=True):
            shares = self.fit.draft.axes[column].shares
            ours, theirs = (each - shares @ each for each in (self.fit.tables[column], table))
            found.append(
                shares @ (ours * theirs) / np.sqrt((shares @ ours**2) * (shares @ theirs**2) + 1e-60)
            )
        return np.array(found)
