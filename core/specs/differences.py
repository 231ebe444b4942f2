"""What sets a new version apart from the champion."""

from svmq.core.records import Record


class ChangedSetting(Record):
    """The two values are in words, as a person reads them."""

    name: str
    was: str
    now: str


class Differences(Record):
    """`against` names the champion, or the latest version of a model that has none."""

    against: str
    new_columns: tuple[str, ...] = ()
    dropped_columns: tuple[str, ...] = ()
    settings: tuple[ChangedSetting, ...] = ()

    def facts(self) -> dict[str, str]:
        """Give each difference under its title, new columns first."""
        facts = {
            "New columns": ", ".join(self.new_columns),
            "Columns no longer used": ", ".join(self.dropped_columns),
            **{each.name: f"{each.now} (was {each.was})" for each in self.settings},
        }
        return {title: words for title, words in facts.items() if words}
