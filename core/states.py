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
    WAITING = "waiting"  # For every other task of its job to succeed.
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


class Lane(StrEnum):
    SCORING = "scoring"
    TRAINING = "training"


UNFINISHED_JOB = (JobState.QUEUED, JobState.RUNNING)
ASSIGNED_TASK = (TaskState.SENT, TaskState.RUNNING)
ACTIVE_TASK = (TaskState.READY, *ASSIGNED_TASK)
