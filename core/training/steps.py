"""The steps of a training, and what each one leaves for those that follow.

Candidates are named by their position: first those of the plan's grid, then those that were proposed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Protocol, TypeAlias

from pydantic import Field

from svmq.core.ensemble.candidates import Candidate
from svmq.core.parts.kinds import AnySettings
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.parts.trainer import Resources, Saved
from svmq.core.records import Record
from svmq.core.scorecard.narrowed import Narrowed
from svmq.core.specs.evidence import Metrics
from svmq.core.training.plan import TrainingPlan


class NarrowStep(Record):
    """Choose the columns and the bins of one fold or, with no `fold`, of the final model."""

    kind: Literal["narrow"] = "narrow"
    title: str
    fold: int | None


class FitStep(Record):
    """Fit the parts of some candidates for some classes. With no `fold`, all rows train.

    If they are blends, `lead` is the candidate that they began with. `piece` is as in `FitTask`.
    """

    kind: Literal["fit"] = "fit"
    title: str
    fold: int | None
    candidates: tuple[int, ...]
    settings: tuple[AnySettings, ...]
    classes: tuple[int, ...]
    lead: int | None
    piece: tuple[int, int] = (0, 1)


class BaselineStep(Record):
    kind: Literal["baseline"] = "baseline"
    title: str = "baseline"


class FingerprintStep(Record):
    """Hash the training rows of a range of `shards`."""

    kind: Literal["fingerprint"] = "fingerprint"
    title: str
    shards: tuple[int, int]


class ShortlistStep(Record):
    kind: Literal["shortlist"] = "shortlist"
    title: str = "check the columns"


class RankStep(Record):
    """Compare a search's candidates after one round of folds."""

    kind: Literal["rank"] = "rank"
    title: str = "rank"
    round: int
    candidates: tuple[int, ...]


class ProposeStep(Record):
    """Ask one kind of `part` which settings it would add to the candidate `base`."""

    kind: Literal["blend"] = "blend"
    title: str
    base: int
    part: str


class MixStep(Record):
    """Mix each proposed part with the candidate `base`, and choose among them on the `pilots`.

    `settings` is as in `Proposal`.
    """

    kind: Literal["mix"] = "mix"
    title: str = "choose the mix"
    base: int
    candidates: tuple[int, ...]
    pilots: tuple[int, ...]
    settings: int


class FinishStep(Record):
    """A scorecard is compared with the `rival`, which is the default model."""

    kind: Literal["register"] = "register"
    title: str = "register"
    winner: int
    rival: int | None = None


# These steps can run beside others.
SideStep: TypeAlias = NarrowStep | FitStep | BaselineStep | FingerprintStep
ClosingStep: TypeAlias = ShortlistStep | RankStep | ProposeStep | MixStep
Step: TypeAlias = SideStep | ClosingStep | FinishStep


class Stage(NamedTuple):
    """The `steps` may run side by side, and `closing` runs when all of them have ended."""

    steps: Sequence[SideStep]
    closing: ClosingStep | FinishStep


class FitSummary(Record):
    """What is known of a fit without loading its arrays. `PartFit` says what the fields mean.

    In a search, `provisional` has each candidate's score on this fold alone.
    """

    answered: int
    failure: str | None
    converged: bool
    provisional: tuple[float, ...]


class Shortlist(Record):
    """Every fold has its columns and bins.

    A `rival` is appended to the list of candidates. It has no constraint, and is fitted only on the `pilots`.
    """

    kind: Literal["shortlist"] = "shortlist"
    rival: Candidate | None = None
    pilots: tuple[int, ...] = ()


class Ranked(Record):
    """The metrics of candidate `at`, measured on `folds` folds.

    `costly` marks a blend that gains too little, or no more than chance could.
    """

    at: int
    metrics: Metrics
    folds: int
    costly: bool = False


class Ranking(Record):
    """Ranks one `round`, best first, and names those that go on. `failures` says why any failed."""

    kind: Literal["ranking"] = "ranking"
    round: int
    entries: tuple[Ranked, ...]
    failures: dict[int, str | None]
    advancing: tuple[int, ...]


class Proposal(Record):
    """The `blends` to try on the `pilots` folds. They are appended to the list of candidates.

    They are what a preview left of so many `settings`. If there are none, `cause` may tell the user why.
    """

    kind: Literal["proposal"] = "proposal"
    base: int
    blends: tuple[Candidate, ...] = ()
    pilots: tuple[int, ...] = ()
    settings: int = 1
    cause: str | None = None


class Selection(Record):
    """The `winner` among some blends and their `base`. `blends` has each one with its fitted mix.

    `cause` says why it won, as a clause for the user.
    """

    kind: Literal["selection"] = "selection"
    base: int
    pilots: tuple[int, ...]
    entries: tuple[Ranked, ...]
    failures: dict[int, str | None]
    blends: dict[int, Candidate]
    winner: int
    cause: str | None = None


# Every stage but the last closes with one of these.
Choice: TypeAlias = Annotated[Shortlist | Ranking | Proposal | Selection, Field(discriminator="kind")]


def list_candidates(plan: TrainingPlan, choices: Sequence[Choice]) -> list[Candidate]:
    candidates = [Candidate(settings=settings) for settings in plan.grid]
    for choice in choices:
        if isinstance(choice, Proposal):
            candidates += choice.blends
        elif isinstance(choice, Shortlist) and choice.rival:
            candidates.append(choice.rival)
        elif isinstance(choice, Selection):
            candidates = [choice.blends.get(at, candidate) for at, candidate in enumerate(candidates)]
    return candidates


@dataclass(frozen=True, eq=False)
class FinishedFit:
    step: FitStep
    summary: FitSummary
    load: Callable[[], Saved]


class Driver(Resources, Protocol):
    """Runs the steps, and keeps what those of earlier stages left, in the order of those steps."""

    def choices(self) -> list[Choice]: ...

    def fits(self) -> list[FinishedFit]: ...

    def fits_on(self, fold: int | None) -> list[FinishedFit]: ...

    def narrowed(self, fold: int | None) -> Narrowed:
        """Give a fold's columns and bins. They are chosen only if the plan `narrows`."""

    def baseline(self) -> Saved: ...

    def fingerprinted(self) -> list[Saved]: ...

    def binned(self) -> BinnedShards:
        """Give all the rows in the job's bins. There are bins only if the plan `needs_bins`."""
