"""What can be chosen about a blend's local SVMs, and the values that are tried."""

from typing import Literal

from svmq.core.parts.kernel.settings import SmoSettings
from svmq.core.parts.settings import Solved
from svmq.core.records import Json
from svmq.core.specs.description import Certificate, PartDescription

# These map a multiple of the data's default gamma to the pairs of C and `residuals` to try with it. Training
# uses TRIED, and a search uses SEARCHED.
TRIED = {
    2.0: ((0.25, False), (1.5, False)),
    6.0: ((2.0, False), (2.5, True)),
    14.0: ((1.0, False), (2.5, True)),
}
SEARCHED = dict.fromkeys((1.0, 2.0, 6.0, 14.0, 28.0), ((0.25, False), (1.5, False), (2.5, True)))
# Many classes try no larger multiple than this.
NARROWEST_OF_MANY = 6.0


class LaplacianSettings(SmoSettings):
    """With `residuals`, the SVMs fit the errors that the tables leave. Otherwise they fit the target."""

    kind: Literal["laplacian"] = "laplacian"
    residuals: bool = False

    def describe(self) -> PartDescription:
        how = (
            "The Laplacian kernel scores a row by the training rows that lie near it, "
            "with distances that were learned from lookup tables."
        )
        fitted = {"choices": ("squared error of the tables' residuals",)} if self.residuals else {}
        return (
            super().describe().model_copy(update={"name": "a Laplacian kernel", "how_it_works": how} | fitted)
        )

    def certify(self, solved: Solved) -> Certificate:
        certificate, regions = super().certify(solved), solved.fits[0].regions or 1
        rule, size = certificate.rule, certificate.size
        if self.residuals or self.choice.epsilon is not None:
            rule = (
                f"A fit has converged when its KKT gap is below {solved.tol:g}. The optimum lies between the "
                "dual and primal objectives. The worst violation is the largest miss of a working residual."
            )
        if regions > 1:
            rule += (
                f" Each of {regions:,} regions has an SVM of its own. "
                "The gap and the violation are the worst of theirs, and the other figures are sums."
            )
            size += f" in {regions:,} regions"
        return certificate.model_copy(update={"rule": rule, "size": size})

    def params(self) -> Json:
        return super().params() | {"geometry": "learned"} | self.params_in_a_blend()

    def params_in_a_blend(self) -> Json:
        return {"C": self.C, "gamma": self.gamma} | ({"residuals": True} if self.residuals else {})
