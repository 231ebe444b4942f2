"""The checks that a scoring run must pass before it is published."""

from collections.abc import Mapping

from svmq.core.drift import Drift
from svmq.core.records import Record

LISTED_COLUMNS = 5


class Gates(Record):
    """The last three apply to a scheduled run, which is compared with the last one that was published."""

    max_rejects: float
    max_psi: float | None = None
    max_fall: float | None = None
    previous_rows: int | None = None
    previous_sha256: str | None = None

    def holds(self, rows: int, rejected: int, sha256: str, drift: Mapping[str, Drift]) -> list[str]:
        """Why the run must wait for a person. No sentence quotes a customer's value."""
        reasons = []
        if rejected > self.max_rejects * rows:
            reasons.append(
                f"{rejected:,} of {rows:,} rows ({rejected / rows:.1%}) were rejected, "
                f"and the limit is {self.max_rejects * 100:.4g}%."
            )
        if self.max_psi is not None:
            moved = sorted(
                (-d.psi, name) for name, d in drift.items() if d.significant and d.psi > self.max_psi
            )
            if moved:
                listed = ", ".join(f"{name} ({-psi:.2f})" for psi, name in moved[:LISTED_COLUMNS])
                more = f" and {len(moved) - LISTED_COLUMNS} more" if moved[LISTED_COLUMNS:] else ""
                reasons.append(f"PSI is above {self.max_psi:g} in {listed}{more}.")
        if (
            self.previous_rows
            and self.max_fall is not None
            and rows < (1 - self.max_fall) * self.previous_rows
        ):
            reasons.append(f"The file has {rows:,} rows, and the last run had {self.previous_rows:,}.")
        if sha256 == self.previous_sha256:
            reasons.append("The file is identical to the last run's.")
        return reasons
