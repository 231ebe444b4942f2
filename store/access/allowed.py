"""The places that the operator lets a remote caller name."""

import os

from svmq.core.errors import ForbiddenError
from svmq.host.settings import Settings
from svmq.store.exchange.places import place_at
from svmq.store.exchange.urls import url_is_under


def require_allowed_place(settings: Settings, address: str) -> None:
    """Refuse an address that is outside the allowed roots, or among svmq's own files.

    Symbolic links are followed and may change, so call this again at each use.
    """
    place, own = place_at(address), (str(settings.home), settings.storage_url or str(settings.home))
    allowed = any(place.is_under(place_at(root)) for root in allowed_roots(settings))
    if not (allowed or place.is_the_operators_own()) or any(
        place.is_under(place_at(folder.removeprefix("file://"))) for folder in own
    ):
        raise ForbiddenError(f"{place} is not under a root that the server's SVMQ_ALLOWED_ROOTS allows.")


def allowed_roots(settings: Settings) -> list[str]:
    """Return the operator's roots, and the schedules' folder if it is a real folder that this user owns."""
    folder = settings.schedules_folder
    ours = folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.getuid()
    return [*listed(settings.allowed_roots), *([str(folder)] if ours else [])]


def require_allowed_webhook(settings: Settings, url: str) -> None:
    if not any(url_is_under(url, root) for root in listed(settings.allowed_webhooks)):
        raise ForbiddenError(
            "That webhook is not under a URL that the server's SVMQ_ALLOWED_WEBHOOKS allows."
        )


def listed(setting: str) -> list[str]:
    return [entry.strip() for entry in setting.split(",") if entry.strip()]
