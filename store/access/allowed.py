"""The places that the operator lets a remote caller name."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from svmq.core.errors import ForbiddenError
from svmq.host.settings import Settings
from svmq.store.exchange.places import is_url


def require_allowed_place(settings: Settings, place: str) -> None:
    """Links are followed, so this is asked again at each use. svmq's own files are never allowed."""
    own = (str(settings.home), settings.storage_url or str(settings.home))
    allowed = any(_is_under(place, root) for root in _listed(settings.allowed_roots))
    if not allowed or any(_is_under(place, folder.removeprefix("file://")) for folder in own):
        raise ForbiddenError(f"{place} is not under a root that the server's SVMQ_ALLOWED_ROOTS allows.")


def require_allowed_webhook(settings: Settings, url: str) -> None:
    if not any(_url_is_under(url, root) for root in _listed(settings.allowed_webhooks)):
        raise ForbiddenError(
            "That webhook is not under a URL that the server's SVMQ_ALLOWED_WEBHOOKS allows."
        )


def _listed(setting: str) -> list[str]:
    return [entry.strip() for entry in setting.split(",") if entry.strip()]


def _is_under(place: str, root: str) -> bool:
    if is_url(place) or is_url(root):
        return _url_is_under(place, root)
    return Path(os.path.realpath(place)).is_relative_to(os.path.realpath(root))


def _url_is_under(url: str, root: str) -> bool:
    given, allowed = urlsplit(url), urlsplit(root)
    steps, stem = (
        unquote(parts.path).replace("\\", "/").rstrip("/").split("/") for parts in (given, allowed)
    )
    same_host = (given.scheme, given.netloc.lower()) == (allowed.scheme, allowed.netloc.lower())
    return same_host and steps[: len(stem)] == stem and not any(step.startswith("..") for step in steps)
