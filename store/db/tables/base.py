"""What all tables share. Times are seconds since 1970 on the database's clock."""

import secrets
from typing import Annotated, Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, Integer, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from svmq.core.records import Json
from svmq.store.db.database import Now

# SQLite numbers rows by itself only in a column whose type is exactly INTEGER.
Big = BigInteger().with_variant(Integer, "sqlite")


def new_id() -> str:
    return secrets.token_hex(6)


Serial = Annotated[int, mapped_column(Big, primary_key=True)]
RandomId = Annotated[str, mapped_column(primary_key=True, default=new_id)]
Created = Annotated[float, mapped_column(default=Now())]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        int: Big,
        # Do not use JSON operators on these columns: PostgreSQL can store a document with an escaped NUL, but
        # fails when a query looks inside it.
        Json: JSON(none_as_null=True),
        list[Any]: JSON,
    }
    __mapper_args__: ClassVar = {"eager_defaults": True}  # type: ignore[misc]


class Leased(Base):
    """A row that one scheduler at a time claims under a lease: see `store/db/leases.py`."""

    __abstract__ = True

    id: Mapped[Serial]
    token: Mapped[int] = mapped_column(default=0)
    # The row can next be claimed at this time. While it is claimed, this is the end of the lease.
    not_before: Mapped[float] = mapped_column(default=0.0)
    claimed: Mapped[bool] = mapped_column(default=False)
