"""The names of the loss functions, kept separate so that a solver need not import the job options."""

from typing import Literal, TypeAlias

Loss: TypeAlias = Literal["hinge", "squared"]
TableLoss: TypeAlias = Literal["logistic", "squared"]
AnyLoss: TypeAlias = Literal["hinge", "squared", "logistic"]

LOSS_NAMES = {"hinge": "hinge loss", "squared": "squared hinge loss", "logistic": "logistic loss"}
