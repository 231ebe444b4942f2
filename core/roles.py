"""What an API key may do. Each role includes those before it."""

from enum import StrEnum


class Role(StrEnum):
    READ = "read"
    SCORE = "score"
    TRAIN = "train"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


def role_for_job(kind: str) -> Role:
    """Who may submit, stop or replay a job of this kind, and see its customers' values."""
    return Role.SCORE if kind == "score" else Role.TRAIN
