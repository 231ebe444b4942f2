"""The interfaces for origins, which rows are read from, and destinations, which scores are written to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, tzinfo
from typing import IO, TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self

from svmq.core.errors import UnreachableError, UsageError
from svmq.core.records import Json
from svmq.core.specs.outputs import StreamFormat
from svmq.core.specs.reading import ScoreColumns

if TYPE_CHECKING:
    import pyarrow as pa


class BrokenOffError(UnreachableError):
    """A delivery failed so late that its scores may be in place."""


class ScoresPart(NamedTuple):
    """Some rows of a job's scores, counted from 1. `read` gives them as a Parquet file, on any thread."""

    first_row: int
    rows: int
    read: Callable[[], bytes]


class OutgoingScores(Protocol):
    """A job's scores, in whichever form a destination wants them."""

    def tables(self) -> Iterator["pa.Table"]: ...

    def encoded(self, format: StreamFormat) -> Iterable[bytes]: ...

    def parts(self) -> Sequence[ScoresPart]: ...


@dataclass(frozen=True)
class OutputKind:
    """A kind of output file, such as scores or a report.

    `recognises` says whether an existing file is of this kind. `manifest` is the kind of its manifest, if it
    has one.
    """

    name: str
    recognises: Callable[[IO[bytes]], bool]
    manifest: "OutputKind | None" = None


@dataclass(frozen=True)
class Mark:
    """The state of a marker, which is a file or table that signals that an input is complete.

    For a file, `changed_at` is when it last changed. For a table, `dated` is the latest timestamp in it.
    """

    content: str
    changed_at: float | None = None
    dated: float | None = None


@dataclass(frozen=True)
class Place(ABC):
    """An origin or a destination. `address` is as the user wrote it, and creating a place does no I/O."""

    address: str

    # An absolute address of this kind begins with this.
    prefix: ClassVar[str]
    # This is True if access takes credentials, which a scheduler has and the API may lack.
    needs_keys: ClassVar[bool]

    def is_the_operators_own(self) -> bool:
        """Say whether the operator configured this address, as with a named database connection."""
        return False

    def __str__(self) -> str:
        return self.address

    def absolute(self) -> Self:
        """Return the same place, named so that it does not depend on the working folder."""
        return self

    def identity(self) -> str:
        """Return a canonical form of the address, which is the same however the place was written."""
        return self.address

    def is_same(self, other: "Place") -> bool:
        return self.identity() == other.identity()

    def is_under(self, root: "Place") -> bool:
        """Say whether this place is `root` or lies within it. `..` and links must not escape the root."""
        return type(root) is type(self) and self._is_under(root)

    @abstractmethod
    def _is_under(self, root: Self) -> bool: ...


class Origin(Place):
    # This is True if what is read is consistent even when the rows change meanwhile.
    copies_atomically: ClassVar[bool] = False

    def asking(self, query: str | None, day: date | None) -> Self:
        """Return the origin that holds the rows of `query`, with `day` for its `:date`."""
        if query is not None:
            raise UsageError(f"--query needs a database such as sql://dw for its input, not {self}.")
        return self

    def as_marker(self, zone: tzinfo) -> Mark | None:
        """Read this place as a marker that another input is complete. Return None until it arrives."""
        content = self.fingerprint()
        return None if content is None else Mark(content, changed_at=self.changed_at())

    def parquet_footer(self) -> bytes:
        """Return the footer of a Parquet file, which says where its row groups lie, or else no bytes."""
        return b""

    @property
    @abstractmethod
    def name(self) -> str:
        """The short name by which people tell their jobs' inputs apart."""

    @abstractmethod
    def fingerprint(self) -> str | None:
        """Return a text that changes whenever the rows do, or None while they have not arrived."""

    @abstractmethod
    def changed_at(self) -> float | None:
        """Return when the file last changed, or None for a table.

        This is ctime or S3's LastModified, since a copy can preserve an old mtime.
        """

    @abstractmethod
    def sha256(self) -> str:
        """Return the hash that the rows would have if a schedule read them now."""

    def scheduled_read(self) -> tuple[Generator[bytes, None, None], Callable[[], str] | None]:
        """Give the bytes for a schedule, and what then gives their hash unless it is that of the bytes."""
        return self.pieces(), None

    @abstractmethod
    def pieces(self) -> Generator[bytes, None, None]:
        """Yield the rows as the bytes of one file, for a client to upload."""


class Destination(Place):
    # This is True if the place holds the scores of many runs side by side, as a table does.
    accumulates: ClassVar[bool] = False

    def replacing(self, jobs: Sequence[str]) -> Self:
        """Return the same place, set to remove these jobs' scores at delivery. A file is replaced whole."""
        return self

    def check_fits(self, columns: ScoreColumns, patient: bool = True) -> None:
        """Refuse a place that could not take scores with these columns.

        Unless it is `patient`, this raises UnreachableError rather than wait long for a lock.
        """

    @abstractmethod
    def check_takes_scores(self) -> None:
        """Refuse an address that could never hold scores. This does no I/O."""

    def check_writable(self) -> None:
        """Refuse a place that is plainly not ready to be written."""

    def make_room(self) -> None:
        """Create the folders around this place. A schedule needs this, as its paths change with the date."""

    def written_with(self, kind: OutputKind) -> Sequence[tuple["Destination", OutputKind]]:
        """List every place that writing such an output here would change."""
        return [(self, kind)]

    @abstractmethod
    def holds_something_else(self, kind: OutputKind) -> bool:
        """Say whether writing here would destroy anything but an output of this kind, as svmq wrote it."""

    @abstractmethod
    def manifest(self) -> Json | None:
        """Return the manifest of the scores that a delivery would replace, if there are any."""

    @abstractmethod
    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        """Write the scores whole or not at all. Raises SupersededError if a newer job's are there.

        `last_check` is called when all is ready and nothing has changed yet. It may raise to stop there.
        Any failure but a BrokenOffError means that the scores did not arrive.
        """
