"""The values that forms offer: the models to choose from, and an earlier job's options."""

from collections.abc import Sequence

from svmq.api.dashboard.forms import Values, values_of
from svmq.core.data.names import match_columns
from svmq.core.scorecard.options import split_columns
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.registry import catalogue
from svmq.store.registry.succession import CHAMPION, withdrawals
from svmq.store.store import Store
from svmq.worker.kinds.backtest.runs import card_of
from svmq.worker.kinds.table import kind_named


def options_of(job: Job) -> Values:
    """Return a job's options, including inherited ones, so they do not depend on the current champion."""
    return values_of(kind_named(job.kind).spec.model_validate(job.spec))


def options_to_repeat(job: Job) -> Values:
    """Give the values that fill the form for running a job again with changes.

    The values include any options that a training job inherited, so inheritance is turned off (`fresh`) and
    a field that the user clears stays empty. A job that never prepared its rows has inherited nothing yet,
    so its options are returned unchanged.
    """
    values = options_of(job)
    if job.result is None and not job.plan.get("prepared"):
        return values
    return Values([*(item for item in values.multi_items() if item[0] != "unset"), ("fresh", "true")])


def with_only_as_headers(values: Values, headers: Sequence[str]) -> Values:
    """Split and respell `only`, which a job keeps as it was typed, so that it ticks the right columns."""
    names = split_columns(values.getlist("only"), lambda name: bool(match_columns([name], headers)[name]))
    ticked = [("only", each) for name, its in match_columns(names, headers).items() for each in its or [name]]
    return Values([*(item for item in values.multi_items() if item[0] != "only"), *ticked])


def model_names(store: Store) -> list[str]:
    with store.database.read() as session:
        return catalogue.model_names(session)


def regression_names(store: Store) -> list[str]:
    """Name the models that predict a number. All of a model's versions have the same task."""
    with store.database.read() as session:
        return [
            name
            for name in catalogue.model_names(session)
            if any(
                card_of(session, name, number).task == "regression"
                for number in catalogue.version_numbers(session, name)[:1]
            )
        ]


def model_references(store: Store) -> dict[str, list[tuple[str, str]]]:
    """Map each model to the references to its versions, each with its label for a menu."""
    with store.database.read() as session:
        return {model: _references(session, model) for model in sorted(catalogue.model_names(session))}


def _references(session: Session, model: str) -> list[tuple[str, str]]:
    aliases = sorted(catalogue.aliases_of(session, model), key=lambda alias: alias != CHAMPION)
    withdrawn = withdrawals(session, model)
    return [
        *((model if alias == CHAMPION else f"{model}@{alias}", f"{model}, {alias}") for alias in aliases),
        *(
            (f"{model}:{number}", f"{model}, version {number}{', withdrawn' if number in withdrawn else ''}")
            for number in catalogue.version_numbers(session, model)
        ),
    ]
