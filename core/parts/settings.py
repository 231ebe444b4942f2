"""The base class for a part's settings, which also supply the text that describes the part."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import ConfigDict

from svmq.core.records import Json, Record
from svmq.core.specs.certificates import KernelFit
from svmq.core.specs.description import Certificate, CertifiedClass, PartDescription
from svmq.core.specs.loss import LinkName


class Solved(NamedTuple):
    """A part's own certificate for each class, the tolerance that was asked for, and the count of columns."""

    fits: Sequence[KernelFit]
    tol: float
    columns: int


class Settings(Record):
    """All that can be chosen about one part before it is fitted. `kind` names its entry in `kinds.py`."""

    # The API's document shows this class, and each kind of part adds fields to it.
    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})

    kind: str

    def link(self) -> LinkName:
        """Name the link of a regression that this part leads. Its margins fit that link's `targets`."""
        return "identity"

    def describe(self) -> PartDescription:
        return PartDescription(name=f"the {self.kind} part")

    def certify(self, solved: Solved) -> Certificate:
        """Describe, for display, the convergence of a part that was fitted with these settings."""
        return Certificate(
            gap_name="gap",
            rule=f"It has converged when its gap is below {solved.tol:g}.",
            headings=("Objective",),
            classes=[certified(fit, fit.objective) for fit in solved.fits],
        )

    def known_as(self, solved: Solved) -> str | None:
        """Return the standard statistical name for a model led by this part, or None if there is no other."""
        return None

    def params(self) -> Json:
        """Give the settings under the names of their options, for a model of this part alone."""
        return {"kernel": self.kind} | self.model_dump(mode="json", exclude={"kind"})

    def params_in_a_blend(self) -> Json:
        """Give the settings that a blend's `params` show beside those of its leading part."""
        return {}

    def complexity(self) -> tuple[float, ...]:
        """Give a sort key that puts simpler models first, to break ties."""
        return (1,)


def certified(fit: KernelFit, *figures: float | None) -> CertifiedClass:
    return CertifiedClass(label=fit.label, converged=fit.converged, gap=fit.kkt_gap, figures=figures)
