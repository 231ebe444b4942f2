"""The columns that a scoring run will have."""

from collections.abc import Sequence

from svmq.core.records import Record
from svmq.core.specs.reading import ScoreColumns

REASONS = 5
_STEMS = ("reason", "contribution", "reason_code", "reason_text")
REASON_COLUMNS = tuple(f"{stem}_{rank + 1}" for stem in _STEMS for rank in range(REASONS))


class ScoreLayout(Record):
    """What a version decides about the columns of its scores. A regression has no `labels`."""

    labels: tuple[str, ...]
    id_column: str | None
    calibrated: bool
    graded: bool
    coded: bool

    def columns(self, kept: Sequence[str], reasons: bool) -> ScoreColumns:
        columns: ScoreColumns = {"row": "whole"}
        columns |= dict.fromkeys(kept, "anything")
        digits = all(label.removeprefix("-").isdecimal() for label in self.labels)
        columns |= {"status": "text", "note": "text", "prediction": "anything" if digits else "text"}
        if not self.labels:
            columns["prediction"] = "number"
        figures = [f"p_{label}" for label in self.labels if self.calibrated]
        figures += ["margin", *["points"] * self.calibrated] if len(self.labels) <= 2 else []
        columns |= dict.fromkeys(figures, "number")
        if self.graded and self.calibrated:
            columns["grade"] = "anything"
        for name in REASON_COLUMNS[: None if self.coded else 2 * REASONS] if reasons else ():
            columns[name] = "number" if name.startswith("contribution") else "text"
        return columns | {"model_version": "whole"}
