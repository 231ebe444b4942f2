"""Template filters that format times, durations and messages."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from markupsafe import Markup

from svmq.api.dashboard.labels import COMMANDS, LABELS
from svmq.api.report.messages import TERMS_OF_A_MESSAGE

_TERMS = re.compile(rf"({TERMS_OF_A_MESSAGE}|(?<=^Invalid )[\w-]+(?=:))")


def moment(when: datetime | float | str) -> Markup:
    """Write a time in UTC, which the page's script rewrites in the reader's time zone."""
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


def for_page(message: str) -> Markup:
    """Reword a message that was written for a terminal, with the page's names for options and commands."""
    parts = _TERMS.split(message)
    return Markup().join(_own_words(part) if place % 2 else part for place, part in enumerate(parts))


def _own_words(term: str) -> str:
    if term.startswith("`"):
        command = term.strip("`")
        for pattern, words, path in COMMANDS:
            if found := re.fullmatch(pattern, command):
                return Markup('<a href="{}">{}</a>').format(found.expand(path), words)
        return Markup("<code>{}</code>").format(command)
    if not term.startswith('"') and (label := LABELS.get(term.lstrip("-").replace("-", "_"))):
        return Markup("<q>{}</q>").format(label)
    return term


FILTERS: dict[str, Callable[..., str]] = {write.__name__: write for write in (moment, duration, for_page)}
