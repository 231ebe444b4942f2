"""Marker files in the storage, which record the databases that use it.

Each database writes two. The *anchor* is derived from a secret that copies of the database share, and its
presence shows that the storage is mounted. The *address* says where the database lives, so it differs for
each copy. `prune` refuses to run while the storage holds another database's address.
"""

import errno
import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from sqlalchemy import exc, exists, select, text
from sqlalchemy.orm import Session

from svmq.core.errors import UnreachableError
from svmq.host.settings import DATABASE_FILE
from svmq.store.access.keys import shared_secret
from svmq.store.db.database import Database, upsert
from svmq.store.db.tables import Dataset, ModelVersion, Secret
from svmq.store.storage.files import DamagedFileError, Files, StoredFile, name_file

MARKS = "databases"
GONE = f"{MARKS}/gone"
INSTALLATION = "installation"
LAST_MARKED = "last marked"

_ADDRESS = "Used by "
# Release 0.1.0 left only an anchor, so a database that it wrote cannot tell whether it is a copy.
_UNPLACED = "the database of svmq 0.1.0 that this one was upgraded or copied from"
# These queries tell a database from its copies: a restored dump has another oid or cluster id, and a promoted
# standby has another timeline. They need no special privileges.
_TIMELINE = text("""
    SELECT format('timeline %s', CASE WHEN NOT pg_is_in_recovery()
        THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END)
""")
_WRONG_WAL_LEVEL = "55000"
_SERVER = text("SELECT format('server %s', host(inet_server_addr()))")
_POSTGRESQL_ADDRESS = text("""
    SELECT format(
        'the PostgreSQL database %s (oid %s, cluster %s, %s, port %s)',
        datname, oid, system_identifier, CAST(:lineage AS text), current_setting('port'))
    FROM pg_database, pg_control_system() WHERE datname = current_database()
""")


