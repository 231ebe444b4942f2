"""What `Classifier` and `Regressor` share: fitting, scoring, explaining and saving the service's model."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from svmq.core.arrays import Array
from svmq.core.data.labels import quote_some
from svmq.core.errors import InputError, UsageError
from svmq.core.model.model import Model
from svmq.core.model.policy import Scores
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained, ScoreOptions, TrainSpec
from svmq.core.specs.loss import Task
from svmq.core.specs.reading import ReadOptions
from svmq.estimators import data
from svmq.estimators.arguments import add_column, as_column, column_of
from svmq.estimators.messages import in_python_terms, raising_value_errors, warn
from svmq.estimators.options import WEIGHT_COLUMN, options_shown_by, plain
from svmq.estimators.threads import count_threads
from svmq.estimators.training import train_on_table
from svmq.interop.frames import table_of
from svmq.interop.options import read_options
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
# These result fields come from the model registry, which an in-process fit does not have.
_REGISTRY_KEYS = {"version", "champion", "warnings", "inherited", "differences"}


class ModelEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass lists its options in `__init__`, as scikit-learn requires."""

    _task: ClassVar[Task | None] = None

    def fit(self, X: Any, y: Any = None, weight: Any = None) -> Self:
        """Cross-validate and fit. With no `y`, the target is the column that `target` names.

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
                raise UsageError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
            if weight is not None:
                table, options["weight"] = add_column(table, as_column(weight), WEIGHT_COLUMN, self.weight)
            spec, reading = read_options(TrainSpec, options)
            name, threads = data.FRAME if data.is_frame(X) else data.ARRAY, count_threads(self.n_jobs)
            training = train_on_table(table, name, spec, ReadOptions(**reading), threads)
        (model, result), cells = training.trained, training.cells
        if y is None:
            y = column_of(X, table, cells.layout.columns.index(model.card.target))
        self._adopt(model, result.as_json(), cells, y)
        self.notes_ = list(map(in_python_terms, dict.fromkeys([*training.cautions, *result.notes])))
        self._expect([each for each in columns if each != model.card.target], named=data.is_frame(X))
        warn([*training.cautions, *self._cautions()], stacklevel=2)
        return self

    def explain(self, X: Any) -> Any:
        """Give each feature's contribution (its Shapley value, or an estimate) to each row's margin.

        A row's contributions add up to its margin, less a constant. They push towards `positive_`, or with
        more than two classes, towards the row's predicted class. A regressor's push its prediction up, in the
        unit that its `link_` gives the margin. A frame gives a frame with the model's features as its
        columns. An array gives one of its own shape, with zeros for an unused column.
        """
        scored = self._score_every_row(X)
        predictor, predicted = self._model.predictor, scored.scores.predicted
        outputs = predicted if predictor.outputs > 1 else np.zeros_like(predicted)
        with raising_value_errors():
            values = predictor.contributions(scored.table, outputs, count_threads(self.n_jobs))
        if link := self._model.card.policy.link:
            values = values * link.margin_unit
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
        predicted = pa.array(self._predictions(scored.scores), mask=~scored.accepted)
        columns = dict(zip(table.column_names, table.columns, strict=True)) | {"prediction": predicted}
        return data.frame_like(X, list(columns.values()), list(columns))

    def to_frame(self, table: str | None = None) -> "DataFrame":
        """Give one table of `result_`, such as `cutoffs`, `grades`, `selection` or `rejections`.

        By default it is a scorecard's `characteristics`, and any other model's `importance`.
        """
        check_is_fitted(self)
        main = "characteristics" if self._model.card.characteristics else "importance"
        return table_of(self.result_, table or main, "The model")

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
    def from_model(cls, model: Model, name: str) -> Self:
        card = model.card
        estimator = cls(name=name, **options_shown_by(card))
        estimator._adopt(model, card.assessment(name, 0).as_json())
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
        return options | {"name": self.name or _UNNAMED, "task": self._task}

    def _adopt(self, model: Model, result: Json, cells: Cells | None = None, y: Any = None) -> None:
        """Take on a fitted model. If it was fitted here, the `cells` include `y` as their target."""
        self._model, self.metrics_ = model, result["metrics"]
        self.result_ = {key: value for key, value in result.items() if key not in _REGISTRY_KEYS}
        self._adopt_labels(cells, y)

    def _adopt_labels(self, cells: Cells | None, y: Any) -> None:
        """Find the caller's own value for each of the model's labels, if it has any."""

    def _predictions(self, scores: Scores) -> Array:
        raise NotImplementedError

    def _cautions(self) -> list[str]:
        return []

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
                    f"X has {width} features, but {type(self).__name__} is expecting {expected} features "
                    "as input."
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
