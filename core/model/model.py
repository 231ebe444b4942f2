"""A model: a fitted predictor, and the card whose policy turns its margins into scores."""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Mask
from svmq.core.data.examples import output_classes
from svmq.core.data.table import Categories, Column, Numbers, SparseRows, Table
from svmq.core.ensemble.older_params import read_fitting
from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import Fitted
from svmq.core.model.policy import Scores
from svmq.core.model.predictor import Predictor
from svmq.core.model.reasons import Reasons, find_reasons
from svmq.core.monitoring.reference import Reference
from svmq.core.scorecard.characteristics import with_points
from svmq.core.specs.jobs import Explained


@dataclass(frozen=True)
class Model:
    card: ModelCard
    fitted: Fitted

    @property
    def predictor(self) -> Predictor:
        return self.fitted.predictor

    @property
    def reference(self) -> Reference:
        return self.fitted.record.reference

    def check(self) -> None:
        """Raise ValueError or InputError unless the card and predictor agree and can score an empty row."""
        card, calibration = self.card, self.card.policy.calibration
        kinds = {feature.name: feature.kind for feature in self.predictor.features}
        if (
            kinds != card.columns
            or not kinds.keys() == self.reference.columns.keys() == self.reference.familiar.keys()
        ):
            raise ValueError("Its lists of columns disagree")
        if self.predictor.outputs != len(output_classes(card.labels)):
            raise ValueError("Its predictor does not fit its labels")
        if calibration and len(calibration.offsets) != len(card.labels):
            raise ValueError("Its calibration does not fit its labels")
        link, is_a_number = card.policy.link, card.settings.fitting.task == "regression"
        if (link and link.name) != (card.settings.link if is_a_number else None) or is_a_number == bool(
            card.labels
        ):
            raise ValueError("Its link does not fit its target")
        if read_fitting(card.params) != card.settings.fitting:
            raise ValueError("Its params and its settings disagree")
        if all(fit.converged for fit in card.fits) == bool(card.description.unconverged):
            raise ValueError("Its certificates disagree")
        if card.monotonic != self.predictor.monotonic or (
            card.monotonic and calibration and calibration.slope < 0
        ):
            raise ValueError("It does not obey the monotonic constraints that it claims")
        is_a_card = card.policy.whole_points or card.characteristics or card.base_points is not None
        if is_a_card and (not card.policy.whole_points or with_points(card, self.predictor) != card):
            raise ValueError("Its bins and points are not those on its card")
        card.policy.require_fits(card.columns, len(card.labels))
        self.fitted.record.predictor.require_installed()
        empty: dict[str, Column] = {
            "number": Numbers(np.array([np.nan])),
            "category": Categories(np.array([-1]), ()),
            "sparse": SparseRows(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), 0),
        }
        self.score({name: empty[kind] for name, kind in self.card.columns.items()})

    def score(self, table: Table, threads: int = 1) -> Scores:
        return self.card.policy.apply(self.predictor.margins(table, threads))

    def explain(
        self, table: Table, scores: Scores, accepted: Mask, which: Explained, threads: int = 1
    ) -> Reasons:
        return find_reasons(self.card, self.predictor, table, scores.predicted, accepted, which, threads)
