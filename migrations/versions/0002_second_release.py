"""Everything that changed after release 0.1.0."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from svmq.store.db.database import Now

revision = "0002"
down_revision = "0001"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _count_refusals()
    _watch_inputs()
    _let_slots_keep_their_zone()
    _give_jobs_their_lanes()
    _take_aliases_off_withdrawn_versions()
    _record_deliveries()
    _keep_acknowledgements()


def _keep_acknowledgements() -> None:
    op.create_table(
        "acknowledgements",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("subject", "headline", "actor")),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("subject", name="pk_acknowledgements"),
    )


def _count_refusals() -> None:
    for name in ("refused", "rejected_rows"):
        op.add_column("traffic", sa.Column(name, BIG, nullable=False, server_default="0"))


def _give_jobs_their_lanes() -> None:
    op.add_column("jobs", sa.Column("lane", sa.Text(), nullable=False, server_default="training"))
    op.add_column("jobs", sa.Column("priority", BIG, nullable=False, server_default="30"))
    op.add_column("jobs", sa.Column("refusal", sa.Text()))
    jobs = sa.table("jobs", *map(sa.column, ("kind", "lane", "priority")))
    for kind, lane, priority in (
        ("score", "scoring", 10),
        ("evaluate", "scoring", 20),
        ("search", "training", 40),
    ):
        op.execute(jobs.update().where(jobs.c.kind == kind).values(lane=lane, priority=priority))


def _watch_inputs() -> None:
    for name in ("watch_at", "watch_until", "input_changed_at"):
        op.add_column("runs", sa.Column(name, sa.Double()))
    op.create_index("ix_runs_watch_at", "runs", ["watch_at"])


def _let_slots_keep_their_zone() -> None:
    op.add_column("runs", sa.Column("timezone", sa.Text()))


def _take_aliases_off_withdrawn_versions() -> None:
    """A version is withdrawn if it was rolled back, and has been given no alias since."""
    connection, metadata = op.get_bind(), sa.MetaData()
    aliases, changes = (
        sa.Table(name, metadata, autoload_with=connection) for name in ("aliases", "alias_changes")
    )
    withdrawn = set()
    for change in connection.execute(sa.select(changes).order_by(changes.c.id)).all():
        if change.version != change.previous_version:
            withdrawn.discard((change.model, change.version))
            if change.action == "rollback":
                withdrawn.add((change.model, change.previous_version))
    for held in connection.execute(sa.select(aliases).order_by(aliases.c.model, aliases.c.alias)).all():
        if (held.model, held.version) in withdrawn:
            connection.execute(aliases.delete().filter_by(model=held.model, alias=held.alias))
            removal = changes.insert().values(
                model=held.model,
                alias=held.alias,
                action="remove",
                version=held.version,
                previous_version=held.version,
                actor="svmq db upgrade",
                reason="The version was rolled back.",
                created_at=Now(),
            )
            connection.execute(removal)


def _record_deliveries() -> None:
    deliveries = op.create_table(
        "deliveries",
        sa.Column("id", BIG, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("schedule", sa.Text(), nullable=False),
        sa.Column("slot", sa.Double(), nullable=False),
        sa.Column("output", sa.Text(), nullable=False),
        sa.Column("confined", sa.Boolean(), nullable=False),
        sa.Column("overwrite", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("token", BIG, nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("claimed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_deliveries_job_id"),
        sa.UniqueConstraint("job_id", name="uq_deliveries_job_id"),
    )
    for columns in (["state"], ["schedule", "slot"], ["output", "slot"]):
        op.create_index(f"ix_deliveries_{'_'.join(columns)}", "deliveries", columns)

    connection, metadata = op.get_bind(), sa.MetaData()
    jobs, tasks, runs, schedules = (
        sa.Table(name, metadata, autoload_with=connection) for name in ("jobs", "tasks", "runs", "schedules")
    )
    dead, discarded = (
        set(connection.scalars(sa.select(tasks.c.job_id).filter_by(state=state)))
        for state in ("dead", "discarded")
    )
    scheduled = (
        sa.select(
            *jobs.c["id", "state", "error", "spec", "plan", "submitted_by"],
            runs.c.state.label("run_state"),
            runs.c.error.label("run_error"),
            schedules.c.confined,
        )
        .select_from(jobs.outerjoin(runs, runs.c.job_id == jobs.c.id).outerjoin(schedules))
        .where(jobs.c.submitted_by.startswith("schedule:"), ~jobs.c.shadow)
        .order_by(jobs.c.created_at)
    )
    rows = []
    for job in connection.execute(scheduled):
        state, error = _fate(job, replayable=job.id in dead and job.id not in discarded)
        rows.append(
            {
                "job_id": job.id,
                "schedule": job.submitted_by.removeprefix("schedule:"),
                "slot": job.plan["as_of"],
                "output": job.spec["output"],
                # A schedule that is gone may have been a remote caller's.
                "confined": job.confined is not False,
                "overwrite": False,
                "state": state,
                "error": error,
                "token": 0,
                "not_before": 0,
                "claimed": False,
            }
        )
    op.bulk_insert(deliveries, rows)


def _fate(job: Any, replayable: bool) -> tuple[str, str | None]:
    """Only its run knew whether a job's scores arrived, and forgot when it was run again or removed."""
    if job.state == "cancelled" or (job.state == "failed" and not replayable):
        return "abandoned", job.error
    if job.state != "succeeded":
        return "pending", None
    if job.run_state is None:
        return "unknown", None
    if job.run_state == "published":
        return "delivered", None
    if job.run_state == "superseded":
        return "superseded", job.run_error
    return "pending", job.run_error if job.run_state == "failed" else None
