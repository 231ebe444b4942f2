"""The database's tables."""

from svmq.store.db.tables.base import Base
from svmq.store.db.tables.ledger import Attempt, Dataset, Heartbeat, Job, Piece, Task, Worker
from svmq.store.db.tables.registry import Alias, AliasChange, ModelVersion, RegisteredModel
from svmq.store.db.tables.schedules import Alert, Delivery, Run, Schedule
from svmq.store.db.tables.service import Acknowledgement, ApiKey, Login, Secret, Traffic

__all__ = [
    "Acknowledgement",
    "Alert",
    "Alias",
    "AliasChange",
    "ApiKey",
    "Attempt",
    "Base",
    "Dataset",
    "Delivery",
    "Heartbeat",
    "Job",
    "Login",
    "ModelVersion",
    "Piece",
    "RegisteredModel",
    "Run",
    "Schedule",
    "Secret",
    "Task",
    "Traffic",
    "Worker",
]
