"""A model: a fitted machine, and the card whose policy turns its margins into scores."""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.examples import machine_classes
from svmq.core.data.table import Categories, Column, Numbers, SparseRows, Table, take_rows
from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import Fitted
from svmq.core.model.machine import Machine
from svmq.core.model.notices import Wordings, notice_reasons, word_reasons
from svmq.core.model.policy import MARGIN_DECIMALS, Scores
from svmq.core.monitoring.reference import Reference
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained
from svmq.core.specs.policy import codes_of
from svmq.core.specs.score_columns import REASONS


@dataclass(frozen=True)
class Reasons:
    """For each row, the columns that push hardest one way. -1 and NaN fill the rest.

    With `wordings`, a reason is the strongest of the columns that share its code.
    """

    columns: tuple[str, ...]
    positions: Ints
    contributions: Floats
    wordings: Wordings | None = None

    def of_row(self, row: int) -> list[Json]:
        pairs = zip(self.positions[row].tolist(), self.contributions[row].tolist(), strict=True)
        reasons = [{"column": self.columns[at], "contribution": value} for at, value in pairs if at >= 0]
        if self.wordings:
            for reason, place in zip(reasons, self.wordings.places[row].tolist(), strict=False):
                code, text = self.wordings.pairs[place]
                reason |= {"code": code, "text": text if reason["contribution"] > 0 else None}
        return reasons


@dataclass(frozen=True)
class Model:
    card: ModelCard
    fitted: Fitted

    @property
    def machine(self) -> Machine:
        return self.fitted.machine

    @property
    def reference(self) -> Reference:
        return self.fitted.record.reference

    def check(self) -> None:
        """Raise ValueError or InputError unless the parts fit together, ending with the score of an empty
        row.
        """
        card, calibration = self.card, self.card.policy.calibration
        kinds = {feature.name: feature.kind for feature in self.machine.features}
        if (
            kinds != card.columns
            or not kinds.keys() == self.reference.columns.keys() == self.reference.familiar.keys()
        ):
            raise ValueError("Its lists of columns disagree")
        if self.machine.outputs != len(machine_classes(card.labels)):
            raise ValueError("Its machine does not fit its labels")
        if calibration and len(calibration.offsets) != len(card.labels):
            raise ValueError("Its calibration does not fit its labels")
        if card.directions != self.machine.directions or (
            card.directions and calibration and calibration.slope < 0
        ):
            raise ValueError("It does not keep the directions that it claims")
        card.policy.require_fits(card.columns, len(card.labels))
        self.fitted.record.machine.require_installed()
        empty: dict[str, Column] = {
            "number": Numbers(np.array([np.nan])),
            "category": Categories(np.array([-1]), ()),
            "sparse": SparseRows(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), 0),
        }
        self.score({name: empty[kind] for name, kind in self.card.columns.items()})

    def score(self, table: Table, threads: int = 1) -> Scores:
        return self.card.policy.apply(self.machine.margins(table, threads))

    def explain(
        self, table: Table, scores: Scores, accepted: Mask, which: Explained, threads: int = 1
    ) -> Reasons:
        machine, predicted = self.machine, scores.predicted
        positions, values = np.full((len(accepted), REASONS), -1), np.full((len(accepted), REASONS), np.nan)
        coded = self.card.policy.reason_codes
        codes = codes_of(machine.reason_names, coded) if coded else {}
        if len(rows := np.flatnonzero(accepted & (predicted == 1) if which == "positive" else accepted)):
            chosen, outputs, signs = take_rows(table, rows), predicted[rows], np.ones(len(rows))
            if self.card.positive is not None:
                outputs, signs = np.zeros_like(outputs), signs if which == "adverse" else 2.0 * outputs - 1
            if codes or machine.directions:
                positions[rows], values[rows] = notice_reasons(
                    machine, chosen, signs, [*codes.values()], REASONS, threads
                )
            else:
                positions[rows], values[rows] = machine.top_contributions(
                    chosen, outputs, signs, REASONS, threads
                )
        wordings = word_reasons(codes, table, self.card.special, positions) if codes else None
        return Reasons(machine.reason_names, positions, values.round(MARGIN_DECIMALS), wordings)
