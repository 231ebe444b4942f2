"""The interface that each kind of part's trainer implements, with its inputs and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, NoReturn, Protocol, TypeVar

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.training_rows import TrainingRows
from svmq.core.model.predictor import Predictor
from svmq.core.parts.settings import Settings
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.specs.certificates import Fit
from svmq.core.specs.jobs import FitSpec, SearchSpec
from svmq.core.specs.loss import LinkName

if TYPE_CHECKING:
    from svmq.core.targets.target import Target

S = TypeVar("S", bound=Settings)

# A search compares candidates within this share of its time budget, and keeps the rest to refit the winner.
COMPETITION_BUDGET_SHARE = 0.75
OUT_OF_TIME = "The search ran out of time: raise --time-budget."
HURRIED = "The job ran short of time, so the model may be simpler than it could be: raise --time-budget."


class Saved(NamedTuple):
    """What one step leaves for another: a value that JSON can hold, and plain arrays."""

    header: Any
    arrays: Mapping[str, Array]


class Resources(Protocol):
    """The cores, memory and time that a driver gives to one step."""

    @property
    def threads(self) -> int: ...

    @property
    def cache_mb(self) -> float: ...

    def seconds_used(self) -> float:
        """Give the working time that the whole training has taken so far."""

    def report(self, gap: float, iterations: int, gap_name: str = "KKT gap") -> None:
        """Report the solver's progress, for display to users."""

    def should_pause(self) -> bool: ...

    def pause(self, header: Any, arrays: Mapping[str, Array]) -> NoReturn:
        """End this run of the step. The next run gets these values from `resume`."""

    def resume(self) -> Saved | None: ...


@dataclass(frozen=True)
class FitTask(Generic[S]):
    """A request to fit some `classes`, each against the rest, under each of the `settings`.

    With no `fold`, all rows train. Nothing may be learned from the label of any row but the `training_rows`.
    `binned` gives all the rows in the bins of the job's lookup tables, which no label chose. `lead` gives the
    leading part of a blend as it was fitted on the same rows, and `leads_a_blend` says that another part will
    ask for this one in that way. If the file `is_counted`, each of its rows is repeated once for each case
    that it stands for. A `target` that is a number has no labels, and one output, numbered 0. `piece` is
    (i, n) if this is the i-th of n tasks that share one fit. A part that joins a regression must give
    its margins on the scale of the `lead_link`. `shapes` is as in `Narrowed`.
    """

    spec: FitSpec
    rows: TrainingRows
    fold: int | None
    classes: tuple[int, ...]
    settings: Sequence[S]
    resources: Resources
    binned: Callable[[], BinnedShards]
    lead: Callable[[], Predictor]
    leads_a_blend: bool
    is_counted: bool
    target: "Target"
    piece: tuple[int, int] = (0, 1)
    lead_link: LinkName = "identity"
    shapes: Mapping[str, Ints] = field(default_factory=dict)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.rows.outline.labels

    @property
    def training_rows(self) -> Ints:
        return self.rows.folds.training_rows(self.fold)

    @property
    def is_competing(self) -> bool:
        """Return whether this is a search's validation fit, which is dropped if it fails or runs late."""
        return isinstance(self.spec, SearchSpec) and self.fold is not None

    def is_out_of_time(self) -> bool:
        share = COMPETITION_BUDGET_SHARE if self.is_competing else 1
        return self.resources.seconds_used() > share * self.spec.time_budget


@dataclass(frozen=True)
class PartFit:
    """What a fit gives back.

    A fit on all rows has `saved` what `Trainer.load` needs. A fold's fit has its `margins`, indexed by class,
    settings and held-out row. Only the first `answered` settings were fitted, and `failure` says why the
    rest were not. If the margins cover only some of the held-out rows, `places` says which.
    """

    saved: Saved | None = None
    margins: Floats | None = None
    answered: int = 1
    failure: str | None = None
    converged: bool = True
    places: Ints | None = None


class Trainer(ABC, Generic[S]):
    """Fits one kind of part. How its work is cut into steps depends on the job alone, so results repeat."""

    @abstractmethod
    def fit(self, task: FitTask[S]) -> PartFit:
        """Fit the part. A long fit asks `should_pause` every few seconds."""

    @abstractmethod
    def load(self, saved: Sequence[Saved]) -> tuple[Predictor, list[Fit]]:
        """Join the fits of all classes and pieces into one predictor, and give each class's certificate."""

    def shared_work(self, settings: S) -> Hashable:
        """Return a grouping key. Adjacent candidates with equal keys are fitted together in one step."""
        return settings

    def rows_fitted(self, rows: int, outputs: int) -> int:
        """Say how many of the training rows one task sees."""
        return rows

    def pieces(self, rows: int, outputs: int) -> int:
        """Say into how many independent tasks each fit is cut. Each scores its own share of held-out rows."""
        return 1

    def title(self, settings: S, among_others: bool) -> str:
        """Return a short name for the fit, to show in its task's title. The name may be empty."""
        return settings.kind

    def options_used(self) -> tuple[str, ...]:
        """Name the job's options, beyond the settings, that a model of this part alone depends on."""
        return ()

    def notes(self, winner: S, grid: Sequence[Settings], hurried: bool) -> list[str]:
        """Give any cautions about a model that this part leads. It is `hurried` if time ran short."""
        return [HURRIED] if hurried else []


class Companion(Trainer[S]):
    """Fits a kind of part that the default recipe tries to add to its model."""

    @abstractmethod
    def propose(self, task: FitTask[S]) -> list[S]:
        """Give the settings to try, if any. The task is on all rows, and has no settings yet."""

    def preview_pieces(self, rows: int, outputs: int) -> int:
        """Return n to have the settings narrowed down first on one of n pieces of a fold, or else 0.

        That one task is given all the proposed settings, whatever work they share.
        """
        return 0

    def certify_beside(self, others: Fit, own: Fit) -> Fit:
        """Add this part's certificate to that of the rest of a blend."""
        return others.model_copy(update={"converged": others.converged and own.converged})
