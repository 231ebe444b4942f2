"""The models that a training compares, each of which is a part or a blend of several."""

from collections.abc import Sequence
from typing import NamedTuple

from svmq.core.ensemble.mixing import Mix
from svmq.core.parts.kinds import AnySettings
from svmq.core.parts.settings import Settings
from svmq.core.records import Json, Record

BLEND = "blend"


class PilotVerdict(Record):
    """These pilot `folds` are judged with the part of that `candidate`, in a mix that other folds chose."""

    folds: tuple[int, ...]
    candidate: int
    mix: Mix


class Candidate(Record):
    """A part with these `settings`, alone or added to the candidate at the position `base`.

    A blend's `mix` is chosen after its part has been tried on some folds, which are then judged as `pilots`
    says.
    """

    settings: AnySettings
    base: int | None = None
    mix: Mix | None = None
    pilots: tuple[PilotVerdict, ...] = ()


class Share(NamedTuple):
    """One part of a model, and how much of the say it has. That is unknown until the mix is chosen."""

    settings: Settings
    share: float | None


def lead_of(candidates: Sequence[Candidate], at: int) -> int:
    """Find the candidate that a blend began with."""
    return at if (base := candidates[at].base) is None else lead_of(candidates, base)


def shares_of(candidates: Sequence[Candidate], at: int) -> list[Share]:
    """List a candidate's parts, the leading one first."""
    candidate, mix = candidates[at], candidates[at].mix
    if candidate.base is None or (mix and not mix.base):
        return [Share(candidate.settings, 1.0)]
    earlier = shares_of(candidates, candidate.base)
    if mix is None:
        return [*earlier, Share(candidate.settings, None)]
    lessened = [Share(settings, share and share * (1 - mix.share)) for settings, share in earlier]
    return [*lessened, Share(candidate.settings, mix.share)]


def params_of(candidates: Sequence[Candidate], at: int) -> Json:
    """Give a candidate's settings as results show them."""
    lead, *others = shares_of(candidates, at)
    params = lead.settings.params()
    for settings, share in others:
        params |= {"kernel": BLEND} | settings.params_in_a_blend()
        if share is not None:
            params[f"{settings.kind}_share"] = round(share, 3)
    return params
