"""Choosing the version that answers each row of an online request."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pydantic_core

from svmq.store.db.database import Session
from svmq.store.formats.cells.typed import as_text
from svmq.store.registry import catalogue, versions
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.requests import value_of


@dataclass(frozen=True)
class Routes:
    """The versions that may answer a request. `stand_ins` are tried in order when a breaker is open."""

    main: PinnedModel
    canary: PinnedModel | None = None
    canary_share: float = 0.0
    stand_ins: tuple[PinnedModel, ...] = ()
    id_column: str = "id"

    def choose(self, record: Mapping[str, Any]) -> PinnedModel:
        """Route a row by a hash of its id, so that raising the canary's share never moves an id off it."""
        if self.canary is None:
            return self.main
        known = as_text(value_of(record, self.id_column)).strip() or as_text(value_of(record, "id")).strip()
        identity = known.encode(errors="replace") or pydantic_core.to_json(sorted(record.items()))
        spot = int.from_bytes(hashlib.sha256(f"{self.canary.ref} ".encode() + identity).digest()[:6]) / 2**48
        return self.canary if spot < self.canary_share else self.main


def requested_ref(name: str, pinned_version: int | str | None) -> str:
    return f"{versions.model_name(name)}:{pinned_version}" if pinned_version else name


def read_routes(session: Session, ref: str) -> Routes:
    """Read the routes for `ref`. If it names a version or an alias, there is no canary and no fallback."""
    version = versions.resolve(session, ref)
    if ref != version.model:
        return Routes(PinnedModel.resolve(session, ref))
    aliases = catalogue.aliases_of(session, ref)
    challenger = aliases.get(versions.CHALLENGER)
    share = challenger.share if challenger else 0.0
    return Routes(
        main=PinnedModel.resolve(session, ref),
        canary=PinnedModel.resolve(session, f"{ref}@{versions.CHALLENGER}") if share else None,
        canary_share=share,
        stand_ins=tuple(
            PinnedModel.resolve(session, f"{ref}@{alias}")
            for alias in (versions.CHAMPION, versions.FALLBACK)
            if alias in aliases
        ),
        id_column=version.card["id_column"] or "id",
    )
