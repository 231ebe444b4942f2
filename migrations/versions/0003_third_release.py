"""Everything that changed after release 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _tell_trials_from_decisions()
    _record_releases_of_workers()


def _tell_trials_from_decisions() -> None:
    op.add_column("jobs", sa.Column("trial", sa.Boolean(), nullable=False, server_default=sa.false()))


def _record_releases_of_workers() -> None:
    op.add_column("workers", sa.Column("release", sa.Text()))
