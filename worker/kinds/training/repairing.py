"""Reading a training's stored rows in such a way that a damaged file is written again."""

import json

from svmq.store.storage.files import DamagedFileError, StoredFile
from svmq.worker.context import DamagedResultError, TaskContext


def get_repairable(context: TaskContext, stored: StoredFile) -> bytes:
    """Read a file. If it is damaged and one shard's task wrote it, ask for that task to run again."""
    try:
        return context.store.files.get(stored)
    except DamagedFileError as error:
        for task in (*context.finished("read"), *context.finished("bin")):
            if stored.key in json.dumps(task.result):
                raise DamagedResultError(str(error), task.id) from error
        raise
