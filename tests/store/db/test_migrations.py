"""What the first release left in a database, upgraded."""

import pytest
from alembic import command
from sqlalchemy import MetaData, delete, select
from sqlalchemy.exc import IntegrityError

from svmq.host.settings import Settings
from svmq.store.db import schema
from svmq.store.db.database import Database, now
from svmq.store.db.tables import Alias, AliasChange, Delivery, Job
from svmq.store.registry import succession
from svmq.store.registry.traffic import Bin, Sums, add_traffic, traffic_since

TRIAL = [("champion", "promote", 1), ("challenger", "canary", 2), ("fallback", "promote", 2)]
UNDONE = [("champion", "promote", 2), ("champion", "rollback", 1)]
HISTORIES = {
    "left": [*TRIAL, *UNDONE, ("challenger", "canary", 2)],
    "promoted-again": [*TRIAL, *UNDONE, ("champion", "promote", 2)],
    "restored": [*TRIAL, UNDONE[0], ("champion", "promote", 1), *UNDONE, ("champion", "rollback", 2)],
    "untouched": TRIAL,
}

# A scheduled job's state, its task's, and its run's if one points at it; and what is known of its scores.
FATES = {
    ("succeeded", "succeeded", "published"): "delivered",
    ("succeeded", "succeeded", "superseded"): "superseded",
    ("succeeded", "succeeded", "failed"): "pending",
    ("succeeded", "succeeded", None): "unknown",
    ("held", "succeeded", "held"): "pending",
    ("held", "succeeded", None): "pending",
    ("failed", "dead", None): "pending",
    ("failed", "discarded", None): "abandoned",
    ("cancelled", "cancelled", None): "abandoned",
}

# When the champion of the model "moved" changed, and to which version.
CHAMPIONS = {10: 1, 20: 2, 30: 1}
# What a caller asked for, the version that it got and when it was submitted; and whether that was a trial.
RUNS = {
    ("moved:1", 1, 5): True,
    ("moved:1", 1, 15): False,
    ("moved:2", 2, 15): True,
    ("moved@challenger", 2, 16): True,
    ("moved", 1, 20.001): False,
    ("moved:1", 1, 25): True,
    ("moved:2", 2, 25): False,
    ("moved:2", 2, 35): True,
}


@pytest.fixture(params=["sqlite", "postgresql"])
def upgraded(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    database, config = Database(Settings.load(home=tmp_path, database_url=url)), schema.alembic_config()
    with database.write() as session:
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "0001")
        fill(session)
    assert schema.upgrade(database) == "0001"
    yield database
    database.engine.dispose()


