"""The checks that a scoring run must pass before it is published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from svmq.core.monitoring.repeats import Repeats
from svmq.core.records import Record
from svmq.core.specs.segments import DriftReport, Watched

LISTED_COLUMNS = 5
MOST_BLANK_IDS = 0.1


@dataclass(frozen=True)
class RunFacts:
    """What the gates judge.

    `unfamiliar` and `piled` map each column that is over the limit to a row count: of out-of-range values,
    and of values that seem overwritten with a constant.
    """

    rows: int
    rejected: int
    sha256: str
    drift: DriftReport = field(default_factory=DriftReport)
    unfamiliar: Mapping[str, int] = field(default_factory=dict)
    piled: Mapping[str, int] = field(default_factory=dict)
    blank_ids: int = 0
    repeats: Repeats | None = None
    last_line_ended: bool = True
    last_row_sound: bool = True


class Gates(Record):
    """The limits that a run must meet. A `scheduled` run is also compared with the last published one."""

    max_rejects: float
    max_unfamiliar: float = 1.0
    max_psi: float | None = None
    scheduled: bool = False
    max_fall: float | None = None
    previous_rows: int | None = None
    previous_sha256: str | None = None
    previous_last_line_ended: bool = False
    previous_rows_per_id: float | None = None
    previous_copies_per_row: float | None = None

    def holds(self, run: RunFacts) -> list[str]:
        """List the reasons why the run must wait for a person. None quotes a customer's value."""
        reasons = []
        if run.rejected > self.max_rejects * run.rows:
            reasons.append(
                f"{run.rejected:,} of {run.rows:,} rows ({run.rejected / run.rows:.1%}) were rejected, "
                f"and the limit is {self.max_rejects * 100:.4g}%."
            )
        limit = f"the limit is {self.max_unfamiliar * 100:.4g}%"
        if run.unfamiliar:
            reasons.append(
                f"Values are unlike those in training in {_shares(run.unfamiliar, run.rows)}, and {limit}: "
                "check the feed's units, codes, gaps and encoding."
            )
        if run.piled:
            reasons.append(
                f"Numbers pile up on one value, far more than in training, in "
                f"{_shares(run.piled, run.rows)}, and {limit}: "
                "check whether the feed was filled with zeros or a default."
            )
        if self.max_psi is not None:
            past = [
                each
                for each in run.drift.watched()
                if each.drift.significant and each.drift.psi > self.max_psi
            ]
            moved = [f"{_name(each)} ({each.drift.psi:.2f})" for each in past]
            if moved:
                reasons.append(f"PSI is above {self.max_psi:g} in {_listed(moved)}.")
        return reasons + self._holds_of_a_scheduled_run(run)

    def _holds_of_a_scheduled_run(self, run: RunFacts) -> list[str]:
        reasons = []
        if (
            self.previous_rows
            and self.max_fall is not None
            and run.rows < (1 - self.max_fall) * self.previous_rows
        ):
            reasons.append(f"The file has {run.rows:,} rows, and the last run had {self.previous_rows:,}.")
        if run.sha256 == self.previous_sha256:
            reasons.append("The file is identical to the last run's.")
        # Some programs never end their last line, so that alone shows nothing.
        cut_short = not run.last_line_ended and (self.previous_last_line_ended or not run.last_row_sound)
        if self.scheduled and cut_short:
            reasons.append("The file ends in the middle of a row, so its copy may have stalled.")
        if self.scheduled and run.blank_ids > MOST_BLANK_IDS * run.rows:
            reasons.append(f"{run.blank_ids:,} of {run.rows:,} rows have no id.")
        usual = self.previous_rows_per_id
        if run.repeats and run.repeats.show_a_second_load(usual, self.previous_copies_per_row):
            before = "" if usual is None else f", where the last run had {usual:.3g}"
            reasons.append(
                f"Ids repeat, with {run.repeats.ids.mean:.3g} rows for each{before}: check whether the input "
                "was loaded twice."
            )
        return reasons


def _name(watched: Watched) -> str:
    return watched.name if watched.column is None else f'column "{watched.column}"'


def _shares(rows_by_column: Mapping[str, int], rows: int) -> str:
    worst = sorted(rows_by_column, key=lambda name: -rows_by_column[name])
    return _listed([f'column "{name}" ({rows_by_column[name] / rows:.0%} of rows)' for name in worst])


def _listed(entries: Sequence[str]) -> str:
    more = f" and {len(entries) - LISTED_COLUMNS} more" if entries[LISTED_COLUMNS:] else ""
    return ", ".join(entries[:LISTED_COLUMNS]) + more
