"""Counting the rows that could not be used, and refusing a file that has too many."""

from collections.abc import Sequence
from typing import Protocol

from svmq.core.errors import InputError
from svmq.core.records import Record
from svmq.core.specs.results import Rejection
from svmq.store.rows.remarks import LISTED_REJECTIONS, Remarks


class _Rows(Protocol):
    @property
    def start(self) -> int:
        """The position in the file of the first of these rows, counted from 0."""


class RowCounts(Record):
    """How many rows of one shard, or of a whole file, were used and how many were not."""

    scored: int
    rejected: int
    rejections: list[Rejection]

    @classmethod
    def of(cls, remarks: Remarks, rows: _Rows, id_column: str | None) -> "RowCounts":
        rejected = len(remarks.rejected)
        return RowCounts(
            scored=len(remarks.cells) - rejected,
            rejected=rejected,
            rejections=remarks.first_rejections(rows.start, id_column),
        )

    @classmethod
    def total(cls, counts: Sequence["RowCounts"]) -> "RowCounts":
        return RowCounts(
            scored=sum(counted.scored for counted in counts),
            rejected=sum(counted.rejected for counted in counts),
            rejections=[found for counted in counts for found in counted.rejections][:LISTED_REJECTIONS],
        )

    def refuse_past(self, most: float, name: str) -> None:
        if self.rejected > most * (rows := self.scored + self.rejected) or not self.scored:
            first, counted = self.rejections[0], f"{self.rejected:,} of {rows:,} rows cannot be used"
            raise InputError(
                f"{name}, row {first.row}, {first.cause.rstrip('.')}; {counted}, more than --max-rejects "
                f"allows ({most:.4g}): mend them, or see --missing and --categorical.",
                f"{counted}, more than --max-rejects allows.",
            )
