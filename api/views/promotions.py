"""The request and response models for promotions, canaries and rollbacks."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from svmq.api.views.base import Sentence, Word
from svmq.api.views.job_answers import JobSummary
from svmq.api.views.models import AliasChangeView
from svmq.core.records import Finite, Record, Share
from svmq.core.specs.option_types import Name
from svmq.store.registry.succession import CHAMPION

Force = Annotated[
    bool,
    Field(description="Accept a withdrawn version, an unconverged fit, or columns or labels new to callers."),
]


class _Body(Record):
    # Build the schema at import, because FastAPI warns about request bodies with deferred schemas.
    model_config = ConfigDict(defer_build=False)


class Promotion(_Body):
    alias: Name = CHAMPION
    reason: Sentence = ""
    force: Force = False
    evaluation: Word | None = Field(
        None, description="A job that evaluated this version against the champion."
    )
    min_gain: Finite = Field(0.0, description="The AUC that it must have gained there, or its fall in RMSE.")
    max_shift: Share | None = Field(
        None, description="How far it may have moved the approval rate there. The default is 0.05."
    )

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if {"min_gain", "max_shift"} & self.model_fields_set and self.evaluation is None:
            raise ValueError("A gate's limits need an evaluation: give a labelled file with --gate")
        return self


class Canary(_Body):
    share: Share
    force: Force = False


class Rollback(_Body):
    reason: Sentence = ""


class AliasMoved(AliasChangeView):
    ended_canary: int | None = Field(description="The other version whose running canary this ended.")
    warnings: list[str] = Field(description="What a person should know. None of it stopped the change.")


class RolledBack(AliasChangeView):
    runs: list[JobSummary] = Field(description="The runs that published the withdrawn version's scores.")
    pending: list[JobSummary] = Field(description="Its runs that have published nothing, and will be held.")
    warnings: list[str] = Field(description="Callers and schedules that need seeing to now.")
