"""The footer of a Parquet file. A client sends it first, so that row groups can be read as they arrive."""

import os
from typing import IO

MOST_FOOTER_BYTES = 50_000_000
MAGIC = b"PAR1"


def read_footer(file: IO[bytes]) -> bytes:
    """Return the footer with its length and magic bytes, or no bytes for any other kind of file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - 8))
    end = file.read(8)
    length = int.from_bytes(end[:4], "little") + 8
    if end[4:] != MAGIC or length > min(size, MOST_FOOTER_BYTES):
        return b""
    file.seek(size - length)
    return file.read(length)
