"""The models that a training compares, each of which is a part or a blend of several."""

from collections.abc import Sequence

from svmq.core.ensemble.mixing import Mix
from svmq.core.ensemble.settings import CandidateSettings, PartSettings
from svmq.core.parts.kinds import AnySettings
from svmq.core.records import Record


class PilotVerdict(Record):
    """The `candidate` and `mix` used to score these pilot `folds`. Other folds chose them, to avoid bias."""

    folds: tuple[int, ...]
    candidate: int
    mix: Mix


class Candidate(Record):
    """A part with these `settings`, alone or added to the candidate at the position `base`.

    A blend's `mix` is chosen by trying its part on a few pilot folds. `pilots` says how to score those folds
    without reusing a choice that was made on them.
    """

    settings: AnySettings
    base: int | None = None
    mix: Mix | None = None
    pilots: tuple[PilotVerdict, ...] = ()


def lead_of(candidates: Sequence[Candidate], at: int) -> int:
    """Follow the `base` links to the blend's first candidate, and return its position."""
    return at if (base := candidates[at].base) is None else lead_of(candidates, base)


def settings_of(candidates: Sequence[Candidate], at: int) -> CandidateSettings:
    """Gather a candidate's parts, with the share that each has after every mix."""
    candidate, mix = candidates[at], candidates[at].mix
    if candidate.base is None or (mix and not mix.base):
        return CandidateSettings(parts=[PartSettings(settings=candidate.settings)])
    left = 1 - mix.share if mix else 1
    earlier = [
        PartSettings(settings=part.settings, share=part.share and part.share * left)
        for part in settings_of(candidates, candidate.base).parts
    ]
    added = PartSettings(settings=candidate.settings, share=mix.share if mix else None)
    return CandidateSettings(parts=[*earlier, added])
