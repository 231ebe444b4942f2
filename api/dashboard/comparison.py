"""What would change for applicants if a version took over from the champion."""

from collections.abc import Iterator
from typing import NamedTuple

from svmq.api.report.wording import percent
from svmq.api.views.privacy import card_shown_to
from svmq.core.model.card import ModelCard
from svmq.core.model.differences import find_differences
from svmq.core.specs.differences import ChangedSetting
from svmq.store.access.keys import Caller
from svmq.store.db.tables import ModelVersion

# The page shows a warning if the two approval rates differ by at least this much.
NOTABLE_SHIFT = 0.02


class Rates(NamedTuple):
    approved: float | None
    bad_among_approved: float | None
    stated_risk: float | None


class Comparison(NamedTuple):
    """How a version differs from the champion. `same_rows` names the data, if both were measured on it."""

    champion: int
    version: int
    before: Rates
    after: Rates
    same_rows: str | None
    changes: list[ChangedSetting]
    new_columns: tuple[str, ...]
    dropped_columns: tuple[str, ...]

    @property
    def shifts_approvals(self) -> bool:
        before, after = self.before.approved, self.after.approved
        return before is not None and after is not None and abs(after - before) >= NOTABLE_SHIFT


def compare(champion: ModelVersion, rival: ModelVersion, caller: Caller) -> Comparison:
    old, new = (card_shown_to(caller, each) for each in (champion, rival))
    if measured := _both_policies(new, champion.version):
        before, after, rows = measured
    elif measured := _both_policies(old, rival.version):
        after, before, rows = measured
    else:
        before, after, rows = _own_rates(old), _own_rates(new), None
    found = find_differences(new, old, champion.ref)
    titles = ("Approves", "Bad rate among the approved", "Mean stated risk")
    rates = [
        ChangedSetting(name=title, was=_in_words(was), now=_in_words(now))
        for title, was, now in zip(titles, before, after, strict=True)
        if _in_words(was) != _in_words(now)
    ]
    changes = [*rates, *found.settings, *_other_changes(old, new)]
    return Comparison(
        champion.version,
        rival.version,
        before,
        after,
        rows,
        changes,
        found.new_columns,
        found.dropped_columns,
    )


def _both_policies(card: ModelCard, parent: int) -> tuple[Rates, Rates, str | None] | None:
    """If `card` was adjusted from `parent`, return the rates before and after, and their data's name."""
    if not ((made := card.adjusted) and made.version == parent and made.before and made.after):
        return None
    before, after = (Rates(its.approval_rate, its.bad_rate, its.stated) for its in (made.before, made.after))
    return before, after, made.rows


def _own_rates(card: ModelCard) -> Rates:
    approvals, bands = card.evidence.approvals(), card.positive and card.evidence.calibration
    stated = sum(b.predicted * b.rows for b in bands) / sum(b.rows for b in bands) if bands else None
    return Rates(approvals["approval_rate"], approvals["bad_rate"], stated)


def _other_changes(old: ModelCard, new: ModelCard) -> Iterator[ChangedSetting]:
    if old.data.sha256 != new.data.sha256:
        was, now = (f"{card.data.name}, {card.data.rows:,} rows" for card in (old, new))
        yield ChangedSetting(name="Trained on", was=was, now=now if now != was else f"another {now}")
    elif old.policy.calibration != new.policy.calibration and (old.adjusted or new.adjusted):
        was, now = _calibration(old), _calibration(new)
        yield ChangedSetting(name="Calibration", was=was, now=now if now != was else "another")
    reworded = set(old.policy.reason_codes) ^ set(new.policy.reason_codes)
    if reworded and old.policy.reason_codes and new.policy.reason_codes:
        columns = ", ".join(sorted({each.column for each in reworded}))
        yield ChangedSetting(name="Wording of reasons", was="as it is", now=f"differs for {columns}")


def _calibration(card: ModelCard) -> str:
    if card.policy.calibration is None:
        return "none"
    if card.adjusted and card.adjusted.data:
        return f"fitted on {card.adjusted.data.name}"
    rate = card.policy.calibrated_rate
    return "from training" if rate is None else f"for a bad rate of {percent(rate)}"


def _in_words(share: float | None) -> str:
    return "not measured" if share is None else percent(share)
