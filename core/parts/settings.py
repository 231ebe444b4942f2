"""The base of every kind of part's settings."""

from abc import abstractmethod

from svmq.core.records import Json, Record


class Settings(Record):
    """All that can be chosen about one part before it is fitted. `kind` names its entry in `kinds.py`."""

    kind: str

    @abstractmethod
    def params(self) -> Json:
        """Give the settings under the names that users know, for a model of this part alone."""

    def params_in_a_blend(self) -> Json:
        """Give those that a blend shows beside the settings of its leading part."""
        return {}

    def complexity(self) -> tuple[float, ...]:
        """Give a sort key that puts simpler models first, to break ties."""
        return (1,)
