"""What every kind of target provides, so that the steps of a training need not ask which kind they have."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from svmq.core.arrays import Floats
from svmq.core.data.benchmarks import BenchmarkScores
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.data.table import Categories
from svmq.core.ensemble.settings import CandidateSettings
from svmq.core.evidence.baseline import Baseline
from svmq.core.model.held_out import HeldOut
from svmq.core.model.policy import Policy
from svmq.core.records import Record
from svmq.core.specs.evidence import BenchmarkComparison, Evidence, Metrics, OutOfTime, Rival, StatedRate
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.loss import LinkName, TableLoss
from svmq.core.specs.segments import Segment
from svmq.core.specs.swaps import SwapSets
from svmq.core.targets.link import Link


class OutOfFold(NamedTuple):
    """Some validated rows, and the `margins` that a candidate with these `settings` gave each in its fold."""

    examples: Examples
    folds: Folds
    margins: Floats
    settings: CandidateSettings
    benchmark: BenchmarkScores | None = None


class Scored(NamedTuple):
    """Some rows whose outcomes are known, and the `margins` of a finished model with this `policy`."""

    examples: Examples
    margins: Floats
    policy: Policy
    benchmark: BenchmarkScores | None = None


class BaselineMargins(NamedTuple):
    model: Baseline
    margins: Floats


@dataclass(frozen=True)
class Validated:
    """Holds the policy and the evidence that come from the out-of-fold margins."""

    policy: Policy
    metrics: Metrics = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    protected: list[Segment] = field(default_factory=list)
    held_out: HeldOut | None = None
    benchmark: BenchmarkComparison | None = None


@dataclass(frozen=True)
class Evaluated:
    """How a finished model did on a file. `segments` are those of --by, or else the `protected` groups."""

    metrics: Metrics
    evidence: Evidence
    risk: StatedRate | None
    protected: list[Segment]
    segments: list[Segment]
    benchmark: BenchmarkComparison | None


class Grouping(NamedTuple):
    """Each row's group in the `protected` columns, and in the one column of --by if there is one."""

    protected: Mapping[str, Categories]
    references: Mapping[str, str]
    by: tuple[str, Categories] | None = None


class Target(Record):
    """The `column` that a model predicts. A number has no `labels`."""

    column: str
    labels: tuple[str, ...] = ()

    @property
    @abstractmethod
    def metric(self) -> str:
        """Name the metric that a search ranks by unless it is given another."""

    @abstractmethod
    def table_losses(self, searching: bool) -> list[TableLoss]:
        """List the losses that lookup tables try unless others are named."""

    @abstractmethod
    def output_name(self, output: int) -> str:
        """Name one of the `output_classes`, for its certificate."""

    @abstractmethod
    def link(self, name: LinkName) -> Link | None:
        """Give the link of this name, which only a number has."""

    @abstractmethod
    def policy(self, spec: FitSpec, settings: CandidateSettings, held_out: OutOfFold | None) -> Policy:
        """Make the winner's policy. With --cv 0, no rows are `held_out`."""

    @abstractmethod
    def metrics(self, spec: FitSpec, held_out: OutOfFold) -> Metrics:
        """Measure a candidate, to compare it with others."""

    @abstractmethod
    def provisional_score(self, spec: FitSpec, metric: str, held_out: OutOfFold) -> float | None:
        """Measure a candidate quickly on one fold, for a live leaderboard, unless that fold cannot tell."""

    @abstractmethod
    def assess(
        self,
        spec: FitSpec,
        policy: Policy,
        held_out: OutOfFold,
        baseline: BaselineMargins,
        groups: Grouping,
        threads: int,
    ) -> Validated:
        """Gather the winner's evidence, and settle whatever of its policy depends on that."""

    @abstractmethod
    def test(self, scored: Scored, since: str) -> OutOfTime: ...

    @abstractmethod
    def evaluate(self, scored: Scored, baseline: BaselineMargins | None, groups: Grouping) -> Evaluated: ...

    @abstractmethod
    def rival(self, ours: Scored, theirs: Scored, model: str, version: int) -> Rival:
        """Compare our model with that version, on the same rows."""

    @abstractmethod
    def swap_sets(self, ours: Scored, theirs: Scored, ref: str) -> SwapSets | None:
        """Say whose approval changes from that version, which only a model of two classes can."""

    @abstractmethod
    def cautions(self, validated: Examples) -> list[str]:
        """Say why figures that were measured on these rows may mislead."""

    @abstractmethod
    def describe_gap(self, ref: str, risk: StatedRate) -> str:
        """Say that what a version stated differs from what was observed in a file."""
