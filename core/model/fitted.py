"""All that a training learned from its rows. Versions that differ only in their policy can share it."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from pydantic import Field

from svmq.core.ensemble.blend import BlendDescription
from svmq.core.evidence.baseline import Logistic
from svmq.core.evidence.fingerprints import Fingerprints
from svmq.core.model.held_out import HeldOut
from svmq.core.model.machine import Machine
from svmq.core.monitoring.reference import Reference
from svmq.core.parts.kernel.machine import KernelDescription
from svmq.core.parts.tables.machine import AdditiveDescription
from svmq.core.records import Record

# The kinds of machine. Each has a `kind`, and makes its machine in `with_arrays`.
Description: TypeAlias = Annotated[
    KernelDescription | AdditiveDescription | BlendDescription, Field(discriminator="kind")
]


class FittedRecord(Record):
    """The part that is stored as JSON. A model of format 1 kept no fingerprints or held-out margins."""

    machine: Description
    reference: Reference
    fingerprints: Fingerprints | None
    baseline: Logistic | None
    held_out: HeldOut | None = None
    recalibrated_on: HeldOut | None = None


@dataclass(frozen=True)
class Fitted:
    record: FittedRecord
    machine: Machine
