"""Registering an exported model."""

from svmq.store.access.keys import Caller
from svmq.store.registry.predecessors import require_same_task
from svmq.store.registry.versions import NewVersion, Registered, register_version
from svmq.store.storage import model_files
from svmq.store.store import Store


def import_model(store: Store, caller: Caller, document: bytes, name: str | None) -> Registered:
    """Register the file as a new version. As after training, it may become champion if the model has none."""
    model, exported_as = model_files.import_model(document)
    store.mark_storage()
    version = NewVersion(name or exported_as, model.card, model_files.save_model(store.files, model))
    with store.database.write() as session:
        require_same_task(session, version.model, model.card.task)
        return register_version(session, version, caller.name, None)
