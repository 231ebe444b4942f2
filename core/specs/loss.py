"""Apart from the other options, so that the solvers can be imported without them."""

from typing import Literal, TypeAlias

Loss: TypeAlias = Literal["hinge", "squared"]
TableLoss: TypeAlias = Literal["logistic", "squared"]
AnyLoss: TypeAlias = Literal["hinge", "squared", "logistic"]
