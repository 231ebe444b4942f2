"""The states of jobs, tasks and attempts. docs/how-it-works.md draws the moves between them."""

from enum import StrEnum


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    HELD = "held"
    FAILED = "failed"
    CANCELLED = "cancelled"


class TaskState(StrEnum):
    WAITING = "waiting"  # It waits for every other task of its job to succeed.
    READY = "ready"
    SENT = "sent"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    DEAD = "dead"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"


class AttemptOutcome(StrEnum):
    SUCCEEDED = "succeeded"
    CONTINUED = "continued"
    HANDED_BACK = "handed back"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunState(StrEnum):
    """The state of one slot of a schedule."""

    WAITING = "waiting"  # It waits for its file.
    RUNNING = "running"
    PUBLISHED = "published"
    SUPERSEDED = "superseded"  # A newer job had already written its output.
    HELD = "held"
    FAILED = "failed"
    MISSED = "missed"
    CANCELLED = "cancelled"


class DeliveryState(StrEnum):
    """The state of a scheduled job's scores on the way to their output."""

    PENDING = "pending"
    WRITING = "writing"  # The last check has passed, so the scores may be there already.
    DELIVERED = "delivered"
    SUPERSEDED = "superseded"  # A newer job had written the output.
    ABANDONED = "abandoned"
    UNKNOWN = "unknown"  # The scores may have arrived: writing broke off, or 0.1.0 kept no record.


class Lane(StrEnum):
    SCORING = "scoring"
    TRAINING = "training"


UNFINISHED_JOB = (JobState.QUEUED, JobState.RUNNING)
ASSIGNED_TASK = (TaskState.SENT, TaskState.RUNNING)
ACTIVE_TASK = (TaskState.READY, *ASSIGNED_TASK)
MAY_HAVE_ARRIVED = (DeliveryState.DELIVERED, DeliveryState.WRITING, DeliveryState.UNKNOWN)
OPEN_DELIVERY = (DeliveryState.PENDING, DeliveryState.WRITING)
