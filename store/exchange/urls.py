"""Comparing URLs."""

from urllib.parse import unquote, urlsplit


def url_is_under(url: str, root: str) -> bool:
    given, allowed = urlsplit(url), urlsplit(root)
    steps, stem = (
        unquote(parts.path).replace("\\", "/").rstrip("/").split("/") for parts in (given, allowed)
    )
    same_host = (given.scheme, given.netloc.lower()) == (allowed.scheme, allowed.netloc.lower())
    return same_host and steps[: len(stem)] == stem and not any(step.startswith("..") for step in steps)
