"""Where svmq keeps its own files, which no output may replace."""

import os
from pathlib import Path

from svmq.host.settings import DATABASE_FILE, Settings, secret_files
from svmq.store.exchange.places import place_at

# "databases" holds the marker files. It comes last, so a copy made in this order is complete once it has
# them.
STORED_FOLDERS = ("models", "datasets", "jobs", "databases")
_IN_HOME = ("files", "uploads", "broker", "worker.log")
_SQLITE_ENDINGS = ("", "-wal", "-shm", "-journal")


def is_own_file(settings: Settings, address: str) -> bool:
    """Say whether an address is one of svmq's own files, following links.

    Only known names count, as users may keep their files in the home folder or beside the stored files.
    """
    storage = (settings.storage_url or "").removeprefix("file://").rstrip("/")
    stored = [f"{storage}/{folder}" for folder in STORED_FOLDERS] if storage else []
    own: list[str | Path] = [
        *stored,
        *(settings.home / name for name in _IN_HOME),
        *(
            f"{os.path.realpath(file)}{ending}"
            for file in _sqlite_files(settings)
            for ending in _SQLITE_ENDINGS
        ),
        *(value for name, value in settings if isinstance(value, Path) and name != "home"),
        *secret_files(),
    ]
    return any(place_at(address).is_under(place_at(each)) for each in own)


def _sqlite_files(settings: Settings) -> list[str | Path]:
    url = settings.database_url.get_secret_value() if settings.database_url else ""
    if not url.startswith("sqlite"):
        return [settings.home / DATABASE_FILE]
    from sqlalchemy import make_url

    return [settings.home / DATABASE_FILE, make_url(url).database or settings.home / DATABASE_FILE]