def fill(session):
    (old := MetaData()).reflect(session.connection())

    def add(table, **values):
        session.execute(old.tables[table].insert().values(values))

    for model, history in HISTORIES.items():
        add("models", name=model, created_at=0)
        for version in (1, 2):
            add("model_versions", model=model, version=version, card={}, file={}, created_by="", created_at=0)
        aliases = {}
        for alias, action, version in history:
            move = {"alias": alias, "version": version, "previous_version": aliases.get(alias)}
            add("alias_changes", model=model, action=action, actor="", reason="", created_at=0, **move)
            aliases[alias] = version
        for alias, version in aliases.items():
            add("aliases", model=model, alias=alias, version=version, share=0)
    sums = {"requests": 7, "failures": 1, "rows": 6, "positives": 2, "score_sum": 1.5}
    add("traffic", model="left", hour=int(now(session) // 3600), version=1, latency_step=0, **sums)
    fill_nights(add)


def fill_nights(add):
    add(
        "datasets",
        id="d",
        name="",
        sha256="",
        size=0,
        rows=0,
        layout={},
        chunks=[],
        uploaded_by="",
        created_at=0,
    )
    add(
        "schedules", name="n", spec={}, confined=False, paused=False, next_slot=0, created_by="", created_at=0
    )
    job = {"kind": "score", "model": "m", "dataset_id": "d", "spec": {"output": "/s.csv"}, "shadow": False}
    job |= {"submitted_by": "schedule:n", "busy_seconds": 0, "busy_until": 0, "created_at": 0}
    task = {"step": "", "title": "", "args": {}, "lane": "", "priority": 0, "not_before": 0, "failures": 0}
    run = {"schedule": "n", "input": "", "output": "/s.csv", "deadline": 0, "not_before": 0, "claimed": False}
    for slot, (job_state, task_state, run_state) in enumerate(FATES):
        add("jobs", id=str(slot), state=job_state, plan={"as_of": slot}, **job)
        add("tasks", job_id=str(slot), state=task_state, token=0, **task)
        if run_state:
            add("runs", job_id=str(slot), slot=slot, state=run_state, token=0, **run)
    for name, other in {"shadow": {"shadow": True}, "direct": {"submitted_by": "me"}}.items():
        add("jobs", id=name, state="succeeded", plan={}, **job | other)
    add("jobs", id="forgotten", state="succeeded", plan={"as_of": 0}, **job | {"created_at": -1})
    add("models", name="moved", created_at=0)
    for moment, version in CHAMPIONS.items():
        move = {"alias": "champion", "action": "promote", "version": version, "created_at": moment}
        add("alias_changes", model="moved", actor="", reason="", **move)
    for at, (ref, version, moment) in enumerate(RUNS):
        asked = {"model": "moved", "spec": {"model": ref}, "submitted_by": "me", "created_at": moment}
        add("jobs", id=f"run-{at}", state="succeeded", plan={}, version=version, **job | asked)


def test_an_old_run_is_a_trial_unless_it_was_scheduled_or_its_version_was_champion_then(upgraded):
    with upgraded.read() as session:
        trials = dict(session.execute(select(Job.id, Job.trial)).all())

    assert [trials[f"run-{at}"] for at in range(len(RUNS))] == list(RUNS.values())
    assert trials["shadow"]
    assert not any(trials[str(slot)] for slot in range(len(FATES)))


def test_scores_were_replaced_if_a_later_job_of_their_slot_was_delivered(upgraded):
    with upgraded.read() as session:
        found = dict(session.execute(select(Delivery.job_id, Delivery.replaced_by)).all())

    assert {job: rerun for job, rerun in found.items() if rerun} == {"forgotten": "0"}


def test_each_scheduled_job_gets_the_delivery_that_its_run_can_vouch_for(upgraded):
    with upgraded.read() as session:
        found = session.scalars(
            select(Delivery).where(Delivery.job_id != "forgotten").order_by(Delivery.slot)
        ).all()

    assert [delivery.state for delivery in found] == list(FATES.values())
    # Nothing says any more that a removed schedule was a local user's.
    assert [delivery.confined for delivery in found] == [run is None for *_, run in FATES]
    assert {(each.schedule, each.output, each.ended_at) for each in found} == {("n", "/s.csv", None)}


def test_only_versions_that_are_still_withdrawn_lose_their_aliases(upgraded):
    with upgraded.read() as session:
        aliases = {model: {} for model in HISTORIES}
        for alias in session.scalars(select(Alias)):
            aliases[alias.model][alias.alias] = alias.version
        withdrawn = [list(succession.withdrawals(session, model)) for model in HISTORIES]
        added = session.scalars(select(AliasChange).filter_by(action="remove").order_by("id")).all()

    assert aliases == {
        "left": {"champion": 1},
        "promoted-again": {"champion": 2, "challenger": 2, "fallback": 2},
        "restored": {"champion": 2, "challenger": 2, "fallback": 2},
        "untouched": {"champion": 1, "challenger": 2, "fallback": 2},
    }
    assert withdrawn == [[2], [], [1], []]
    assert [(change.model, change.action, change.alias, change.version) for change in added] == [
        ("left", "remove", "challenger", 2),
        ("left", "remove", "fallback", 2),
    ]
    with pytest.raises(IntegrityError, match="append-only"), upgraded.write() as session:
        session.execute(delete(AliasChange))


def test_old_traffic_is_kept_and_refusals_add_to_it(upgraded):
    with upgraded.write() as session:
        add_traffic(session, {Bin("left", 1, 0): Sums(requests=1, refused=1, rejected_rows=3)})
        (seen,) = traffic_since(session, "left", now(session) - 7200)

    assert (seen.requests, seen.failures, seen.rows, seen.refused, seen.rejected_rows) == (8, 1, 6, 1, 3)
