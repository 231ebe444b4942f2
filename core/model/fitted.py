"""All that a training learned from its rows. Versions that differ only in their policy can share it."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from svmq.core.ensemble.blend import BlendRecord
from svmq.core.evidence.baseline import Baseline
from svmq.core.evidence.fingerprints import Fingerprints
from svmq.core.model.held_out import HeldOut
from svmq.core.model.predictor import Predictor, PredictorRecord
from svmq.core.monitoring.reference import Reference
from svmq.core.parts.kinds import read_record
from svmq.core.records import Record
from svmq.core.specs.jobs import kind_name


def _read_description(stored: Any) -> Any:
    is_a_blend = isinstance(stored, dict) and stored["kind"] == kind_name(BlendRecord)
    return BlendRecord(**stored) if is_a_blend else read_record(stored)


class FittedRecord(Record):
    """All of a fit that is stored as JSON. A model of format 1 kept no fingerprints or held-out margins."""

    predictor: Annotated[SerializeAsAny[PredictorRecord], BeforeValidator(_read_description)]
    reference: Reference
    fingerprints: Fingerprints | None
    baseline: Baseline | None
    held_out: HeldOut | None = None
    recalibrated_on: HeldOut | None = None


@dataclass(frozen=True)
class Fitted:
    record: FittedRecord
    predictor: Predictor
