"""Tables of the HTTP service: who may call it, what they have seen, and what online scoring has done."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from svmq.store.db.tables.base import Base, Created


class ApiKey(Base):
    """An API key. A revoked key keeps its name, so that a name in the history always means one key."""

    __tablename__ = "api_keys"

    name: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[Created]
    revoked_at: Mapped[float | None]


class Login(Base):
    """A browser session, or a single-use link that starts one. A null `key` means the local user."""

    __tablename__ = "logins"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    key: Mapped[str | None] = mapped_column(ForeignKey("api_keys.name"))
    is_link: Mapped[bool]
    expires_at: Mapped[float]


class Secret(Base):
    """A random value that all the processes of one installation share."""

    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Acknowledgement(Base):
    """A record that someone has acknowledged one occurrence of a problem, so it needs no more attention."""

    __tablename__ = "acknowledgements"

    subject: Mapped[str] = mapped_column(primary_key=True)
    headline: Mapped[str]
    actor: Mapped[str]
    created_at: Mapped[Created]


class Traffic(Base):
    """The totals of one version's online requests, for one hour and one bucket of latency."""

    __tablename__ = "traffic"

    model: Mapped[str] = mapped_column(primary_key=True)
    hour: Mapped[int] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    latency_step: Mapped[int] = mapped_column(primary_key=True)
    requests: Mapped[int]
    failures: Mapped[int]
    rows: Mapped[int]
    positives: Mapped[int]
    score_sum: Mapped[float]
    refused: Mapped[int] = mapped_column(server_default="0")
    rejected_rows: Mapped[int] = mapped_column(server_default="0")
