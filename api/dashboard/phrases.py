"""How pages write times, sizes and messages."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from markupsafe import Markup


def moment(when: datetime | float | str) -> Markup:
    """In UTC. The script rewrites it in the reader's time zone."""
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    utc = when.astimezone(UTC) if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
    return Markup('<time datetime="{0}" title="{1}">{1}</time>').format(
        utc.isoformat(timespec="seconds"), f"{utc.day} {utc:%b %Y, %H:%M} UTC"
    )


def duration(start: datetime | None, end: datetime | None) -> str:
    if start is None or end is None:
        return ""
    seconds = (end - start).total_seconds()
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"


def with_code(message: str) -> Markup:
    """A message written for a terminal, with its `commands` set as code."""
    parts = re.split(r"`([^`]+)`", message)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in enumerate(parts)
    )


FILTERS: dict[str, Callable[..., str]] = {write.__name__: write for write in (moment, duration, with_code)}
