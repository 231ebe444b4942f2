"""The API's response model for an audit."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from svmq.api.views.predictions import Reason


class Decision(BaseModel):
    job: str
    decided_at: datetime = Field(description="When the run ended or, if it was held, was released.")
    delivered: bool | None = Field(
        description="Whether the scores reached their output, or null if no record says either way."
    )
    delivery: str | None = Field(description="The same in a sentence. Null if they had no output.")
    trial: bool = Field(description="Whether it was a what-if run, and so no decision.")
    replaced_by: str | None = Field(
        description="The job whose scores replaced these, by a rerun of the slot."
    )
    model: str
    model_version: int
    withdrawn: bool = Field(description="Whether a rollback has withdrawn that version.")
    file: str
    row: int | None = Field(None, description="Null where damaged scores could not be searched.")
    inputs: dict[str, str] = Field(default_factory=dict)
    stored: dict[str, Any] = Field(default_factory=dict, description="The row of the scores file.")
    recomputed: dict[str, Any] = Field(default_factory=dict)
    reasons: list[Reason] = Field(default_factory=list)
    exact_reasons: bool | None = None
    differences: list[str] = Field(
        default_factory=list, description="The columns in which the two disagree. It should be empty."
    )
    matches: bool | None = Field(description="Null if it could not be made again.")
    damage: str | None = Field(None, description="Why not, such as a stored file that is damaged.")
    warnings: list[str] = Field(
        description="A caution for each reason whose column is named for sex, race or the like."
    )
