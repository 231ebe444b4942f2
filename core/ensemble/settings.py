"""A model's typed settings: its parts with their shares, and how they were fitted."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny

from svmq.core.parts.kernel.settings import KernelSettings
from svmq.core.parts.laplacian.settings import LaplacianSettings
from svmq.core.parts.settings import Settings, Solved
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.records import OMITTED, Json, Record
from svmq.core.specs.description import Description
from svmq.core.specs.jobs import ClassWeight, Scale, kind_name
from svmq.core.specs.loss import LinkName

BLEND = "blend"


class PlugInSettings(Settings):
    """A plug-in's settings as a card keeps them. The plug-in may be absent, and is never loaded for them."""

    model_config = ConfigDict(extra="allow")


def _read_settings(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    built_in = (TableSettings, KernelSettings, LaplacianSettings)
    return next((each for each in built_in if kind_name(each) == stored.get("kind")), PlugInSettings)(
        **stored
    )


class PartSettings(Record):
    """One part of a model and its share of the blend, which is None until the mix is chosen."""

    settings: Annotated[SerializeAsAny[Settings], BeforeValidator(_read_settings)]
    share: float | None = 1.0


class CandidateSettings(Record):
    """The parts of a model, the leading one first."""

    parts: Annotated[tuple[PartSettings, ...], Field(min_length=1)]

    @property
    def lead(self) -> Settings:
        return self.parts[0].settings

    @property
    def link(self) -> LinkName:
        """Name the link that the model has if it is a regression. It is that of its leading part."""
        return self.lead.link()

    @property
    def lone_tables(self) -> TableSettings | None:
        """Give the settings of the lookup tables, if the model is nothing else."""
        return self.lead if len(self.parts) == 1 and isinstance(self.lead, TableSettings) else None

    @property
    def is_a_scorecard(self) -> bool:
        """Say whether the model is lookup tables with whole points or with no interactions.

        Such a model's calibration is kept linear, so that its points are the sum of its columns' points.
        """
        return (tables := self.lone_tables) is not None and (tables.scorecard or not tables.interactions)

    @property
    def is_portable(self) -> bool:
        """Say whether the model can be written as SQL or ONNX."""
        is_linear = isinstance(self.lead, KernelSettings) and self.lead.choice.kernel == "linear"
        return is_linear or self.lone_tables is not None

    def params(self) -> Json:
        """Give the settings under the names of their options, as users receive them."""
        params = self.lead.params()
        for part in self.parts[1:]:
            params |= {"kernel": BLEND} | part.settings.params_in_a_blend()
            if part.share is not None:
                params[f"{part.settings.kind}_share"] = round(part.share, 3)
        return params

    def describe(self, solved: Sequence[Solved] = ()) -> Description:
        """Collect each part's description. For a fitted model, `solved` has an entry for each part."""
        described = []
        for at, part in enumerate(self.parts):
            added: Json = {"share": part.share}
            if solved:
                added["known_as"] = part.settings.known_as(solved[at])
                added["certificate"] = part.settings.certify(solved[at])
            described.append(part.settings.describe().model_copy(update=added))
        return Description(parts=described)


class Fitting(Record):
    """How a model's parts were fitted. `cv` counts the folds, and only a named kernel has a `scale`."""

    scale: Annotated[Scale | None, OMITTED] = None
    task: Annotated[Literal["regression"] | None, OMITTED] = None
    class_weight: Annotated[ClassWeight | None, OMITTED] = None
    tol: float
    seed: int
    cv: int
    max_columns: Annotated[int | None, OMITTED] = None
    max_bins: Annotated[int | None, OMITTED] = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    special: dict[str, tuple[float, ...]] = Field(default_factory=dict)

    @property
    def monotonic(self) -> dict[str, int]:
        """Give 1 for each increasing column, and -1 for each decreasing one."""
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)


class ModelSettings(CandidateSettings):
    fitting: Fitting

    def params(self) -> Json:
        return super().params() | self.fitting.model_dump(mode="json", exclude_defaults=True)
