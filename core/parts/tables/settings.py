"""What can be chosen about a fit of tables. The rest is learned."""

from typing import Literal

from svmq.core.parts.settings import Settings
from svmq.core.records import Json, Positive
from svmq.core.specs.loss import TableLoss

DEFAULT_INTERACTIONS = 200


class TableSettings(Settings):
    """`interactions` is the most tables of pairs and triples. `C` multiplies every learned weight."""

    kind: Literal["additive"] = "additive"
    loss: TableLoss = "logistic"
    interactions: int = DEFAULT_INTERACTIONS
    C: Positive = 1.0

    def params(self) -> Json:
        return {"kernel": self.kind, "C": self.C, "loss": self.loss, "interactions": self.interactions}

    def complexity(self) -> tuple[float, ...]:
        return False, self.interactions, self.C, self.loss != "logistic"
