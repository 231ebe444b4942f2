"""Whether a part gains enough to join a blend, and the sentence that tells the user.

Two paired tests on held-out rows must both pass. The first asks whether the part knows anything that the
model so far does not, and is the forecast encompassing test (Harvey, Leybourne and Newbold, 1998). The second
asks whether that shows in the metric, with a mix that was fitted on other rows.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, Self

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.evidence.auc import Auc
from svmq.core.records import Record

# These are the one-sided significance levels. The first is divided by the number of settings (Bonferroni).
LEVEL_OF_THE_NEWS, LEVEL_OF_THE_METRIC = 0.05, 0.1
# However certain a gain is, it must also remove this share of the error.
LEAST_GAIN = 0.002

Verdict = Literal["beyond chance", "chance", "slight", "none"]
_WORDS: dict[Verdict, str] = {
    "beyond chance": "adding {part} improved the held-out {metric} {change}, which is beyond chance",
    "chance": "adding {part} improved the held-out {metric} only {change}, which could be chance",
    "slight": "adding {part} improved the held-out {metric} too little to be worth its cost",
    "none": "adding {part} did not improve the held-out {metric}",
}


class Gain(Record):
    """The `metric` on some held-out rows, `before` and `after` a `part` is added."""

    part: str
    metric: str
    before: float
    after: float
    verdict: Verdict

    @classmethod
    def of(cls, part: str, before: Auc, after: Auc, news: Floats, settings: int) -> Self:
        """Judge one of so many `settings`. `news` and the influences have an entry for each group or row.

        An entry of `news` is the weighted product of the model's residual and the change that the part makes.
        """
        gain = after.minus(before)
        verdict: Verdict = "none" if gain.value <= 0 else "slight"
        if gain.value > LEAST_GAIN * (1 - before.value):
            is_news = _is_significant(news.sum(), news, LEVEL_OF_THE_NEWS / settings)
            shows = _is_significant(gain.value, gain.influence, LEVEL_OF_THE_METRIC)
            verdict = "beyond chance" if is_news and shows else "chance"
        return cls(part=part, metric="AUC", before=before.value, after=after.value, verdict=verdict)

    @property
    def is_promising(self) -> bool:
        return self.verdict in ("chance", "beyond chance")

    @property
    def is_proven(self) -> bool:
        return self.verdict == "beyond chance"

    @property
    def clause(self) -> str:
        digits = next((n for n in (4, 5, 6) if f"{self.before:.{n}g}" != f"{self.after:.{n}g}"), 8)
        change = f"from {self.before:#.{digits}g} to {self.after:#.{digits}g}"
        return _WORDS[self.verdict].format(part=self.part, metric=self.metric, change=change)


def _is_significant(value: float, influence: Floats, level: float) -> bool:
    return bool(value > NormalDist().inv_cdf(1 - level) * np.sqrt(np.sum(influence**2)))


def explain_choice(parts: Sequence[str], causes: Sequence[str]) -> str:
    """Say in one sentence why the model has the named `parts`."""
    chosen = "a blend" if len(parts) > 1 else f"{parts[0]} alone"
    return f"svmq chose {chosen}, because {', and '.join(dict.fromkeys(causes))}."
