"""The published runs that a back-test searches, and the day of each."""

from collections import Counter
from datetime import UTC, date, datetime

from svmq.core.data.labels import label_key
from svmq.core.errors import InputError
from svmq.core.model.card import ModelCard
from svmq.core.records import Record
from svmq.core.specs.jobs import BacktestSpec
from svmq.store.db.database import Session
from svmq.store.ledger.published import Publication, latest_tried_version, runs_to_backtest
from svmq.store.registry import versions


class PublishedRun(Record):
    job: str
    version: int
    day: date
    rows: int


def list_runs(session: Session, spec: BacktestSpec) -> tuple[list[PublishedRun], list[str]]:
    """List the runs to search in order of time, with notes on why any others were left out.

    Raises InputError if there are none.
    """
    name = versions.get_model(session, versions.model_name(spec.model)).name
    only = None if spec.model == name else versions.resolve(session, spec.model).version
    dated = [(_day_of(job), job) for job in runs_to_backtest(session, name, only)]
    dated = [(day, job) for day, job in dated if (spec.since or day) <= day <= (spec.until or day)]
    dated.sort(key=lambda each: (each[0], each[1].as_of or each[1].created_at))
    cards = {
        job.version: card_of(session, name, job.version)
        for job in {job.version: job for _, job in dated}.values()
    }
    runs, passed_over = [], Counter[str]()
    for day, job in dated:
        if fault := _fault(job, cards[job.version], cards[dated[-1][1].version]):
            passed_over[fault] += 1
        else:
            runs.append(PublishedRun(job=job.id, version=job.version, day=day, rows=job.rows))
    notes = [
        f"{count:,} of the published runs could not be searched, as {fault}."
        for fault, count in passed_over.items()
    ]
    tried = latest_tried_version(session, name) if only is None else None
    if not runs and not notes:
        lack = "made no decisions" if tried else "published no scores"
        window = " in that window" if spec.since or spec.until else ""
        notes.append(f"{spec.model} has {lack}{window}, so there is nothing to test.")
    if tried:
        notes.append(f"Trial runs are left out. To include a version's, name it, as in {name}:{tried}.")
    if not runs:
        raise InputError(" ".join(notes))
    return runs, notes


def card_of(session: Session, name: str, version: int | None) -> ModelCard:
    return ModelCard.model_validate(versions.resolve(session, f"{name}:{version}").card)


def _day_of(job: Publication) -> date:
    """Date a run by its `--as-of` day, or else by its slot, or else by the day on which it was published."""
    if job.day:
        return date.fromisoformat(job.day)
    if not job.as_of and job.released:
        return datetime.fromisoformat(job.released["at"]).astimezone(UTC).date()
    return datetime.fromtimestamp(job.as_of or job.finished_at or job.created_at, UTC).date()


def _fault(job: Publication, card: ModelCard, latest: ModelCard) -> str | None:
    faults = {
        "their scores were pruned": job.pruned_at is not None,
        "they had no id column": job.id_column is None,
        "their version has more than two classes": len(card.labels) > 2,
        "their version gives no probabilities": bool(card.labels) and card.policy.calibration is None,
        "their version has other labels than the latest": [*map(label_key, card.labels)]
        != [*map(label_key, latest.labels)],
    }
    return next((fault for fault, found in faults.items() if found), None)
