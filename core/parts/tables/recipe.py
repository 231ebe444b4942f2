"""What can be chosen about a fit of the additive kernel. The rest is learned."""

from typing import Any, Literal

from svmq.core.records import Positive, Record
from svmq.core.specs.loss import TableLoss

DEFAULT_INTERACTIONS = 200


class Recipe(Record):
    """`interactions` is the most tables of pairs and triples. `C` multiplies every learned weight."""

    kind: Literal["additive"] = "additive"
    loss: TableLoss = "logistic"
    interactions: int = DEFAULT_INTERACTIONS
    C: Positive = 1.0

    def params(self) -> dict[str, Any]:
        return {"kernel": self.kind, "C": self.C, "loss": self.loss, "interactions": self.interactions}

    def complexity(self) -> tuple[bool, int, float, float]:
        return False, self.interactions, self.C, self.loss != "logistic"
