"""Release compatibility: two releases of svmq work together if their major and minor versions match."""

from importlib import import_module

from svmq.core.errors import ConflictError

# Imported dynamically, because the layering rules forbid a lower layer to import the top-level package.
RELEASE: str = import_module("svmq").__version__
# These releases do not say which they are, in a header or in the database.
UNNAMED_RELEASES = "0.1.0 or 0.2.0"


def series_of(release: str) -> str:
    """Return "0.3" for "0.3.1"."""
    return ".".join(release.split(".")[:2])


SERIES = series_of(RELEASE)


def is_like_ours(release: str | None) -> bool:
    return release is not None and series_of(release) == SERIES


def must_match(path: str) -> bool:
    """Say whether a route needs a client of this release.

    Predictions do not, so that a portal keeps working while the service is upgraded.
    """
    return path.startswith("/v1/") and not path.endswith("/predict")


def require_alike(client: str, service: str | None) -> None:
    if service is None or series_of(client) != series_of(service):
        raise ConflictError(
            f"This client is svmq {client[:40]} and the service is svmq {service or UNNAMED_RELEASES}, "
            "which cannot work together: install the same release on both."
        )