class Anchor:
    """Gives the key of the database's anchor, once the database has used the storage."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._key: str | None = None

    def __call__(self) -> str | None:
        if self._key is None:
            with self._database.read() as session:
                secret = _recorded(session, INSTALLATION)
                # 0.1.0 recorded no marking, but left its anchor before any data set or model.
                if secret and (
                    _recorded(session, LAST_MARKED)
                    or session.scalar(select(exists(Dataset.id) | exists(ModelVersion.model)))
                ):
                    self._key = name_file(MARKS, secret.encode()).key
        return self._key


class Marks:
    def __init__(self, database: Database, files: Files, anchor: Anchor) -> None:
        self._database, self._files, self._anchor = database, files, anchor

    def leave(self) -> None:
        """Leave this database's marks in the storage. Call it before storing a data set or a model."""
        if self._anchor() is None:
            self._start(self._files)
        else:
            self._leave_addresses(self._addresses())

    def leave_if_moved(self) -> None:
        """Leave the marks again if the database has been moved or copied.

        A copy needs the original's files from its first command on, whether or not that command writes.
        """
        if self._anchor() is not None and self._last_marked() != self._marking():
            with suppress(UnreachableError):  # It is tried again, and most commands need no files.
                self.leave()

    def predate_addresses(self) -> bool:
        """Say whether this database has only an anchor, from release 0.1.0, and no address marker yet."""
        return self._anchor() is not None and self._last_marked() is None

    def adopt(self, unanchored: Files) -> bool:
        """Write our markers to the storage, whatever it holds. Return False if it already had our anchor."""
        if self._anchor() in unanchored.sizes(MARKS):
            return False
        self._start(unanchored)
        return True

    def other_databases(self) -> list[str]:
        """Describe the other databases that may need the stored files, and leave our marks for them."""
        unplaced = self._addresses()[1:]
        if self._anchor() is not None:
            with suppress(UnreachableError):  # A full disk must not stop a prune.
                self.leave()
        marked = (address or "that of another installation" for address in self._other_marks().values())
        return sorted({*marked, *unplaced})

    def forget_others(self) -> None:
        if self._anchor() is not None:
            self._leave_addresses([self._address()])
        for key, address in self._other_marks().items():
            if address is None:  # Record the anchor as gone but keep it: its database may still need it.
                self._files.put(GONE, key.encode())
            else:
                self._files.remove(key)

    def _start(self, unanchored: Files) -> None:
        with self._database.write() as session:
            secret = shared_secret(session, INSTALLATION)
        unanchored.put(MARKS, secret.encode())
        self._leave_addresses([self._address()])

    def _leave_addresses(self, addresses: list[str]) -> None:
        for address in addresses:
            self._files.put(MARKS, _mark_of(address))
        if self._last_marked() != (marking := self._marking()):
            with self._database.write() as session:
                first = upsert(session, Secret).values(name=LAST_MARKED, value=marking)
                session.execute(first.on_conflict_do_update(index_elements=["name"], set_={"value": marking}))

    def _other_marks(self) -> dict[str, str | None]:
        """Return the address in each other database's mark, by the mark's key. An anchor has None."""
        with self._database.read() as session:
            secret = _recorded(session, INSTALLATION) or ""
        ours = {name_file(MARKS, mark).key for mark in (secret.encode(), _mark_of(self._address()))}
        keys = self._files.sizes(MARKS).keys() - ours
        return {
            key: self._address_in(key)
            for key in keys
            if re.fullmatch(rf"{MARKS}/[0-9a-f]{{64}}", key) and name_file(GONE, key.encode()).key not in keys
        }

    def _address_in(self, key: str) -> str | None:
        with suppress(DamagedFileError):
            mark = self._files.get(StoredFile(key=key, sha256=key.rpartition("/")[2])).decode()
            return mark.removeprefix(_ADDRESS) if mark.startswith(_ADDRESS) else None
        return None

    def _addresses(self) -> list[str]:
        """Return this database's address, plus a placeholder for the original if this one may be a copy."""
        may_be_copy = self.predate_addresses() and not self._lies_beside_files()
        return [self._address(), *([_UNPLACED] if may_be_copy else [])]

    def _address(self) -> str:
        if (file := self._database.file) is None:
            with self._database.read() as session:
                return str(session.scalars(_POSTGRESQL_ADDRESS, {"lineage": _lineage(session)}).one())
        if self._lies_beside_files():  # This stays true when they are moved or copied together.
            return "the SQLite file in the folder that holds the storage"
        # A copy on another host may have the same path.
        return f"the SQLite file {file.resolve()} (inode {file.stat().st_ino})"

    def _lies_beside_files(self) -> bool:
        """Say whether the SQLite file and the storage lie in one home folder.

        Storage behind a link or a mount does not count, as other home folders may lead to it too.
        """
        file, folder = self._database.file, self._files.folder
        if file is None or folder is None:
            return False
        folder = folder.resolve()
        return file.resolve() == folder.parent / DATABASE_FILE and not _is_mounted(folder)

    def _marking(self) -> str:
        return hashlib.sha256(os.fsencode(f"{self._address()} {self._files.url}")).hexdigest()

    def _last_marked(self) -> str | None:
        with self._database.read() as session:
            return _recorded(session, LAST_MARKED)


def _lineage(session: Session) -> str:
    """Return a text that tells a PostgreSQL server from a physical copy of it.

    Aurora refuses to name its timeline, so there a clone is told apart by its network address.
    """
    try:
        with session.begin_nested():
            return str(session.scalars(_TIMELINE).one())
    except exc.DBAPIError as error:
        # A transient failure, such as a cancelled statement, must not change the database's address.
        if (
            isinstance(error, exc.OperationalError)
            and getattr(error.orig, "sqlstate", None) != _WRONG_WAL_LEVEL
        ):
            raise
        return str(session.scalars(_SERVER).one())


def _is_mounted(folder: Path) -> bool:
    """Say whether a folder is a mount point.

    `Path.is_mount` misses a container's volume on the same disk. So first try to rename a nonexistent file
    out of the folder, which Linux refuses with EXDEV across any mount.
    """
    absent = secrets.token_hex(16)
    try:
        (folder / absent).rename(folder.parent / absent)
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
    return folder.is_mount()


def _mark_of(address: str) -> bytes:
    return f"{_ADDRESS}{address}".encode(errors="backslashreplace")


def _recorded(session: Session, name: str) -> str | None:
    return session.scalar(select(Secret.value).filter_by(name=name))
