"""A target that is a number, such as a loss given default or an exposure. A higher one counts as riskier."""

import math
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.distributions import Distribution
from svmq.core.data.examples import Examples
from svmq.core.ensemble.settings import CandidateSettings
from svmq.core.errors import InputError
from svmq.core.evidence.benchmarks import compare_predictions
from svmq.core.evidence.errors import Errors
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS
from svmq.core.model.policy import Policy
from svmq.core.specs.evidence import Evidence, Metrics, OutOfTime, Rival, StatedRate
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.link import LARGEST_TARGET
from svmq.core.specs.loss import LINKS, LinkName, TableLoss
from svmq.core.specs.wording import write_number
from svmq.core.targets.link import Link
from svmq.core.targets.target import (
    BaselineMargins,
    Evaluated,
    Grouping,
    OutOfFold,
    Scored,
    Target,
    Validated,
)

# A target from 0 to 1 whose largest value is below this has no ceiling in sight, and is fitted as an amount.
LEAST_TOP_OF_A_SHARE = 0.25
# Effects on an amount are taken to multiply if its skewness is above this, and otherwise to add.
LEAST_SKEWNESS = 1.0
# A row that holds more than this share of the target's variance gets a note.
RULING_SHARE = 0.5
# If no more than this share of the rows keep a target from being a share or an amount, they get a note.
STRAY_SHARE = 0.02
_ROUNDING = 1e-13
_NEEDS = {"logistic": "a share from 0 to 1", "poisson": "an amount that is never negative"}


