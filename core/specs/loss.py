"""Apart from the other options, so that the solver can be imported without them."""

from typing import Literal, TypeAlias

Loss: TypeAlias = Literal["hinge", "squared"]
