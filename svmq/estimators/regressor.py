"""The service's model of a number as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import RegressorMixin

from svmq.core.arrays import Floats
from svmq.core.model.policy import Scores
from svmq.estimators.base import Columns, ModelEstimator


class Regressor(RegressorMixin, ModelEstimator):  # type: ignore[misc]
    """The model of `svmq train --task regression`, fitted in this process.

        model = svmq.Regressor(increasing=["ltv"]).fit(frame, lgd)
        model.predict(frame), model.explain(frame), model.metrics_["rmse"]
        model.save("lgd.json")

    It is the twin of `Classifier`, and takes the same kinds of `X`. `loss` is "squared" for any number,
    "logistic" for a share from 0 to 1, or "poisson" for an amount that is never negative. By default it suits
    the target.

    After `fit`, `metrics_` has the cross-validated figures, `notes_` has what the command would print beside
    them, and `result_` is the whole result of the training.
    """

    # Pickles and skops files record this module name, so they still load if the class moves.
    __module__ = "svmq"
    _task = "regression"

    def __init__(
        self,
        *,
        max_columns: int | None = None,
        max_bins: int | None = None,
        bins: Any = None,
        increasing: Columns = None,
        decreasing: Columns = None,
        special: Mapping[str, Sequence[float]] | Columns = None,
        categorical: Columns = None,
        numeric: Columns = None,
        only: Columns = None,
        ignore: Columns = None,
        protected: Columns = None,
        id: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        group: str | None = None,
        time: str | None = None,
        test_from: Any = None,
        missing: Columns = None,
        decimal: str | None = None,
        date_order: str | None = None,
        max_rejects: float | None = None,
        kernel: str | None = None,
        C: float | None = None,
        gamma: float | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        loss: str | None = None,
        epsilon: float | None = None,
        interactions: int | None = None,
        scale: str | None = None,
        tol: float | None = None,
        cv: int | str = 5,
        seed: int = 0,
        time_budget: float | None = None,
        reason_codes: Any = None,
        name: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_columns = max_columns
        self.max_bins = max_bins
        self.bins = bins
        self.increasing = increasing
        self.decreasing = decreasing
        self.special = special
        self.categorical = categorical
        self.numeric = numeric
        self.only = only
        self.ignore = ignore
        self.protected = protected
        self.id = id
        self.target = target
        self.weight = weight
        self.group = group
        self.time = time
        self.test_from = test_from
        self.missing = missing
        self.decimal = decimal
        self.date_order = date_order
        self.max_rejects = max_rejects
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.epsilon = epsilon
        self.interactions = interactions
        self.scale = scale
        self.tol = tol
        self.cv = cv
        self.seed = seed
        self.time_budget = time_budget
        self.reason_codes = reason_codes
        self.name = name
        self.n_jobs = n_jobs

    @property
    def link_(self) -> str:
        """Say whether margins are the prediction ("identity"), its log odds ("logit") or its "log"."""
        return self._model.card.settings.link

    def predict(self, X: Any) -> Floats:
        """Predict each row's number. A share stays within 0 and 1, and an amount is never negative."""
        return self._predictions(self._score_every_row(X).scores)

    def _predictions(self, scores: Scores) -> Floats:
        assert scores.numbers is not None
        return scores.numbers
