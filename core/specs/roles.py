"""What an API key may do. Each role includes those before it."""

from enum import StrEnum


class Role(StrEnum):
    READ = "read"
    PREDICT = "predict"
    SCORE = "score"
    REVIEW = "review"
    TRAIN = "train"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {role: rank for rank, role in enumerate(Role)}
