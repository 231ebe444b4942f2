"""Each row's reasons: the columns that push its margin hardest, as far as they may be cited."""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.table import Table, take_rows
from svmq.core.model.card import ModelCard
from svmq.core.model.notices import Wordings, find_negligible, notice_reasons, word_reasons
from svmq.core.model.policy import MARGIN_DECIMALS
from svmq.core.model.predictor import Predictor
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained
from svmq.core.specs.policy import codes_of
from svmq.core.specs.score_columns import REASONS

_UNEXPLAINED = "no reason can be cited, as the cut-off declines this row although none of its values is poor"
_UNWORDED = 'the reason "{}" has no text, as its code has no missing_text for a gap or a special value'


@dataclass(frozen=True)
class Reasons:
    """Each row's top reasons, as positions in `columns` and contributions. Unused places have -1 and NaN.

    With `wordings`, a reason is the strongest of the columns that share its code. The `unexplained` rows
    were declined, and yet have no reason that may be cited.
    """

    columns: tuple[str, ...]
    positions: Ints
    contributions: Floats
    wordings: Wordings | None
    unexplained: Mask

    def of_row(self, row: int) -> list[Json]:
        pairs = zip(self.positions[row].tolist(), self.contributions[row].tolist(), strict=True)
        reasons = [{"column": self.columns[at], "contribution": value} for at, value in pairs if at >= 0]
        if self.wordings:
            for reason, place in zip(reasons, self.wordings.places[row].tolist(), strict=False):
                code, text = self.wordings.pairs[place]
                reason |= {"code": code, "text": text if reason["contribution"] > 0 else None}
        return reasons

    def notes(self) -> dict[str, Mask]:
        """Say why some rows' reasons are incomplete. Each note comes with the rows that it is for."""
        notes = {_UNEXPLAINED: self.unexplained}
        if self.wordings is not None:
            unworded = self.wordings.without_text() & (self.contributions > 0)
            for at in np.unique(self.positions[unworded]).tolist():
                notes[_UNWORDED.format(self.columns[at])] = (unworded & (self.positions == at)).any(axis=1)
        return notes


def find_reasons(
    card: ModelCard,
    predictor: Predictor,
    table: Table,
    predicted: Ints,
    accepted: Mask,
    which: Explained,
    threads: int,
) -> Reasons:
    positions, values = np.full((len(accepted), REASONS), -1), np.full((len(accepted), REASONS), np.nan)
    coded = card.policy.reason_codes
    codes = codes_of(predictor.reason_names, coded) if coded else {}
    has_rules = bool(codes or predictor.monotonic)
    if len(rows := np.flatnonzero(accepted & (predicted == 1) if which == "positive" else accepted)):
        chosen, outputs, signs = take_rows(table, rows), predicted[rows], np.ones(len(rows))
        if predictor.outputs == 1:
            outputs, signs = np.zeros_like(outputs), signs if which == "adverse" else 2.0 * outputs - 1
        positions[rows], values[rows] = (
            notice_reasons(card, predictor, chosen, signs, [*codes.values()], threads)
            if has_rules
            else predictor.top_contributions(chosen, outputs, signs, REASONS, threads)
        )
    unexplained = np.zeros(len(accepted), bool)
    if (has_rules or which == "adverse") and card.policy.least_reason is not None:
        declined = accepted & (predicted == 1)
        negligible = find_negligible(values, declined, card.policy)
        positions[negligible], values[negligible] = -1, np.nan
        unexplained = declined & (positions[:, 0] < 0)
    wordings = word_reasons(card, table, codes, positions) if codes else None
    values = link.published(values) if (link := card.policy.link) else values.round(MARGIN_DECIMALS)
    return Reasons(predictor.reason_names, positions, values, wordings, unexplained)
