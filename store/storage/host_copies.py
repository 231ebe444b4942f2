"""One copy on this host's disk of some stored files, which all the tasks that need them map read-only.

The first task to come writes the copy, and the last to leave deletes it. Each holds a shared lock on it
meanwhile. So a copy that nobody has locked is what a killed task left, and it is deleted and never trusted.
"""

import fcntl
import hashlib
import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path

from svmq.core.compute.threads import map_on_threads
from svmq.core.errors import UnreachableError
from svmq.store.storage.example_files import Get
from svmq.store.storage.files import StoredFile

FOLDER = "mapped"
_READS_AT_ONCE = 8  # The other tasks of the host wait for these reads, so their cores are free.


@contextmanager
def mapped(folder: Path, get: Get, parts: Sequence[tuple[StoredFile, int]]) -> Iterator[list[memoryview]]:
    """Give the bytes of each stored file, whose size is known. `get` reads one and verifies its checksum."""
    name = hashlib.sha256("".join(stored.key for stored, _ in parts).encode()).hexdigest()
    starts = list(accumulate((size for _, size in parts), initial=0))

    def write(file: int) -> None:
        def copy(at: int) -> None:
            left, end = memoryview(get(parts[at][0])), starts[at + 1]
            while left:
                left = left[os.pwrite(file, left, end - len(left)) :]

        os.ftruncate(file, 0)
        map_on_threads(copy, range(len(parts)), _READS_AT_ONCE)
        os.pwrite(file, b"\n", starts[-1])  # This last byte shows that the copy is whole.

    delete_unused(folder)
    try:
        while True:
            with _opened(folder / name, os.O_CREAT) as file:
                try:
                    if _lock_alone(file):
                        write(file)
                except OSError as error:
                    raise UnreachableError(
                        f"The job's rows cannot be copied to {folder}: {error.strerror}."
                    ) from error
                fcntl.flock(file, fcntl.LOCK_SH)
                if os.fstat(file).st_size > starts[-1]:  # Otherwise its writer died, so start again.
                    whole = memoryview(mmap.mmap(file, 0, access=mmap.ACCESS_READ))
                    yield [whole[start:stop] for start, stop in pairwise(starts)]
                    return
    finally:
        delete_unused(folder)


def delete_unused(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(FileNotFoundError), _opened(path) as file:
            if _lock_alone(file):
                path.unlink()


@contextmanager
def _opened(path: Path, flags: int = 0) -> Iterator[int]:
    file = os.open(path, os.O_RDWR | flags, 0o600)
    try:
        yield file
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough, as a map keeps the file open.
        os.close(file)


def _lock_alone(file: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
