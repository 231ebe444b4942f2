"""Settings, read from `SVMQ_*` environment variables."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, ValidationError, field_validator

from svmq.core.errors import UsageError
from svmq.core.limits import MAX_SHARD_ROWS
from svmq.core.records import Positive
from svmq.host.resources import usable_cores, usable_memory_mb

MAX_CACHE_MB = 2_000
DATABASE_FILE = "svmq.db"
SECRETS = ("api_key", "database_url", "broker_url", "payload_secret", "flower_password")
_CONNECTION = "SVMQ_CONNECTION_"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("svmq"))
    url: str | None = None
    api_key: SecretStr | None = None

    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    storage_url: str | None = None

    workers: Annotated[int, Field(ge=1, le=1024)] = Field(default_factory=usable_cores)
    cache_mb: Positive | None = None
    shard_rows: Annotated[int, Field(ge=1, le=MAX_SHARD_ROWS)] = MAX_SHARD_ROWS
    piece_mb: Annotated[Positive, Field(le=256)] = 16
    task_timeout: Positive = 120
    max_retries: Annotated[int, Field(ge=0)] = 3
    retry_seconds: Annotated[float, Field(ge=0, le=3600)] = 1
    lease_seconds: Annotated[Positive, Field(ge=1)] = 15

    allowed_roots: str = ""
    allowed_webhooks: str = ""
    max_upload_mb: Positive = 10_000
    max_queued_jobs: Annotated[int, Field(ge=1)] = 1_000
    breaker_seconds: Positive = 300
    payload_secret: Annotated[SecretStr, Field(min_length=32)] | None = None
    flower_password: SecretStr | None = None
    flower_url: Annotated[str, Field(pattern="^https?://")] | None = None

    plain_http: bool = False
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_client_ca: FilePath | None = None
    ca_cert: FilePath | None = None
    client_cert: FilePath | None = None
    client_key: FilePath | None = None

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        given = {name: value for name, value in overrides.items() if value is not None}
        variables = {variable.upper(): value for variable, value in os.environ.items() if value}
        found = {name: value for name in cls.model_fields if (value := variables.get(f"SVMQ_{name.upper()}"))}
        try:
            return cls(**found | _secrets_from_files() | given)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            # The error is not chained: Pydantic's message would repeat the value, which may be a secret.
            raise UsageError(f"SVMQ_{str(first['loc'][0]).upper()} is invalid: {reason}.") from None

    @field_validator("home")
    @classmethod
    def _make_absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("broker_url")
    @classmethod
    def _check_broker(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "redis+socket://")):
            raise ValueError("it must begin with redis://, rediss:// or redis+socket://")
        return url

    @property
    def embedded(self) -> bool:
        """True if no broker URL is set. svmq then uses a file-based broker and starts its own worker."""
        return self.broker_url is None

    @property
    def schedules_folder(self) -> Path:
        """The folder that `svmq up` makes for schedules' files.

        It is next to the home folder, not inside it, because schedules may not access the home folder.
        """
        return Path(f"{self.home}-schedules")

    @property
    def piece_bytes(self) -> int:
        """A larger input is cut into pieces of about this size, which tasks parse."""
        return math.ceil(self.piece_mb * 1e6)

    @property
    def heartbeat_seconds(self) -> float:
        return min(1.0, self.lease_seconds / 5)

    @property
    def idle_heartbeat_seconds(self) -> float:
        return min(5.0, self.lease_seconds / 3)

    def cache_mb_per_process(self) -> float:
        return self.cache_mb or min(MAX_CACHE_MB, usable_memory_mb() / 2 / self.workers)

    def home_folder(self, name: str = "") -> Path:
        """Make and return a folder in the home folder, which is private as it holds customers' rows."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if (status := self.home.stat()).st_mode & 0o077 and status.st_uid == os.getuid():
                self.home.chmod(0o700)
            (self.home / name).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"SVMQ_HOME cannot be {self.home}: {error.strerror}.") from error
        return self.home / name

    def as_environment(self) -> dict[str, str]:
        """Return the environment in which a child process reads these same settings."""
        values = {name: value for name, value in self if value is not None}
        return dict(os.environ) | {
            f"SVMQ_{name.upper()}": value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in values.items()
        }


def connection_variable(name: str) -> str:
    return f"{_CONNECTION}{name.upper()}"


def connection_names() -> list[str]:
    """List the names of the database connections that the operator has set up."""
    named = (variable for variable, value in os.environ.items() if variable.startswith(_CONNECTION) and value)
    return sorted({each.removeprefix(_CONNECTION).removesuffix("_FILE").lower() for each in named})


def connection_url(name: str) -> str:
    variable = connection_variable(name)
    if not (url := os.environ.get(variable) or _secret_from_file(variable)):
        raise UsageError(f'There is no connection "{name}": set {variable} to its SQLAlchemy URL.')
    return url


def secret_files() -> list[str]:
    variables = [*(f"SVMQ_{name.upper()}" for name in SECRETS), *map(connection_variable, connection_names())]
    return [path for variable in variables if (path := os.environ.get(f"{variable}_FILE"))]


def _secrets_from_files() -> dict[str, Any]:
    return {name: secret for name in SECRETS if (secret := _secret_from_file(f"SVMQ_{name.upper()}"))}


def _secret_from_file(variable: str) -> str | None:
    """Read a secret from the file that `<variable>_FILE` names, unless the variable itself is set."""
    if not (path := os.environ.get(f"{variable}_FILE")) or os.environ.get(variable):
        return None
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"{variable}_FILE names {path}, which cannot be read as text.") from error
    if not secret:
        raise UsageError(f"{variable}_FILE names {path}, which is empty.")
    return secret
