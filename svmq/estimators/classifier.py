"""The service's model as a scikit-learn estimator."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmq.core.arrays import Array, Floats
from svmq.core.data.examples import named_class_weights
from svmq.core.data.labels import quote_some
from svmq.core.errors import InputError, UsageError
from svmq.core.model.model import Model
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained, ScoreOptions, TrainSpec
from svmq.core.specs.reading import ReadOptions
from svmq.estimators import data
from svmq.estimators.arguments import add_column, as_column, column_of
from svmq.estimators.classes import values_in, values_spelled
from svmq.estimators.messages import in_python_terms, raising_value_errors, warn
from svmq.estimators.options import WEIGHT_COLUMN, options_shown_by, plain
from svmq.estimators.threads import count_threads
from svmq.estimators.training import train_on_table
from svmq.interop.frames import table_of
from svmq.interop.options import read_options
from svmq.interop.sources import open_source
from svmq.store.exchange.local import LocalFile
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.output import scores_table
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.storage.model_files import export_model, import_model

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = str | Sequence[str] | None

_UNNAMED = "model"
_TILTED = (
    "The class weights tilt predict, but not the probabilities, score_rows or a saved model in the service. "
    "Set a cutoff other than 0.5 to get the same decisions in all of them."
)
# These result fields come from the model registry, which an in-process fit does not have.
_REGISTRY_KEYS = {"version", "champion", "warnings", "inherited", "differences"}


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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
        increasing: Columns = None,
        decreasing: Columns = None,
        special: Mapping[str, Sequence[float]] | Columns = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        protected: Columns = None,
        reference: Mapping[str, Any] | Columns = None,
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
        self.increasing = increasing
        self.decreasing = decreasing
        self.special = special
        self.categorical = categorical
        self.numeric = numeric
        self.ignore = ignore
        self.protected = protected
        self.reference = reference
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

    def fit(self, X: Any, y: Any = None, weight: Any = None) -> Self:
        """Cross-validate, fit and calibrate. With no `y`, the labels are the column that `target` names.

        `weight` has each row's weight. It is not called `sample_weight`, which promises the same model as
        repeating the rows would give: validation here keeps a weighted row in one fold.

        It gives one ModelWarning if there is anything that the caller should know, such as a column that was
        left out or one that gives the answer away.
        """
        with raising_value_errors():
            table = data.as_table(X)
            columns, options = data.own_columns(X, table), self._options()
            if y is not None:
                y = as_column(y)
                table, options["target"] = add_column(table, y, "y", self.target)
            elif self.target is None:
                raise UsageError("Classifier requires y to be passed, but the target y is None.")
            if weight is not None:
                table, options["weight"] = add_column(table, as_column(weight), WEIGHT_COLUMN, self.weight)
            spec, reading = read_options(TrainSpec, options)
            name, threads = data.FRAME if data.is_frame(X) else data.ARRAY, count_threads(self.n_jobs)
            training = train_on_table(table, name, spec, ReadOptions(**reading), threads)
        (model, result), cells = training.trained, training.cells
        if y is None:
            y = column_of(X, table, cells.layout.columns.index(model.card.target))
        self._adopt(model, values_in(y, cells, model.card), result.as_json())
        self.notes_ = list(map(in_python_terms, dict.fromkeys([*training.cautions, *result.notes])))
        self._expect([each for each in columns if each != model.card.target], named=data.is_frame(X))
        warn([*training.cautions, *([] if _tilt(model) is None else [_TILTED])], stacklevel=2)
        return self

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

    def explain(self, X: Any) -> Any:
        """Give each feature's contribution (its Shapley value) to each row's margin.

        A row's contributions add up to its margin, less a constant. They push towards `positive_`, or with
        more than two classes, towards the row's predicted class. A frame gives a frame with the model's
        features as its columns. An array gives one of its own shape, with zeros for an unused column.
        """
        scored = self._score_every_row(X)
        predictor, predicted = self._model.predictor, scored.scores.predicted
        outputs = predicted if predictor.outputs > 1 else np.zeros_like(predicted)
        with raising_value_errors():
            values = predictor.contributions(scored.table, outputs, count_threads(self.n_jobs))
        if data.is_frame(X):
            return data.frame_like(X, [from_numpy(each.copy()) for each in values.T], predictor.reason_names)
        if data.sparse_width(self._model) is not None:
            return values
        cells = scored.remarks.cells
        places = [cells.layout.columns.index(cells.find(name)) for name in predictor.reason_names]
        whole = np.zeros((len(cells), len(cells.layout.columns)))
        whole[:, places] = values
        return whole

    def score_rows(self, X: Any, reasons: Explained | None = None) -> Any:
        """Give the columns of `svmq score` as a frame, with the margin, points, grade and any `reasons`.

        A row that cannot be scored raises nothing here: its `status` is "rejected", and its `note` says why.
        """
        with raising_value_errors():
            scored = self._score(X, ScoreOptions.from_options(model=_UNNAMED, reasons=reasons).reasons)
        table = scores_table(scored, self._model.card, 0, 0, ()).drop_columns(["row", "model_version"])
        predicted = pa.array(self._label_values[scored.scores.predicted], mask=~scored.accepted)
        columns = dict(zip(table.column_names, table.columns, strict=True)) | {"prediction": predicted}
        return data.frame_like(X, list(columns.values()), list(columns))

    def to_frame(self, table: str = "importance") -> "DataFrame":
        """Give one table of `result_`, such as `importance`, `cutoffs`, `grades` or `rejections`."""
        check_is_fitted(self)
        return table_of(self.result_, table, "The model")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file that `svmq.load` and `svmq models import` read.

        The model is named after the file, unless it has a `name`. Only this user can read the file, as
        support vectors are customers' rows.
        """
        check_is_fitted(self)
        output = Path(path).expanduser()
        with raising_value_errors():
            if output.suffix.lower() != ".json":
                raise UsageError(f"A model is saved as JSON, so {output.name} must end in .json.")
            from_file = re.sub(r"[^A-Za-z0-9._-]+", "-", output.stem).strip("._-")[:64]
            name = TrainSpec.from_options(name=self.name or from_file or _UNNAMED).name
        LocalFile(str(output)).write([export_model(self._model, name)], mode=0o600)

    @classmethod
    def from_export(cls, document: bytes) -> Self:
        """Build a fitted estimator from a model file's bytes. Raises InputError if they are damaged."""
        model, name = import_model(document)
        card = model.card
        estimator = cls(name=name, **options_shown_by(card))
        estimator._adopt(model, values_spelled(card.labels), card.assessment(name, 0).as_json())
        estimator.notes_ = []
        if card.data.name != data.ARRAY and data.sparse_width(model) is None:
            estimator._expect(list(card.columns), named=True)
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Keep the model as its export, which later releases read and which skops can store as plain data."""
        state = dict(super().__getstate__())
        return state | {"_model": export_model(self._model, _UNNAMED)} if "_model" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An option that is newer than the pickle takes its default.
        state = type(self)().get_params() | state
        super().__setstate__(
            state | {"_model": import_model(state["_model"])[0]} if "_model" in state else state
        )

    def _options(self) -> Json:
        options = {name: plain(value) for name, value in self.get_params(deep=False).items()}
        del options["n_jobs"]
        return options | {"name": self.name or _UNNAMED}

    def _adopt(self, model: Model, label_values: Array, result: Json) -> None:
        """Take on a fitted model. `label_values` has the caller's own value for each of its labels."""
        self._model, self._label_values = model, label_values
        self._class_order = np.array(
            sorted(
                range(len(label_values)), key=lambda at: (isinstance(label_values[at], str), label_values[at])
            )
        )
        self.classes_ = label_values[self._class_order]
        self.positive_ = label_values.tolist()[1] if len(label_values) == 2 else None
        self.result_ = {key: value for key, value in result.items() if key not in _REGISTRY_KEYS}
        self.metrics_ = result["metrics"]

    def _expect(self, columns: list[str], named: bool) -> None:
        self.n_features_in_ = len(columns)
        if named:
            self.feature_names_in_ = np.array(columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _cells(self, X: Any) -> Cells:
        """Match the columns by name if both sides have names, and otherwise by position."""
        if (width := data.sparse_width(self._model)) is not None:
            return data.read_sparse_cells(X, self._model, width)
        table, names = data.as_table(X), getattr(self, "feature_names_in_", None)
        if not data.is_frame(X) or (
            names is None and not self._model.card.columns.keys() <= {*table.column_names}
        ):
            width = len(data.own_columns(X, table))
            if width != (expected := getattr(self, "n_features_in_", width)):
                raise InputError(
                    f"X has {width} features, but Classifier is expecting {expected} features as input."
                )
            index = ["index"] * (table.num_columns - width)
            renamed = table.rename_columns([*index, *(data.array_names(width) if names is None else names)])
            table = renamed.replace_schema_metadata(table.schema.metadata)
        if not len(table):
            raise InputError("X has no rows.")
        reading = ReadOptions(decimal=self.decimal, date_order=self.date_order)
        return data.read_cells(
            table, data.FRAME if data.is_frame(X) else data.ARRAY, reading, self._model.card
        )

    def _score(self, X: Any, reasons: Explained | None = None) -> ScoredRows:
        check_is_fitted(self)
        self._model.card.require_explainable(reasons)
        return score_cells(self._model, self._cells(X), count_threads(self.n_jobs), reasons)

    def _score_every_row(self, X: Any) -> ScoredRows:
        """Refuse a row that cannot be scored, since a NaN in its place would slip past any cut-off."""
        with raising_value_errors():
            scored = self._score(X)
            remarks, rows = scored.remarks, len(scored.accepted)
            for first in remarks.first_rejections()[:1]:
                raise InputError(
                    f"{len(remarks.rejected):,} of {rows:,} rows cannot be scored. The first is row "
                    f"{first.row:,} (counted from 1), {first.cause.rstrip('.')}. Mend them, or call "
                    "score_rows, which scores the others."
                )
        limit = ScoreOptions.model_fields["max_unfamiliar"].default
        if odd := [name for name, doubted in remarks.doubted.items() if len(doubted) > limit * rows]:
            caution = (
                f"Over {limit:.0%} of the rows have values unlike those in training in {quote_some(odd)}."
            )
            warn([f"{caution} score_rows has a note for each row."], stacklevel=3)
        return scored


def _tilt(model: Model) -> Floats | None:
    """Return the class weights by which `predict` multiplies the probabilities, or None if none apply.

    Calibration cancels the effect of a `class_weight` dict, so `predict` applies the weights again, unless a
    cut-off other than 0.5 was set.
    """
    card, weights = model.card, model.card.params["class_weight"]
    if not isinstance(weights, dict) or card.policy.calibration is None or card.policy.cutoff != 0.5:
        return None
    return named_class_weights(weights, card.labels)


def load(path: str | os.PathLike[str]) -> Classifier:
    """Read a model file from `Classifier.save` or from any release's `svmq models export`.

    Nothing in the file is ever run. Raises InputError unless it is a whole model file.
    """
    with open_source(path) as source:
        return Classifier.from_export(b"".join(source.blocks))
