"""What sets a new version apart from the champion."""

from typing import Annotated

from pydantic import Field

from svmq.core.records import OMITTED, Record


class ChangedSetting(Record):
    """The two values are in words, as a person reads them."""

    name: str
    was: str
    now: str


class MovedPoints(Record):
    """The points of one bin in two scorecards. A card that has no such bin has None."""

    column: str
    bin: str
    was: int | None
    now: int | None


class Differences(Record):
    """`against` names the champion, or the latest version of a model that has none.

    If both are scorecards, `points` has every bin of either, and `base_points` is (was, now).
    """

    against: str
    new_columns: tuple[str, ...] = ()
    dropped_columns: tuple[str, ...] = ()
    settings: tuple[ChangedSetting, ...] = ()
    points: Annotated[tuple[MovedPoints, ...], Field(exclude_if=lambda points: not points)] = ()
    base_points: Annotated[tuple[int, int] | None, OMITTED] = None

    def facts(self) -> dict[str, str]:
        """Give each difference under its title, new columns first."""
        facts = {
            "New columns": ", ".join(self.new_columns),
            "Columns no longer used": ", ".join(self.dropped_columns),
            **{each.name: f"{each.now} (was {each.was})" for each in self.settings},
        }
        return {title: words for title, words in facts.items() if words}
