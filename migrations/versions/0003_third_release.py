"""Everything that changed after release 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _tell_trials_from_decisions()
    _record_replacements()
    _keep_receipts()
    _remember_markers()
    _record_releases_of_workers()
    _record_releases_of_jobs()
    _read_inputs_in_pieces()
    _keep_other_releases_from_working()


def _tell_trials_from_decisions() -> None:
    """Mark past scoring jobs as trials, unless a schedule ran them or their version was then champion."""
    op.add_column("jobs", sa.Column("trial", sa.Boolean(), nullable=False, server_default=sa.false()))
    connection, metadata = op.get_bind(), sa.MetaData()
    jobs, deliveries, changes = (
        sa.Table(name, metadata, autoload_with=connection) for name in ("jobs", "deliveries", "alias_changes")
    )
    champion_then = (
        sa.select(changes.c.version)
        .where(changes.c.model == jobs.c.model, changes.c.alias == "champion")
        .where(changes.c.created_at <= jobs.c.created_at)
        .order_by(changes.c.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    # A job is dated after its model is resolved, and a promotion can fall in between.
    asked_for_champion = jobs.c.spec["model"].as_string().in_([jobs.c.model, jobs.c.model + "@champion"])
    scheduled = sa.exists().where(deliveries.c.job_id == jobs.c.id)
    what_if = ~scheduled & ~asked_for_champion & jobs.c.version.is_distinct_from(champion_then)
    op.execute(jobs.update().where(jobs.c.kind == "score", jobs.c.shadow | what_if).values(trial=True))


def _record_replacements() -> None:
    """Mark past scores as replaced if a later job of the same slot was delivered."""
    op.add_column("deliveries", sa.Column("replaced_by", sa.Text()))
    deliveries = sa.Table("deliveries", sa.MetaData(), autoload_with=op.get_bind())
    later = deliveries.alias("later")
    rerun = (
        sa.select(later.c.job_id)
        .where(later.c.schedule == deliveries.c.schedule, later.c.slot == deliveries.c.slot)
        .where(later.c.id > deliveries.c.id, later.c.state == "delivered")
        .order_by(later.c.id)
        .limit(1)
        .scalar_subquery()
    )
    may_have_arrived = deliveries.c.state.in_(["delivered", "writing", "unknown"])
    op.execute(deliveries.update().where(may_have_arrived).values(replaced_by=rerun))


def _keep_receipts() -> None:
    op.add_column("jobs", sa.Column("receipt", sa.JSON(none_as_null=True)))


def _remember_markers() -> None:
    op.add_column("runs", sa.Column("marker_seen", sa.Text()))
    op.add_column(
        "runs", sa.Column("covers_its_day", sa.Boolean(), nullable=False, server_default=sa.false())
    )


def _record_releases_of_workers() -> None:
    op.add_column("workers", sa.Column("release", sa.Text()))


def _record_releases_of_jobs() -> None:
    op.add_column("jobs", sa.Column("release", sa.Text()))
    op.add_column("tasks", sa.Column("superseded", sa.Boolean(), nullable=False, server_default=sa.false()))


def _read_inputs_in_pieces() -> None:
    op.add_column("jobs", sa.Column("arriving_until", sa.Double()))
    op.add_column("datasets", sa.Column("unread", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("datasets", sa.Column("head", sa.JSON(none_as_null=True)))
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "pieces",
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("position", whole, nullable=False),
        sa.Column("file", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("spans", sa.JSON(), nullable=False),
        sa.Column("likely_start", whole, nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "position", name="pk_pieces"),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="fk_pieces_dataset_id"),
    )


def _keep_other_releases_from_working() -> None:
    """Add triggers that stop the processes which outlive the upgrade, since those run the old code.

    A worker of another release never counts as accepting, so no scheduler of any release sends it a task.
    A scheduler records its heartbeat in the transaction in which it takes slots, so refusing the one stops
    the other. The revision of each later release must replace these triggers.
    """
    unlike_worker = "NEW.accepting AND coalesce(NEW.release, '') NOT LIKE '0.3.%'"
    unlike_scheduler = "NEW.duty NOT IN ('dispatch', 'schedules 0.3')"
    refusal = "'The database was upgraded to svmq 0.3, so only a scheduler of that release may run.'"
    op.execute("UPDATE workers SET accepting = false")
    if op.get_bind().dialect.name == "sqlite":
        for action in ("INSERT", "UPDATE"):
            op.execute(
                f"CREATE TRIGGER workers_release_{action.lower()} AFTER {action} ON workers "
                f"WHEN {unlike_worker} BEGIN UPDATE workers SET accepting = false WHERE name = NEW.name; END"
            )
        op.execute(
            f"CREATE TRIGGER heartbeats_release BEFORE INSERT ON heartbeats WHEN {unlike_scheduler} "
            f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
        )
        return
    for table, actions, condition, body in (
        ("workers", "INSERT OR UPDATE", unlike_worker, "NEW.accepting := false; RETURN NEW"),
        ("heartbeats", "INSERT", unlike_scheduler, f"RAISE SQLSTATE '55000' USING MESSAGE = {refusal}"),
    ):
        op.execute(
            f"CREATE FUNCTION {table}_release() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$"
        )
        op.execute(
            f"CREATE TRIGGER {table}_release BEFORE {actions} ON {table} "
            f"FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION {table}_release()"
        )
