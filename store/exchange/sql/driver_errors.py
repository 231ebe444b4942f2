"""Turning a database driver's errors into ours.

A driver's message can quote any value of any row. So it goes only into an error's private message, and the
public summary is worded here from the error's code.
"""

import re

from sqlalchemy import URL

from svmq.core.errors import InputError, SvmqError, UnreachableError
from svmq.store.exchange.sql.names import SqlName

_LOCKED = "another session holds a lock on it"
_NOT_UTF_8 = "holds text that is not UTF-8"
# A key is the start of a SQLSTATE, or of an SQLite error's name. The first entry that fits is used.
_OUTAGES = {
    "55P03": _LOCKED,
    "SQLITE_BUSY": _LOCKED,
    "SQLITE_LOCKED": _LOCKED,
    "57014": "the query timed out or was cancelled",
    "55000": "a table or view is not ready for use",
    "40": "the query conflicted with another session",
    "53": "the server lacks space, memory or connections",
    "SQLITE_FULL": "its disk is full",
    "SQLITE_IOERR": "its disk failed",
    "SQLITE_CANTOPEN": "its file cannot be opened",
}
_FAULTS = {
    "42501": "this user lacks a privilege, or row-level security forbids it",
    "42P01": "a table does not exist",
    "42703": "a column does not exist",
    "42601": "the query has a syntax error",
    "22021": f"it {_NOT_UTF_8}",
    "22P05": f"it {_NOT_UTF_8}",
    "22": "a value does not fit",
    "23": "a row breaks a constraint",
    "SQLITE_CONSTRAINT": "a row breaks a constraint",
    "54": "the query is past a limit of the server",
    "SQLITE_CORRUPT": "its file is damaged",
    "SQLITE_NOTADB": "its file is not a database",
    "SQLITE_READONLY": "it is read-only",
}
_UNDECODED_COLUMN = re.compile(r"Could not decode to UTF-8 column '(.*?)' with text ")


def as_ours(error: BaseException, name: SqlName, url: URL, writing: bool) -> SvmqError:
    failed = f"{name} cannot be {'written' if writing else 'read'}"
    if (column := _UNDECODED_COLUMN.match(str(error))) or isinstance(error, UnicodeError):
        where = f'column "{column[1]}"' if column else "it"
        message = f"{failed}: {where} {_NOT_UTF_8}. Convert that text, or leave it out with --query."
        return InputError(message, message)
    code, said = _code_of(error), _without_secrets(error, url)
    if _is_outage(error, code, url):
        cause = _worded(code, _OUTAGES) or "the connection failed"
        return UnreachableError(f"{name} is not available: {said}.", f"{name} is not available: {cause}.")
    cause = _worded(code, _FAULTS) or f"the database refused it ({code or type(error).__name__})"
    return InputError(f"{failed}: {said}.", f"{failed}: {cause}.")


def _code_of(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None) or ""


def _worded(code: str, wordings: dict[str, str]) -> str | None:
    return next((words for start, words in wordings.items() if code.startswith(start)), None)


def _is_outage(error: BaseException, code: str, url: URL) -> bool:
    if url.get_backend_name() == "sqlite":  # Its driver calls nearly every error operational.
        return _worded(code, _OUTAGES) is not None
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return bool(kinds & {"OperationalError", "InterfaceError"}) and _worded(code, _FAULTS) is None


def _without_secrets(error: BaseException, url: URL) -> str:
    said = str(error).partition("\n")[0].rstrip(".")
    # An @ in a password that was not escaped puts the rest of it into the host's name.
    secrets = [url.password, url.query.get("password"), (url.host or "").rpartition("@")[0]]
    for secret in filter(None, secrets):
        said = said.replace(str(secret), "...")
    return said
