"""Alembic's entry point. `svmq db upgrade` hands it an open transaction."""

from alembic import context

from svmq.store.db.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()
