"""Rolling back a model's champion."""

from svmq.api.views.jobs import summarise_jobs
from svmq.api.views.models import AliasChangeView
from svmq.api.views.promotions import Rollback, RolledBack
from svmq.store.access.keys import Caller
from svmq.store.ledger import published
from svmq.store.registry import objections, rollback, versions
from svmq.store.store import Store


def roll_back(store: Store, caller: Caller, ref: str, asked: Rollback) -> RolledBack:
    """Withdraw the champion and restore the one before it.

    A rollback is for emergencies, so what would stop a promotion is only a warning here.
    """
    with store.database.write() as session:
        versions.lock_model(session, name := versions.model_name(ref))
        warnings = objections.rollback_warnings(session, name)
        change = rollback.roll_back(session, ref, caller.name, asked.reason.strip())
        withdrawn = (change.model, change.previous_version)
        return RolledBack(
            **dict(AliasChangeView.model_validate(change)),
            runs=summarise_jobs(session, published.runs_published_by(session, *withdrawn)),
            pending=summarise_jobs(session, published.runs_pending_with(session, *withdrawn)),
            warnings=warnings,
        )
