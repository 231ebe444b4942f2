"""Parsing a large upload in a separate process, so that it does not delay online predictions."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing

from svmq.core.errors import UnreachableError
from svmq.core.limits import RowLimit
from svmq.core.specs.reading import ReadOptions
from svmq.host.settings import Settings
from svmq.host.tuning import lower_priority
from svmq.store.db.tables import Dataset
from svmq.store.exchange.received import WholeCopy
from svmq.store.storage.datasets import add_dataset, get_dataset
from svmq.store.store import Store


def add_dataset_apart(
    store: Store, copy: WholeCopy, options: ReadOptions, actor: str, limit: RowLimit | None
) -> Dataset:
    # The threaded API server cannot safely fork. The fork server has no threads, and imports modules once.
    starter = multiprocessing.get_context("forkserver")
    starter.set_forkserver_preload([__name__])
    try:
        with ProcessPoolExecutor(1, starter, initializer=lower_priority) as process:
            dataset_id = process.submit(_add, store.settings, copy, options, actor, limit).result()
    except BrokenProcessPool as error:
        raise UnreachableError(
            f"The process that read {copy.name} died, perhaps for lack of memory."
        ) from error
    with store.database.read() as session:
        return get_dataset(session, dataset_id)


def _add(
    settings: Settings, copy: WholeCopy, options: ReadOptions, actor: str, limit: RowLimit | None
) -> str:
    with closing(Store.open(settings)) as store:
        return add_dataset(store, copy, options, actor, limit).id
