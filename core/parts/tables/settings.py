"""The settings of a lookup-table fit, and the text that describes it to users."""

from typing import Annotated, Literal

from pydantic import Field

from svmq.core.parts.settings import Settings, Solved, certified
from svmq.core.records import Json, Positive
from svmq.core.specs.certificates import Fit, KernelFit
from svmq.core.specs.description import Certificate, PartDescription
from svmq.core.specs.loss import LINKS, LOSS_NAMES, REGRESSION_LOSS_NAMES, LinkName, TableLoss, Task

DEFAULT_INTERACTIONS = 200


class TableSettings(Settings):
    """`interactions` is the most lookup tables of pairs and triples. `C` multiplies every learned weight.

    A `scorecard` has its tables rounded to whole points.
    """

    kind: Literal["additive"] = "additive"
    loss: TableLoss = "logistic"
    interactions: int = DEFAULT_INTERACTIONS
    C: Positive = 1.0
    task: Annotated[Task, Field(exclude_if=lambda task: task == "classification")] = "classification"
    scorecard: Annotated[bool, Field(exclude_if=lambda scorecard: not scorecard)] = False

    def link(self) -> LinkName:
        return LINKS[self.loss]

    def describe(self) -> PartDescription:
        most, names = self.interactions, REGRESSION_LOSS_NAMES if self.task == "regression" else LOSS_NAMES
        together = ", and may add more for columns that act together" if most else ""
        return PartDescription(
            name="lookup tables",
            how_it_works=f"The lookup tables add up a score for the value of each column{together}.",
            choices=(
                names[self.loss],
                f"{f'up to {most:,}' if most else 'no'} interactions",
                *["whole points"] * self.scorecard,
            ),
            numbers={"C": self.C},
        )

    def certify(self, solved: Solved) -> Certificate:
        return Certificate(
            gap_name="duality gap",
            rule=(
                "Tables have converged when their duality gap, as a share of the objective, is below "
                f"{solved.tol:g}. The optimum lies between the dual and primal objectives."
            ),
            headings=("Dual objective", "Primal objective", "Tables", "Passes"),
            classes=[
                certified(fit, fit.objective, fit.primal_objective, _count_tables(fit), fit.iterations)
                for fit in solved.fits
            ],
            size=f"{_count_tables(solved.fits[0]):,} tables",
        )

    def known_as(self, solved: Solved) -> str | None:
        """Name the model from the tables that it kept, since a fit may drop all of its interactions."""
        if self.loss != "logistic" and self.task == "classification":
            return None
        interacts = any(_count_tables(fit) > solved.columns for fit in solved.fits)
        return f"a penalised additive model with {'interactions' if interacts else 'no interactions'}"

    def params(self) -> Json:
        params = {"kernel": self.kind, "C": self.C, "loss": self.loss, "interactions": self.interactions}
        return params | self.model_dump(include={"scorecard"})

    def complexity(self) -> tuple[float, ...]:
        return False, self.interactions, self.C, self.loss != "logistic"


def _count_tables(fit: KernelFit) -> int:
    return (fit.tables or 0) if isinstance(fit, Fit) else 0
