"""API keys, and the browser logins that stand in for them. Only hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, ForbiddenError, NotFoundError
from svmq.core.specs.roles import Role
from svmq.store.db.database import Now, now, upsert
from svmq.store.db.paging import Part, fetch_by_name
from svmq.store.db.tables import ApiKey, Login, Secret

KEY_PREFIX = "svmq_"
FLOWER_USER = "svmq"
LINK_SECONDS = 15 * 60
LOGIN_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Caller:
    """Whoever made a request. A `local` caller is a process of the host's own user, and may name any path."""

    name: str
    role: Role
    local: bool = False

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise ForbiddenError(f'This needs a key with the {role} role, and "{self.name}" has {self.role}.')


def create_key(session: Session, name: str, role: Role, actor: str) -> str:
    key = KEY_PREFIX + secrets.token_urlsafe(32)
    adding = upsert(session, ApiKey).values(name=name, sha256=_hashed(key), role=role, created_by=actor)
    if session.scalar(adding.on_conflict_do_nothing().returning(ApiKey.name)) is None:
        raise ConflictError(f'The name "{name}" is taken, perhaps by a revoked key: choose another.')
    return key


def has_keys(session: Session) -> bool:
    return bool(session.scalar(select(func.count()).select_from(ApiKey)))


def fetch_keys(session: Session, limit: int, after: str | None) -> Part[ApiKey]:
    return fetch_by_name(session, ApiKey, limit, after)


def revoke_key(session: Session, name: str) -> ApiKey:
    key = session.get(ApiKey, name)
    if key is None:
        raise NotFoundError(f'There is no key "{name}": `svmq keys list` shows them.')
    key.revoked_at = key.revoked_at or now(session)
    return key


def caller_with_key(session: Session, key: str) -> Caller | None:
    found = session.scalar(select(ApiKey).filter_by(sha256=_hashed(key), revoked_at=None))
    return Caller(found.name, Role(found.role)) if found else None


def caller_with_login(session: Session, token: str) -> Caller | None:
    login = session.scalar(
        select(Login).filter_by(sha256=_hashed(token), is_link=False).where(Login.expires_at > Now())
    )
    if login is None or login.key is None:
        return Caller(login.name, Role.ADMIN) if login else None
    key = session.get_one(ApiKey, login.key)
    return None if key.revoked_at else Caller(key.name, Role(key.role))


def create_link(session: Session, user: str) -> str:
    """Return a single-use login token for the local user who runs svmq."""
    return _add_login(session, user, None, is_link=True)


def log_in_with_link(session: Session, token: str) -> str | None:
    unused = delete(Login).filter_by(sha256=_hashed(token), is_link=True).where(Login.expires_at > Now())
    user = session.scalar(unused.returning(Login.name))
    return _add_login(session, user, None) if user else None


def log_in_with_key(session: Session, key: str) -> str | None:
    caller = caller_with_key(session, key)
    return _add_login(session, caller.name, caller.name) if caller else None


def log_out(session: Session, token: str) -> None:
    session.execute(delete(Login).filter_by(sha256=_hashed(token)))


def shared_secret(session: Session, name: str) -> str:
    """Return a random secret that all processes share. It is made when it is first asked for."""
    session.execute(
        upsert(session, Secret).values(name=name, value=secrets.token_urlsafe(24)).on_conflict_do_nothing()
    )
    return session.get_one(Secret, name).value


def flower_password(session: Session) -> str:
    """Return the password that Flower uses unless a setting names another."""
    return shared_secret(session, "flower password")


def _add_login(session: Session, name: str, key: str | None, is_link: bool = False) -> str:
    session.execute(delete(Login).where(Login.expires_at < Now()))
    token, expires_at = secrets.token_urlsafe(32), now(session) + (LINK_SECONDS if is_link else LOGIN_SECONDS)
    session.add(Login(sha256=_hashed(token), name=name, key=key, is_link=is_link, expires_at=expires_at))
    return token


def _hashed(token: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
