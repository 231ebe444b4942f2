"""The names of the tasks and their losses, kept separate so that a solver need not import the job options."""

from typing import Literal, TypeAlias

Task: TypeAlias = Literal["classification", "regression"]
Loss: TypeAlias = Literal["hinge", "squared"]
TableLoss: TypeAlias = Literal["logistic", "squared", "poisson"]
AnyLoss: TypeAlias = Literal["hinge", "squared", "logistic", "poisson"]
LinkName: TypeAlias = Literal["identity", "logit", "log"]

LOSS_NAMES = {"hinge": "hinge loss", "squared": "squared hinge loss", "logistic": "logistic loss"}
REGRESSION_LOSS_NAMES = {"squared": "squared error", "logistic": "logistic loss", "poisson": "Poisson loss"}
# In a regression, each loss of the lookup tables has its own link.
LINKS: dict[TableLoss, LinkName] = {"squared": "identity", "logistic": "logit", "poisson": "log"}
