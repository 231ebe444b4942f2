import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from svmq.core.errors import UsageError
from svmq.store.db import schema
from svmq.store.db.tables import Base
from svmq.store.store import Store


def test_the_migrations_equal_the_models(store):
    with store.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True})

        assert compare_metadata(context, Base.metadata) == []


def test_the_expected_revision_is_the_newest():
    assert ScriptDirectory.from_config(schema.alembic_config()).get_heads() == [schema.HEAD]


@pytest.mark.parametrize(("revision", "advice"), [("0000", "run `svmq db upgrade`"), ("9999", "newer svmq")])
def test_another_releases_schema_is_refused_with_what_to_do(store, revision, advice):
    with store.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = :revision"), {"revision": revision})

    with pytest.raises(UsageError, match=advice):
        Store.open(store.settings)
