"""Withholding outcomes. A caller below the review role must not learn any single customer's outcome."""

from typing import NamedTuple

from svmq.core.backtest.disclosure import is_exposed, public_backtest
from svmq.core.evidence.disclosure import FEWEST_PUBLIC_ROWS, public_assessment
from svmq.core.model.card import ModelCard
from svmq.core.records import Json
from svmq.core.specs.results import AssessedResult, BacktestResult, JobResult
from svmq.core.specs.roles import Role
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Job, ModelVersion
from svmq.worker.kinds.table import kind_named

_WITHHELD = (
    "This result would give away single customers' outcomes, as it has few rows or only one outcome. "
    "Seeing it needs a key with the review role."
)
_IN_PART = (
    "The outcomes of some groups are left out, as they would give away single customers'. "
    "Seeing them needs a key with the review role."
)
_COUNTS = {*JobResult.model_fields, "task", "scored", "runs", "matched", "unmatched", "repeated", "open"}


class PublicResult(NamedTuple):
    """A result as a caller may see it. If `withheld` gives a reason, only the counts of rows are left."""

    result: Json
    withheld: str | None = None


def sees_outcomes(caller: Caller) -> bool:
    return caller.role.includes(Role.REVIEW)


def card_shown_to(caller: Caller, version: ModelVersion) -> ModelCard:
    card = ModelCard.model_validate(version.card)
    return card if sees_outcomes(caller) else public_assessment(card)


def result_shown_to(caller: Caller, job: Job, stored: Json) -> PublicResult:
    """Return the redacted result that is shown to a caller who may not handle the job (see `may_handle`)."""
    record = kind_named(job.kind).result
    public = record.public_part(stored)
    if sees_outcomes(caller) or not issubclass(record, AssessedResult | BacktestResult):
        return PublicResult(public)
    whole = record.model_validate(public)
    shown: AssessedResult | BacktestResult
    if isinstance(whole, BacktestResult):
        exposed, shown = is_exposed(whole), public_backtest(whole)
        named_groups = {"versions", "periods", "grades"}
    else:
        rows = whole.evidence.rows
        exposed, shown = rows is not None and rows < FEWEST_PUBLIC_ROWS, public_assessment(whole)
        named_groups = {"protected", "characteristics", "swap_sets"}
    if exposed:
        counts = {name: value for name, value in public.items() if name in _COUNTS}
        return PublicResult(counts | {"notes": [_WITHHELD]}, _WITHHELD)
    changed = {name for name, value in shown if value != getattr(whole, name)}
    public |= dict.fromkeys(changed) | shown.model_dump(mode="json", include=changed)
    if changed & named_groups or shown.evidence.grades != whole.evidence.grades:
        public["notes"] = [*whole.notes, _IN_PART]
    return PublicResult(public)
