"""Whether a part gains enough to join a blend, and the sentence that tells the user.

The part must know something that the model so far does not. A paired test on held-out rows shows that: either
the forecast encompassing test (Harvey, Leybourne and Newbold, 1998) or one of the metric itself. With a mix
that was fitted on other rows, the part must also improve the metric by more than one standard error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypeAlias

from svmq.core.evidence.errors import Estimate

# This one-sided level is divided by the number of settings (Bonferroni). It is strict because the folds'
# models share rows, which the standard errors do not know.
SIGNIFICANCE = 0.01
# However certain a gain is, it must also remove this share of the error.
LEAST_GAIN = 0.002

Verdict: TypeAlias = Literal["beyond chance", "chance", "slight", "none"]
_WORDS: dict[Verdict, str] = {
    "beyond chance": "adding {part} improved the held-out {metric} {change}, which is beyond chance",
    "chance": "adding {part} improved the held-out {metric} only {change}, which could be chance",
    "slight": "adding {part} improved the held-out {metric} too little to be worth its cost",
    "none": "adding {part} did not improve the held-out {metric}",
}


def weigh_gain(before: Estimate, after: Estimate, agreement: Estimate, settings: int) -> Verdict:
    """Judge one of so many `settings` by the errors `before` and `after` its part is added.

    `agreement` is the covariance of the earlier residuals with the change that the part makes.
    """
    gain = before.minus(after)
    if gain.value <= LEAST_GAIN * before.value:
        return "slight" if gain.value > 0 else "none"
    critical = NormalDist().inv_cdf(1 - SIGNIFICANCE / settings)
    knows_more = any(each.value > critical * each.standard_error for each in (agreement, gain))
    return "beyond chance" if knows_more and gain.value > gain.standard_error else "chance"


@dataclass(frozen=True)
class Gain:
    """The `metric` on some held-out rows, `before` and `after` a `part` is added.

    `error` is what is left after that, and unlike some metrics is always better when it is lower.
    """

    part: str
    metric: str
    before: float
    after: float
    error: float
    verdict: Verdict

    @property
    def is_promising(self) -> bool:
        return self.verdict in ("chance", "beyond chance")

    @property
    def is_proven(self) -> bool:
        return self.verdict == "beyond chance"

    @property
    def clause(self) -> str:
        """Show four digits of each figure, or as many as it takes to tell them apart."""
        size = min(max(self.before, self.after) / 1000, abs(self.after - self.before)) or 1
        decimals = max(0, -math.floor(math.log10(size)))
        change = f"from {self.before:,.{decimals}f} to {self.after:,.{decimals}f}"
        return _WORDS[self.verdict].format(part=self.part, metric=self.metric.upper(), change=change)


def explain_choice(parts: Sequence[str], causes: Sequence[str]) -> str:
    """Say in one sentence why the model has the named `parts`."""
    chosen = "a blend" if len(parts) > 1 else f"{parts[0]} alone"
    return f"svmq chose {chosen}, because {', and '.join(dict.fromkeys(causes))}."
