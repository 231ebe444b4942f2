"""Kombu's filesystem transport, with messages that appear whole and are taken by one reader.

The stock channel lets a reader see a message that is still being written, which stops the worker, and
it moves each message through the system's shared temporary folder.
"""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}")
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")

    def _get(self, queue: str) -> Any:
        for path in sorted(Path(self.data_folder_in).iterdir()):
            if path.name.partition(".")[2] == f"{queue}.msg":
                # Either another reader was first, or the file is no message and is now gone.
                with suppress(FileNotFoundError, ValueError):
                    data = path.read_bytes()
                    path.unlink()
                    return loads(data)
        raise Empty


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel
    polling_interval = 0.02
