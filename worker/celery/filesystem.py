"""Kombu's filesystem transport, with messages that appear whole and are taken by one reader.

The stock channel lets a reader see a message that is still being written, which stops the worker, and
it moves each message through the system's shared temporary folder.
"""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from svmq.worker.celery.bells import hang_bell, ring
from svmq.worker.celery.junk import Vetting

# A message for a reader that has gone must not pile up. The ledger sends an unclaimed task again.
EXPIRY_SECONDS = 60
SECONDS_WITHOUT_A_BELL = 0.02


def forget_event_readers(control_folder: str) -> None:
    """Remove the event queue bindings of earlier Flower processes. Each would get a copy of every event."""
    Path(control_folder, "celeryev.exchange").unlink(missing_ok=True)


class Channel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}")
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")
        ring(Path(self.control_folder), queue)

    def _get(self, queue: str) -> Any:
        expired = str(time.time_ns() - EXPIRY_SECONDS * 10**9)
        for path in sorted(Path(self.data_folder_in).iterdir()):
            if path.name < expired:
                path.unlink(missing_ok=True)
            elif path.name.partition(".")[2] == f"{queue}.msg":
                # Either another reader was first, or the file is no message and is now gone.
                with suppress(FileNotFoundError, TypeError, ValueError, RecursionError):
                    data = path.read_bytes()
                    path.unlink()
                    return loads(data)
        raise Empty


class Transport(Vetting, filesystem.Transport):  # type: ignore[misc]
    Channel = Channel
    # Only events and remote control wait for this poll. Task messages wake the worker at once (see bells.py).
    polling_interval = 0.3
    # Make Celery use its event loop. Without it the children share one lock, and a child that is killed while
    # idle never releases it.
    implements = filesystem.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        options = self.client.transport_options
        if (bell := hang_bell(Path(options["control_folder"]), options["bell"])) is not None:
            loop.add_reader(bell, self._deliver_waiting, bell)
        loop.call_repeatedly(self.polling_interval if bell else SECONDS_WITHOUT_A_BELL, self._deliver_waiting)

    def _deliver_waiting(self, bell: int | None = None) -> None:
        if bell is not None:
            with suppress(BlockingIOError):
                os.read(bell, 4096)
        with suppress(Empty):
            while True:
                self.cycle.get(self._deliver)
