"""How a number scatters around a draft's predictions.

The marginal likelihood can only tell a table from chance if it knows the size of the noise, which is the
*dispersion*. A few huge amounts would also decide every table that they fall in. So a target is *tempered*:
it is pulled in to within some standard deviations of the draft's prediction. What is cut off is spread over
all rows as a *loading*, as actuaries do with large losses, so the total stays what it was.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.compute.threads import Crew
from svmq.core.parts.tables.curvature import Curvature
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.losses import Block, Lookups, NumberLoss
from svmq.core.parts.tables.objective import Rows
from svmq.core.targets.link import Link

# Both of these are multiplied by the root of the number of rows. Only so many targets are tempered, since
# more may be a pattern that the draft has yet to learn. None is pulled in to within so many standard
# deviations, because with more rows one outlier matters less, and the bias of tempering more.
TEMPERED_PER_ROOT = DEVIATIONS_PER_ROOT = 0.06
FEWEST_DEVIATIONS = 5.0
# The dispersion is at least this share of the target's own, or a perfect fit would have no regularisation.
LEAST_DISPERSION = 1e-4
_LEAST_FREE_SHARE = 0.1


class Excess(NamedTuple):
    """The weighted sums of what tempering cuts off, and of the variances by which it is spread."""

    cut: float
    variance: float

    @property
    def loading(self) -> float:
        return self.cut / self.variance


@dataclass(frozen=True)
class Noise:
    """`limit` is the largest Pearson residual that is left as it is. Blocks are on the axes of `model`."""

    model: Lookups
    loss: NumberLoss
    link: Link
    limit: float

    @classmethod
    def around(
        cls, draft: Draft, link: Link, offset: float, sample: Block, largest: float, rows: float, crew: Crew
    ) -> Self:
        """Measure the noise on a `sample` of so many `rows`, whose targets are at most `largest` in size."""
        family, space, weights = link.family, draft.space, sample.weights
        model = Lookups(space.scheme.addresses, space.to_tables(draft.coefs), offset)

        means = family.means(model.margins(sample))
        squares, variances = (sample.targets - means) ** 2, family.variances(means)

        def dispersion_within(limit: float) -> float:
            """This is the ratio of the slopes' variance to the curvature, as in a sandwich estimator."""
            return float(
                (weights * np.minimum(squares, limit**2 * variances)).sum() / (weights * variances).sum()
            )

        limit = math.inf
        if link.name != "logit":  # A share has no tail to temper.
            kept = max(0, len(means) - 1 - math.ceil(TEMPERED_PER_ROOT * math.sqrt(len(means))))
            limit = math.sqrt(np.partition(squares / variances, kept)[kept])
            deviations = max(FEWEST_DEVIATIONS, DEVIATIONS_PER_ROOT * math.sqrt(rows))
            limit = max(limit, deviations * math.sqrt(dispersion_within(limit)))
        of_the_mean = family.means(np.array([offset]))
        whole = np.average((sample.targets - of_the_mean) ** 2, weights=weights) / family.variances(
            of_the_mean
        )
        loss = NumberLoss(
            family, max(dispersion_within(limit), LEAST_DISPERSION * (whole.item() or 1)), 2 * largest + 1
        )
        # The draft was fitted to these rows, so their residuals are too small by its degrees of freedom.
        fitted = Rows(loss, offset, crew, sample.codes, sample.targets, weights)
        used = _degrees_of_freedom(draft, fitted) if draft.coefs.any() else 0
        free = max(_LEAST_FREE_SHARE, 1 - used / fitted.total_weight)
        return cls(model, replace(loss, dispersion=loss.dispersion / free), link, limit / math.sqrt(free))

    def excess(self, block: Block) -> Excess:
        pulled, variances = self._pulled_in(block)
        return Excess(*(float((block.weights * each).sum()) for each in (block.targets - pulled, variances)))

    def temper(self, block: Block, loading: float) -> Block:
        pulled, variances = self._pulled_in(block)
        lowest = 0 if self.link.name == "log" else -self.loss.reach
        return block._replace(targets=(pulled + loading * variances).clip(lowest, self.loss.reach))

    def least_loss(self, block: Block) -> float:
        return (
            float((block.weights * self.link.family.least_losses(block.targets)).sum()) / self.loss.dispersion
        )

    def _pulled_in(self, block: Block) -> tuple[Floats, Floats]:
        variances = self.link.family.variances(means := self.link.family.means(self.model.margins(block)))
        room = self.limit * np.sqrt(variances)
        return block.targets.clip(means - room, means + room), variances


def _degrees_of_freedom(draft: Draft, rows: Rows) -> float:
    space, priors = draft.space, draft.priors(draft.weights)
    inverse = Curvature.at(space, rows, rows.derivatives(space, draft.coefs)[1], priors).inverse(priors)
    return float((1 - inverse.diagonal / priors).clip(0).sum())
