"""Everything that changed after release 0.1.0."""

import sqlalchemy as sa
from alembic import op

from svmq.store.db.database import Now

revision = "0002"
down_revision = "0001"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _count_refusals()
    _watch_inputs()
    _give_jobs_their_lanes()
    _take_aliases_off_withdrawn_versions()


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
