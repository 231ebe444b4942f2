"""The database's tables."""

from svmq.store.tables.base import Base
from svmq.store.tables.ledger import Attempt, Dataset, Heartbeat, Job, Task, Worker
from svmq.store.tables.registry import Alias, AliasChange, ModelVersion, RegisteredModel

__all__ = [
    "Alias",
    "AliasChange",
    "Attempt",
    "Base",
    "Dataset",
    "Heartbeat",
    "Job",
    "ModelVersion",
    "RegisteredModel",
    "Task",
    "Worker",
]
