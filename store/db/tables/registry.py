"""Tables of the model registry. Triggers keep versions and their history from ever changing."""

from sqlalchemy import ForeignKey, ForeignKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from svmq.core.records import Json
from svmq.store.db.tables.base import Base, Created, Serial


class RegisteredModel(Base):
    """A model's name. Its row is locked to number a version or to move an alias."""

    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[Created]


class ModelVersion(Base):
    __tablename__ = "model_versions"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), unique=True)
    card: Mapped[Json]
    file: Mapped[Json]
    created_by: Mapped[str]
    created_at: Mapped[Created]

    @property
    def ref(self) -> str:
        return f"{self.model}:{self.version}"


class Alias(Base):
    __tablename__ = "aliases"
    __table_args__ = (
        ForeignKeyConstraint(["model", "version"], ["model_versions.model", "model_versions.version"]),
    )

    model: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
    # The challenger answers this share of the online requests.
    share: Mapped[float]


class AliasChange(Base):
    __tablename__ = "alias_changes"

    id: Mapped[Serial]
    model: Mapped[str] = mapped_column(ForeignKey("models.name"), index=True)
    alias: Mapped[str]
    action: Mapped[str]
    version: Mapped[int]
    previous_version: Mapped[int | None]
    actor: Mapped[str]
    reason: Mapped[str]
    created_at: Mapped[Created]
