"""A gradient whose entries are allowed to fall behind the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.parts.kernel.kernels import refuse_overflow
from svmq.core.parts.kernel.solver.dual import Dual
from svmq.core.parts.kernel.solver.gram import Gram, TiledGram

_CURRENT = -1
_WORK_PER_STEP = 10_000_000_000  # This takes about half a second.
_LEAST_SOURCES = 128
_FEWEST_MUTUAL = 512


@dataclass
class LazyGradient:
    """The dual's gradient, in which entries that are not needed can be left out of date.

    `values[i]` is either current, or was the gradient at the coefficients `snapshots[stamps[i]]`.

    Updating an entry needs kernel values only for the coefficients that have changed since its snapshot.
    Shrinking, warm starts and the float64 check all rely on this.
    """

    values: Floats
    stamps: Ints
    snapshots: dict[int, Floats]

    @classmethod
    def from_zero(cls, dual: Dual) -> Self:
        """Return the gradient at zero coefficients, with every entry still to catch up."""
        return cls(dual.targets.copy(), np.zeros(len(dual), np.int32), {0: np.zeros(len(dual))})

    @classmethod
    def from_sums(cls, dual: Dual, coefs: Floats, sums: Floats) -> Self:
        """Return a gradient that is current wherever the kernel's sum K c is known."""
        gradient, known = cls.from_zero(dual), ~np.isnan(sums)
        gradient.values[known] -= (sums + dual.ridge * coefs)[known]
        gradient.stamps[known] = _CURRENT
        return gradient

    def to_sums(self, dual: Dual, coefs: Floats) -> Floats:
        return np.where(self.current, dual.targets - self.values - dual.ridge * coefs, np.nan)

    @property
    def current(self) -> Mask:
        return np.equal(self.stamps, _CURRENT)

    def freeze(self, variables: Ints | Mask, coefs: Floats) -> None:
        """Stop updating the gradient of `variables`, and record that it was last correct at `coefs`."""
        stamp = max(self.snapshots, default=_CURRENT) + 1
        self.stamps[variables], self.snapshots[stamp] = stamp, coefs.copy()

    def catch_up(self, dual: Dual, gram: Gram, coefs: Floats, wanted: Mask | None = None) -> bool:
        """Do a bounded share of the work of updating the `wanted` values. Return False if none was left."""
        behind = ~self.current if wanted is None else wanted & ~self.current
        if not behind.any():
            return False
        stamp = int(self.stamps[behind].max())
        targets = np.flatnonzero(behind & (self.stamps == stamp))
        past = self.snapshots[stamp]
        change = coefs - past
        limit = max(_WORK_PER_STEP // (len(targets) * gram.work + 1), _LEAST_SOURCES)

        # Targets are the entries to update, and sources the changed coefficients. Among variables that are
        # both, the kernel's symmetry halves the cost. `progress` pairs each group of targets with the sources
        # whose changes it includes after this step.
        mutual = targets[change[targets] != 0]
        if isinstance(gram, TiledGram) and len(mutual) >= _FEWEST_MUTUAL:
            sources, others = mutual[:limit], targets[change[targets] == 0]
            self.values[mutual] -= gram.mutual_product(dual.rows[mutual], change[mutual], len(sources))
            progress = [(np.concatenate([mutual[limit:], others]), sources), (sources, mutual)]
        else:
            sources, others = np.flatnonzero(change)[:limit], targets
            progress = [(targets, sources)]
        if len(sources) and len(others):
            product = gram.product(dual.rows[others])
            self.values[others] -= product(dual.rows[sources], change[sources])
        own = mutual[np.isin(mutual, sources, kind="table")]
        self.values[own] -= dual.ridge[own] * change[own]
        refuse_overflow(self.values)

        for variables, counted in progress:
            reached = past.copy()
            reached[counted] = coefs[counted]
            self.stamps[variables] = _CURRENT
            if len(variables) and (reached != coefs).any():
                self.freeze(variables, reached)
        if stamp not in self.stamps:
            del self.snapshots[stamp]
        return True

    def scale(self, dual: Dual, factor: float) -> None:
        """Update the gradient for a multiplication of all the coefficients by `factor`."""
        self.values = dual.targets - factor * (dual.targets - self.values)
        self.snapshots = {stamp: factor * past for stamp, past in self.snapshots.items()}

    def to_arrays(self, name: str) -> dict[str, Array]:
        return {
            f"{name}_values": self.values.copy(),
            f"{name}_stamps": self.stamps.copy(),
            f"{name}_snapshot_stamps": np.array(list(self.snapshots), np.int64),
            f"{name}_snapshots": np.array(list(self.snapshots.values())),
        }

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Array]) -> Self:
        stamps, snapshots = arrays[f"{name}_snapshot_stamps"].tolist(), np.array(arrays[f"{name}_snapshots"])
        values = np.array(arrays[f"{name}_values"])
        return cls(values, np.array(arrays[f"{name}_stamps"]), dict(zip(stamps, snapshots, strict=True)))
