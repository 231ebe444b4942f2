"""The losses. They stand apart from the other options, so that a solver can be imported without those."""

from typing import Literal, TypeAlias

Loss: TypeAlias = Literal["hinge", "squared"]
TableLoss: TypeAlias = Literal["logistic", "squared"]
AnyLoss: TypeAlias = Literal["hinge", "squared", "logistic"]

LOSS_NAMES = {"hinge": "hinge loss", "squared": "squared hinge loss", "logistic": "logistic loss"}
