"""An additive fit with no interactions, on a sample. It is quick enough to repeat for every choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, sum_by
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.responses import Response
from svmq.core.parts.tables.structure import learn_columns


@dataclass(frozen=True)
class MainEffects:
    """The fit of one output. Its columns are numbered in the order in which they were given."""

    draft: Draft
    rows: Rows

    @classmethod
    def fit(cls, response: Response, columns: Sequence[int], worth: float) -> Self:
        """Fit some of the response's columns. `worth` is as in `Response`."""
        draft = Draft.of_columns([response.rows.axes[column] for column in columns])
        for _ in range(response.first_rounds):
            rows = response.sampled(draft, worth).on_axes_of(draft.space.scheme)
            draft = learn_columns(draft, rows)
        return cls(draft, rows)

    @cached_property
    def tables(self) -> list[Floats]:
        """Give each column's effect in each of its bins."""
        space = self.draft.space
        return np.split(space.to_tables(self.draft.coefs), space.scheme.starts[1:-1])[1:]

    @property
    def intercept(self) -> float:
        return self.rows.offset + float(self.draft.coefs[0])

    @cached_property
    def curvatures(self) -> Floats:
        """Give the second derivative of each row's loss, which is how much that row tells."""
        return self.rows.derivatives(self.draft.space, self.draft.coefs)[1]

    @property
    def gain(self) -> float:
        """Give the log likelihood that the fit gains over one that knows no column."""
        space, coefs = self.draft.space, self.draft.coefs
        return self.rows.measure(space, 0 * coefs)[0] - self.rows.measure(space, coefs)[0]

    def curvatures_by_bin(self, column: int) -> Floats:
        return sum_by(self.rows.codes[column], self.curvatures, len(self.tables[column]))

    def effects(self, bins: Array) -> Array:
        """Give each column's effect on rows with these bins. Both are shaped (columns, rows)."""
        tables = (table.astype(np.float32) for table in self.tables)
        return np.array([table.take(its) for table, its in zip(tables, bins, strict=True)])

    def by_column(self, amounts: Floats) -> Floats:
        """Sum an amount for each coefficient into one for each column."""
        return np.add.reduceat(amounts, self.draft.space.starts[1:-1])
