"""The request and response models for online predictions."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from svmq.core.limits import MAX_PREDICTION_ROWS
from svmq.core.records import OMITTED


class PredictionRequest(BaseModel, extra="forbid"):
    rows: Annotated[
        list[dict[str, Any]], Field(min_length=1, json_schema_extra={"maxItems": MAX_PREDICTION_ROWS})
    ]


class Reason(BaseModel):
    column: str
    contribution: float
    code: Annotated[str | None, OMITTED] = None
    text: Annotated[str | None, OMITTED] = Field(None, description="Only of a reason that adds to the risk.")


class Prediction(BaseModel):
    status: Literal["scored", "rejected"]
    note: str | None = Field(description="Why the row was rejected, or a warning about it.")
    prediction: str | float | None
    model_version: int
    probabilities: dict[str, float] | None = None
    margin: float | None = None
    points: float | None = None
    grade: str | None = None
    reasons: list[Reason] | None = None
    exact_reasons: bool | None = None
    fallback_from: int | None = Field(None, description="The failing version that would have answered.")


class Predictions(BaseModel):
    model: str
    model_version: int | None = Field(description="Null if a canary divided the rows between two versions.")
    fallback: bool = Field(description="Whether another version stood in for one that keeps failing.")
    predictions: list[Prediction]
    warnings: Annotated[list[str] | None, OMITTED] = Field(
        None, description="Only if a reason cites a column that is named for sex, race or the like."
    )
