"""Resolving an address to a file or folder, local or on S3, or a place in a database."""

import os

from svmq.core.errors import UsageError
from svmq.store.exchange.local import LocalFile
from svmq.store.exchange.local_folder import LocalFolder
from svmq.store.exchange.place import Destination, Origin, Place
from svmq.store.exchange.s3 import S3File
from svmq.store.exchange.s3_folder import S3Folder
from svmq.store.exchange.single_file import SingleFile
from svmq.store.exchange.sql.place import SqlPlace

Address = str | os.PathLike[str]

KINDS_OF_PLACE: tuple[type[Place], ...] = (LocalFile, S3File, SqlPlace)


def place_at(address: Address) -> Place:
    """Return the place at an address. One with no known prefix is a relative path."""
    text = os.fspath(address)
    return next((kind for kind in KINDS_OF_PLACE if text.startswith(kind.prefix)), LocalFile)(text)


def origin_at(address: Address) -> Origin:
    if not isinstance(place := place_at(address), Origin):
        raise UsageError(f"Rows cannot be read from {place}.")
    return place


def destination_at(address: Address) -> Destination:
    if not isinstance(place := place_at(address), Destination):
        raise UsageError(f"Nothing can be written to {place}.")
    if isinstance(place, SingleFile) and place.names_a_folder():
        return (S3Folder if isinstance(place, S3File) else LocalFolder)(place.address)
    return place


def require_absolute(address: str) -> None:
    """Refuse a relative path, which would mean something else to the process that will use it."""
    if not address.startswith(place_at(address).prefix):
        urls = " or ".join(kind.prefix for kind in KINDS_OF_PLACE if kind is not LocalFile)
        raise UsageError(f"{address} is neither an absolute path on the server nor an {urls} URL.")
