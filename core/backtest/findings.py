"""The findings and the verdict that follow from a back-test's tests, in the words of each kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from svmq.core.backtest.checks import has_decayed, is_overstated, is_understated
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS
from svmq.core.specs.loss import Task
from svmq.core.specs.results import Finding, Period, Tested, TestedGrade, TestedVersion
from svmq.core.specs.wording import write_number

ANOTHER_UNIT = 20


class Findings(ABC):
    understated_in: ClassVar[str]
    decayed_in: ClassVar[str]

    def list_all(
        self, versions: Sequence[TestedVersion], periods: Sequence[Period], grades: Sequence[TestedGrade]
    ) -> list[Finding]:
        """List the findings on each version, latest first, and then on the periods and grades that fail."""
        found = [finding for tested in reversed(versions) for finding in self._of_version(tested)]
        months = periods if len(periods) > len(versions) else []
        failures = {
            self.understated_in: [_name(each) for each in months if is_understated(each, len(months))],
            self.decayed_in: [_name(each) for each in months if has_decayed(each, len(months))],
            f"{self.understated_in} grade": [
                each.grade for each in grades if is_understated(each, len(grades))
            ],
        }
        detail = "That is more than chance would give among so many tests."
        return found + [
            Finding("doubt", f"{words} {', '.join(names)}.", detail)
            for words, names in failures.items()
            if names
        ]

    def verdict(self, last: TestedVersion, findings: Sequence[Finding]) -> str:
        if fault := self._fault(last):
            return fault
        passed = "both tests" if last.metrics is None or last.rmse_p is not None else "the test of its mean"
        others = any(finding.tone in ("doubt", "bad") for finding in findings)
        return f"Version {last.version} passes {passed}{', but see the other findings' if others else ''}."

    @abstractmethod
    def _fault(self, last: TestedVersion) -> str | None:
        """Say why this version does not pass, and what to do."""

    @abstractmethod
    def _of_version(self, tested: TestedVersion) -> Iterator[Finding]: ...


class _OfClasses(Findings):
    understated_in = "Risk was understated in"
    decayed_in = "The ranking was weaker than at training in"

    def _fault(self, last: TestedVersion) -> str | None:
        who = f"Version {last.version}"
        if last.observed == 1:
            return (
                f"Every outcome of version {last.version} is bad, so it cannot be judged: "
                "list the good ones too."
            )
        if has_decayed(last):
            level = ", and it understates risk" if is_understated(last) else ""
            return f"{who} ranks worse than it did at training{level}: retrain it."
        remedy = "recalibrate it with `svmq models adjust --calibrate-on`"
        if is_understated(last):
            return f"{who} understates risk: {remedy}."
        if is_overstated(last):
            return f"{who} overstates risk: if these loans have had time to go bad, {remedy}."
        if round(min(last.observed, 1 - last.observed) * last.rows) < FEWEST_TELLING_ROWS:
            return f"{who} has too few outcomes of one kind to be judged yet."
        return None

    def _of_version(self, tested: TestedVersion) -> Iterator[Finding]:
        who = f"Version {tested.version}"
        detail = (
            f"It stated {tested.stated:.2%} for {tested.rows:,} outcomes, and {tested.observed:.2%} went bad "
            f"(Jeffreys {_write_p(tested)})."
        )
        if is_understated(tested):
            yield Finding("bad", f"{who} understated the risk.", detail)
        elif is_overstated(tested):
            yield Finding("doubt", f"{who} overstated the risk.", detail)
        else:
            yield Finding("good", f"{who} is not shown to have misstated the risk.", detail)
        if tested.auc is not None and tested.auc_p is not None:
            detail = f"Its AUC is {tested.auc:.4f}, against {tested.auc_at_training:.4f} at training "
            detail += f"(p {tested.auc_p:.3g})."
            if tested.thinned:
                detail += " Few refused rows have outcomes, so as few of training's were counted."
            if has_decayed(tested):
                yield Finding("bad", f"{who} ranks worse than it did.", detail)
            else:
                yield Finding("good", f"{who} is not shown to rank worse than it did.", detail)


class _OfANumber(Findings):
    understated_in = "Predictions were too low in"
    decayed_in = "Errors were larger than at training in"

    def _fault(self, last: TestedVersion) -> str | None:
        who = f"Version {last.version}"
        if last.mean_p is None:
            return f"{who} has too few outcomes to be judged yet."
        if is_understated(last) and 0 < ANOTHER_UNIT * last.stated < last.observed:
            return (
                f"The outcomes are over {ANOTHER_UNIT} times what version {last.version} predicted: "
                "check that they have the unit of its training, such as shares and not percentages."
            )
        if is_overstated(last):
            return f"{who} predicts too much: if these outcomes are final, retrain it."
        if is_understated(last):
            return f"{who} predicts too little: retrain it."
        return f"{who} has larger errors than it had at training: retrain it." if has_decayed(last) else None

    def _of_version(self, tested: TestedVersion) -> Iterator[Finding]:
        who = f"Version {tested.version}"
        if tested.mean_p is None or tested.metrics is None:
            return
        detail = (
            f"It predicted {write_number(tested.stated)} on average for {tested.rows:,} outcomes, and "
            f"{write_number(tested.observed)} was observed (t-test {_write_p(tested)})."
        )
        if is_understated(tested):
            yield Finding("bad", f"{who} predicted too little.", detail)
        elif is_overstated(tested):
            yield Finding("doubt", f"{who} predicted too much.", detail)
        else:
            yield Finding("good", f"{who} is not shown to be biased.", detail)
        detail = f"Its RMSE is {write_number(tested.metrics['rmse'])}"
        if tested.rmse_at_training is None:
            detail += ", and its training had weights or no validation, so there is none to compare with."
            yield Finding("plain", f"{who}'s errors were not tested.", detail)
            return
        detail += f", against {write_number(tested.rmse_at_training)} at training (p {tested.rmse_p:.3g})."
        if has_decayed(tested):
            yield Finding("bad", f"{who} has larger errors than it had.", detail)
        else:
            yield Finding("good", f"{who} is not shown to have larger errors than it had.", detail)


FINDINGS: dict[Task, Findings] = {"classification": _OfClasses(), "regression": _OfANumber()}


def _write_p(tested: Tested) -> str:
    p = tested.level_p
    assert p is not None
    return f"1 - p is {1 - p:.3g}" if is_overstated(tested) else f"p {p:.3g}"


def _name(period: Period) -> str:
    return f"{period.period} (version {period.version})"
