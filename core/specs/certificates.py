"""The solvers' certificates, as results give them under `fits`."""

from typing import Annotated, Self

from svmq.core.records import OMITTED, Record


class KernelFit(Record):
    """A solver's certificate for one class against the rest. A figure that is null is infinite.

    Local SVMs have one for all their `regions`, with the worst gap and violation and the sums of the rest.
    """

    label: str
    objective: float | None
    primal_objective: float | None
    kkt_gap: float | None
    worst_violation: float | None
    iterations: int
    support_vectors: int
    converged: bool
    regions: Annotated[int | None, OMITTED] = None

    @classmethod
    def exact(cls, label: str, objective: float) -> Self:
        """Certify a problem that was solved in closed form."""
        return cls(
            label=label,
            objective=objective,
            primal_objective=objective,
            kkt_gap=0,
            worst_violation=None,
            iterations=0,
            support_vectors=0,
            converged=True,
        )


class Fit(KernelFit):
    """A whole model's certificate for one class against the rest.

    Where there are `tables`, `kkt_gap` is their duality gap as a share of the objective, `iterations` are
    passes over the rows, and there is no `worst_violation`. A blend has `converged` if all its parts have.
    It also has the certificate of its `laplacian` part, and takes its `support_vectors` from there.
    """

    tables: Annotated[int | None, OMITTED] = None
    laplacian: Annotated[KernelFit | None, OMITTED] = None
