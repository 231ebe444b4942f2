"""The service's model of classes as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from svmq.core.arrays import Array, Floats
from svmq.core.data.examples import named_class_weights
from svmq.core.model.model import Model
from svmq.core.model.policy import Scores
from svmq.estimators.base import Columns, ModelEstimator
from svmq.estimators.classes import values_in, values_spelled
from svmq.store.formats.cells.cells import Cells

_TILTED = (
    "The class weights tilt predict, but not the probabilities, score_rows or a saved model in the service. "
    "Set a cutoff other than 0.5 to get the same decisions in all of them."
)


class Classifier(ClassifierMixin, ModelEstimator):  # type: ignore[misc]
    """The model of `svmq train`, fitted in this process.

        model = svmq.Classifier(increasing=["debt"], positive="bad").fit(frame, y)
        model.predict_proba(frame), model.explain(frame), model.metrics_["auc"]
        model.save("credit.json")

    The options are the command's, with underscores, and None leaves one at the command's default. `n_jobs`
    threads share the work, and the model is the same on any number of them. `X` is a pandas, Polars or Arrow
    frame, which may have categories and gaps, or an array, whose columns are named x0, x1 and so on.

    After `fit`, `positive_` is the risky one of two `classes_`, `metrics_` has the cross-validated figures,
    `notes_` has what the command would print beside them, and `result_` is the whole result of the training.
    Bad data raises InputError and a bad option UsageError, and here both are also ValueErrors.
    """

    # Pickles and skops files record this module name, so they still load if the class moves.
    __module__ = "svmq"

    def __init__(
        self,
        *,
        positive: Any = None,
        scorecard: bool | None = None,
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
        reference: Mapping[str, Any] | Columns = None,
        benchmark: str | None = None,
        id: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        group: str | None = None,
        time: str | None = None,
        test_from: Any = None,
        labels: Sequence[Any] | None = None,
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
        interactions: int | None = None,
        scale: str | None = None,
        tol: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        cv: int | str = 5,
        seed: int = 0,
        time_budget: float | None = None,
        cutoff: float | None = None,
        approve: float | None = None,
        base_rate: float | None = None,
        grades: Any = None,
        reason_codes: Any = None,
        points: float | None = None,
        points_odds: float | None = None,
        points_double: float | None = None,
        name: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.positive = positive
        self.scorecard = scorecard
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
        self.reference = reference
        self.benchmark = benchmark
        self.id = id
        self.target = target
        self.weight = weight
        self.group = group
        self.time = time
        self.test_from = test_from
        self.labels = labels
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
        self.interactions = interactions
        self.scale = scale
        self.tol = tol
        self.class_weight = class_weight
        self.cv = cv
        self.seed = seed
        self.time_budget = time_budget
        self.cutoff = cutoff
        self.approve = approve
        self.base_rate = base_rate
        self.grades = grades
        self.reason_codes = reason_codes
        self.points = points
        self.points_odds = points_odds
        self.points_double = points_double
        self.name = name
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> Array:
        """Predict each row's class.

        With two classes, the risky class is predicted when its probability reaches the cut-off. As in
        scikit-learn, a `class_weight` dict shifts this decision, unless a cut-off other than 0.5 was set.
        """
        scores = self._score_every_row(X).scores
        predicted = scores.predicted
        if (tilt := _tilt(self._model)) is not None and scores.probabilities is not None:
            predicted = (scores.probabilities * tilt).argmax(axis=1)
        return np.asarray(self._label_values[predicted])

    def _is_calibrated(self) -> bool:
        return self._model.card.policy.calibration is not None if hasattr(self, "_model") else self.cv != 0

    @available_if(_is_calibrated)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Give the calibrated probabilities, with a column for each of `classes_`. They need `cv` above 0."""
        probabilities = self._score_every_row(X).scores.probabilities
        assert probabilities is not None
        return probabilities[:, self._class_order]

    @available_if(lambda self: not self._is_calibrated())  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """Return an uncalibrated model's margins. With two classes, positive means `classes_[1]`."""
        margins = self._score_every_row(X).scores.margins
        if len(self.classes_) > 2:
            return margins[:, self._class_order]
        return margins[:, 0] if self._class_order[1] == 1 else -margins[:, 0]

    def _adopt_labels(self, cells: Cells | None, y: Any) -> None:
        card = self._model.card
        values = values_spelled(card.labels) if cells is None else values_in(y, cells, card)
        order = sorted(range(len(values)), key=lambda at: (isinstance(values[at], str), values[at]))
        self._label_values, self._class_order = values, np.array(order)
        self.classes_ = values[self._class_order]
        self.positive_ = values.tolist()[1] if len(values) == 2 else None

    def _predictions(self, scores: Scores) -> Array:
        return np.asarray(self._label_values[scores.predicted])

    def _cautions(self) -> list[str]:
        return [] if _tilt(self._model) is None else [_TILTED]


def _tilt(model: Model) -> Floats | None:
    """Return the class weights by which `predict` multiplies the probabilities, or None if none apply.

    Calibration cancels the effect of a `class_weight` dict, so `predict` applies the weights again, unless a
    cut-off other than 0.5 was set.
    """
    card, weights = model.card, model.card.params["class_weight"]
    if not isinstance(weights, dict) or card.policy.calibration is None or card.policy.cutoff != 0.5:
        return None
    return named_class_weights(weights, card.labels)
