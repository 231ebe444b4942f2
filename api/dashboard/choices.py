"""What a form offers: models, and the options of an earlier job."""

from svmq.api.dashboard.forms import Values, values_of
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.registry import catalogue
from svmq.store.registry.succession import CHAMPION, withdrawals
from svmq.store.store import Store
from svmq.worker.kinds.table import kind_named


def options_of(job: Job) -> Values:
    """Return a job's options with all that it inherited, so that they do not depend on today's champion."""
    return values_of(kind_named(job.kind).spec.model_validate(job.spec))


def options_to_repeat(job: Job) -> Values:
    """Give the values that fill the form for running a job again with changes.

    They already include what a training inherited. The form therefore inherits nothing more, so that a field
    which is cleared stays clear. A training that never got to prepare its rows has only what was said.
    """
    values = options_of(job)
    if job.result is None and not job.plan.get("prepared"):
        return values
    return Values([*(item for item in values.multi_items() if item[0] != "unset"), ("fresh", "true")])


def model_names(store: Store) -> list[str]:
    with store.database.read() as session:
        return catalogue.model_names(session)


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
