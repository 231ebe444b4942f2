"""A user's own database, named as a connection."""

from contextlib import contextmanager

import pandas as pd
import sqlalchemy as sa


class Warehouse:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
        )

    @property
    def is_postgresql(self):
        return self.engine.dialect.name == "postgresql"

    def run(self, *statements):
        with self.connected() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement.replace("%", "%%") if self.is_postgresql else statement)

    def put(self, table, frame):
        frame.to_sql(table, self.engine, index=False, if_exists="replace")

    def frame(self, query):
        return pd.read_sql(sa.text(query), self.engine)

    def tables(self):
        return set(sa.inspect(self.engine).get_table_names())

    @contextmanager
    def connected(self):
        with self.engine.begin() as connection:
            yield connection