class Number(Target):
    """`links` has each link that the target's range allows, and `loss` is the one that suits its shape."""

    task: Literal["regression"] = "regression"
    links: dict[LinkName, Link]
    loss: TableLoss = "squared"

    @classmethod
    def of(cls, column: str, numbers: Floats, weights: Floats) -> Self:
        """Describe the training rows' targets. Raises InputError if they are all the same."""
        if len(numbers) == 1:
            raise InputError(f'The target "{column}" has only one sample to learn from.')
        spread = Distribution.of(numbers, weights)
        (mean, deviation), least, most = spread.mean_and_deviation(), spread.values[0], spread.values[-1]
        if deviation <= max(_ROUNDING * abs(mean), 1 / LARGEST_TARGET):
            raise InputError(f'The target "{column}" is the same in every row, so there is nothing to learn.')
        is_amount, is_share = least >= 0, least >= 0 and most <= 1
        bounds = {"mean": mean, "lowest": 0.0 if is_amount else None, "highest": 1.0 if is_share else None}
        links = [Link(name="identity", centre=mean, unit=deviation, **bounds)]
        loss = "squared"
        if is_amount:
            # Effects that multiply could take an unusual row far beyond anything that was seen.
            links.append(Link(name="log", unit=mean, **bounds | {"highest": _rounded_up(most)}))
            skewness = spread.shares @ ((spread.values - mean) / deviation) ** 3
            loss = "poisson" if skewness > LEAST_SKEWNESS else loss
        if is_share:
            links.append(Link(name="logit", **bounds))
            loss = "logistic" if most >= LEAST_TOP_OF_A_SHARE else loss
        return cls(column=column, links={link.name: link for link in links}, loss=loss)

    def require_suited(self, spec: FitSpec) -> None:
        """Raise InputError if a loss was named whose range the target leaves."""
        for loss in spec.loss:
            if loss != "hinge" and LINKS[loss] not in self.links:
                fault = "above 1" if "log" in self.links else "below 0"
                raise InputError(
                    f'--loss {loss} is for {_NEEDS[loss]}, and the target "{self.column}" has values '
                    f"{fault}: mend those rows, or give --loss squared."
                )

    @property
    def metric(self) -> str:
        return "rmse"

    def table_losses(self, searching: bool) -> list[TableLoss]:
        other: TableLoss = "poisson" if self.loss == "squared" and "log" in self.links else "squared"
        return [self.loss, other] if searching else [self.loss]

    def output_name(self, output: int) -> str:
        return self.column

    def link(self, name: LinkName) -> Link:
        return self.links[name]

    def policy(self, spec: FitSpec, settings: CandidateSettings, held_out: OutOfFold | None) -> Policy:
        return Policy.of(spec).model_copy(update={"link": self.link(settings.link), "least_reason": None})

    def metrics(self, spec: FitSpec, held_out: OutOfFold) -> Metrics:
        return self.errors(held_out).metrics()

    def provisional_score(self, spec: FitSpec, metric: str, held_out: OutOfFold) -> float | None:
        return self.errors(held_out).metrics().get(metric)

    def errors(self, held_out: OutOfFold) -> Errors:
        link = self.link(held_out.settings.link)
        return _errors(held_out.examples, held_out.margins, link, held_out.folds.groups)

    def assess(
        self,
        spec: FitSpec,
        policy: Policy,
        held_out: OutOfFold,
        baseline: BaselineMargins,
        groups: Grouping,
        threads: int,
    ) -> Validated:
        errors = self.errors(held_out)
        evidence = _describe(errors, held_out.examples, baseline)
        protected = errors.of_protected(groups.protected)
        benchmark = held_out.benchmark and compare_predictions(errors, held_out.benchmark)
        return Validated(policy, errors.metrics(), evidence, protected, benchmark=benchmark)

    def test(self, scored: Scored, since: str) -> OutOfTime:
        errors = _errors_of(scored)
        return OutOfTime(
            since=since,
            rows=len(scored.examples),
            metrics=errors.metrics(),
            risk=errors.means(),
            prediction_bands=errors.bands(),
            benchmark=scored.benchmark and compare_predictions(errors, scored.benchmark),
            **dict.fromkeys(("approval_rate", "bad_rate", "calibration")),
        )

    def evaluate(self, scored: Scored, baseline: BaselineMargins | None, groups: Grouping) -> Evaluated:
        errors = _errors_of(scored)
        protected = errors.of_protected(groups.protected)
        segments = errors.of_segments(*groups.by) if groups.by else protected
        evidence = _describe(errors, scored.examples, baseline)
        benchmark = scored.benchmark and compare_predictions(errors, scored.benchmark)
        return Evaluated(errors.metrics(), evidence, errors.means(), protected, segments, benchmark)

    def rival(self, ours: Scored, theirs: Scored, model: str, version: int) -> Rival:
        new, old = _errors_of(ours), _errors_of(theirs)
        return Rival(
            model=model,
            version=version,
            **dict(new.compare(old)),
            changed=np.count_nonzero(new.predicted != old.predicted),
            now_right=np.count_nonzero(np.abs(new.misses) < np.abs(old.misses)),
            now_wrong=np.count_nonzero(np.abs(new.misses) > np.abs(old.misses)),
            moves=[],
            risk=old.means(),
        )

    def swap_sets(self, ours: Scored, theirs: Scored, ref: str) -> None:
        return None

    def cautions(self, validated: Examples) -> list[str]:
        if len(validated) < FEWEST_TELLING_ROWS:
            return [f"There are only {len(validated)} rows, so these figures are largely chance."]
        assert validated.numbers is not None
        shares = validated.weights / validated.weights.sum()
        return [*self._ruling_row(validated.numbers, shares), *self._stray_rows(validated.numbers, shares)]

    def _ruling_row(self, numbers: Floats, shares: Floats) -> Iterator[str]:
        squares = shares * (numbers - shares @ numbers) ** 2
        if numbers.min() < numbers.max() and (share := squares.max() / squares.sum()) > RULING_SHARE:
            yield (
                f'One row holds {share:.0%} of the variance of "{self.column}", so it sways these figures '
                "and every prediction: check that the most extreme target is not a mistake or a code."
            )

    def _stray_rows(self, numbers: Floats, shares: Floats) -> Iterator[str]:
        limits = {"outside 0 to 1": (numbers < 0) | (numbers > 1), "below 0": numbers < 0}
        for where, strays in limits.items():
            if 0 < shares @ strays <= STRAY_SHARE:
                yield (
                    f'"{self.column}" is {where} in {np.count_nonzero(strays):,} of {len(numbers):,} rows, '
                    f"so predictions can be {where} too: mend those rows if they must not be."
                )
                return

    def describe_gap(self, ref: str, risk: StatedRate) -> str:
        return (
            f"Predicted and observed differ: {ref} predicts {write_number(risk.stated)} on average, and the "
            f"mean in this file is {write_number(risk.observed)}."
        )


def _rounded_up(value: float) -> float:
    """Round up to one significant digit, so that a model's card does not quote its largest customer."""
    power = math.floor(math.log10(value))
    return float(f"{math.ceil(value / 10.0**power)}e{power}")


def _errors(examples: Examples, margins: Floats, link: Link | None, groups: Ints | None = None) -> Errors:
    assert link is not None
    assert examples.numbers is not None
    return Errors(examples.numbers, link.predictions(margins[:, 0]), examples.weights, groups)


def _errors_of(scored: Scored) -> Errors:
    return _errors(scored.examples, scored.policy.apply(scored.margins).margins, scored.policy.link)


def _describe(errors: Errors, examples: Examples, baseline: BaselineMargins | None) -> Evidence:
    plain = baseline and _errors(examples, baseline.margins, baseline.model.link, errors.groups)
    return Evidence(
        rows=len(examples),
        means=errors.means(),
        prediction_bands=errors.bands(),
        baseline=errors.compare(plain) if plain else None,
        mean_only=errors.compare(errors.of_the_mean()),
    )
