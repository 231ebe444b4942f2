"""The text that describes a model. The terminal, the dashboard and the report only lay it out.

Each part's description is written at training and stored, so showing it does not need the part's code.
"""

import math
import re
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field, PlainSerializer

from svmq.core.records import OMITTED, Record

# JSON has no infinity, and the C of a hard margin needs one.
Number = Annotated[float, PlainSerializer(lambda n: "inf" if math.isinf(n) else n, return_type=float | str)]


class CertifiedClass(Record):
    """One class's line in a certificate. A gap or a figure that is null is infinite."""

    label: str
    converged: bool
    gap: float | None
    figures: tuple[float | None, ...] = ()


class Certificate(Record):
    """How near a part came to the optimum of its training problem.

    `rule` says in sentences when it counts as converged, `headings` name each class's figures, and `size`
    says how large the part is, as in "412 support vectors".
    """

    gap_name: str
    rule: str
    headings: tuple[str, ...] = ()
    classes: Annotated[tuple[CertifiedClass, ...], Field(min_length=1)]
    size: str = ""

    @property
    def largest_gap(self) -> float:
        return max(math.inf if each.gap is None else each.gap for each in self.classes)


class PartDescription(Record):
    """What a part says of itself.

    `name` fits into a sentence, as "a Laplacian kernel" does, and `how_it_works` is a sentence for someone
    who has never met such a part. `choices` are phrases such as "hinge loss". `numbers` are the settings
    that a search varies, of which its heat map runs the first down and the second across.
    """

    name: str
    how_it_works: str = ""
    choices: tuple[str, ...] = ()
    numbers: dict[str, Number] = Field(default_factory=dict)
    # svmq fills in the rest, from the mix and from the part's `known_as` and `certify`.
    share: Annotated[float | None, OMITTED] = None
    known_as: Annotated[str | None, OMITTED] = None
    certificate: Annotated[Certificate | None, OMITTED] = None

    @property
    def label(self) -> str:
        """Give the name without its article, for lists and headings."""
        return re.sub(r"^(an?|the) ", "", self.name)

    @property
    def title(self) -> str:
        return self.label[:1].upper() + self.label[1:]

    @property
    def listed_numbers(self) -> list[str]:
        return [f"{name} {number:.6g}" for name, number in self.numbers.items()]


class Unconverged(NamedTuple):
    """A class for which some part stopped short of its optimum."""

    label: str
    gap_name: str
    gap: float | None


class Description(Record):
    """The words for each of a model's parts, the leading one first.

    `choice` is a sentence that says why the default recipe made a blend, or why it did not.
    """

    parts: Annotated[tuple[PartDescription, ...], Field(min_length=1)]
    choice: Annotated[str | None, OMITTED] = None

    @property
    def is_a_blend(self) -> bool:
        return len(self.parts) > 1

    @property
    def headline(self) -> str:
        """Say what the model is made of, with no settings."""
        names = _listed([part.name + self._share(part) for part in self.parts])
        return f"a blend of {names}" if self.is_a_blend else names

    @property
    def known_as(self) -> str | None:
        """Return the model's standard statistical name, for a model validator, or None if it has no other."""
        lead, *others = self.parts
        blended = f", blended with {_listed([part.name for part in others])}" if others else ""
        return lead.known_as and lead.known_as + blended

    @property
    def introduction(self) -> str:
        """Complete a sentence that begins "This is"."""
        known = f", which in a validator's terms is {self.known_as}" if self.known_as else ""
        return f"a support vector machine (SVM) that uses {self.headline}{known}"

    @property
    def how_it_works(self) -> str:
        return " ".join(part.how_it_works for part in self.parts if part.how_it_works)

    @property
    def settings(self) -> list[tuple[str, str]]:
        """List each part's settings under a title."""
        return [
            (part.title if self.is_a_blend else "Settings", ", ".join(said))
            for part in self.parts
            if (said := [*part.choices, *part.listed_numbers])
        ]

    @property
    def family(self) -> str:
        """Name a candidate without its `numbers`. Only the last part's choices vary, so it shows those."""
        *earlier, last = self.parts
        return " + ".join([*(part.label for part in earlier), ", ".join([last.label, *last.choices])])

    @property
    def numbers(self) -> dict[str, float]:
        """Return the numeric settings, such as C and gamma, that place a candidate in its search grid."""
        return self.parts[-1].numbers

    @property
    def brief(self) -> str:
        """Return a one-line description of the model, for lists."""
        if self.is_a_blend:
            return self.headline.removeprefix("a ")
        return self.candidate

    @property
    def candidate(self) -> str:
        """Return a label that distinguishes a candidate from the others in its search."""
        return ", ".join([self.family, *self.parts[-1].listed_numbers])

    @property
    def certificates(self) -> list[Certificate]:
        return [part.certificate for part in self.parts if part.certificate]

    @property
    def unconverged(self) -> list[Unconverged]:
        return [
            Unconverged(each.label, certificate.gap_name, each.gap)
            for certificate in self.certificates
            for each in certificate.classes
            if not each.converged
        ]

    @property
    def solver(self) -> str:
        """Sum up the certificates in one line."""
        parts = [
            f"{each.gap_name} {each.largest_gap:.2g}"
            + (f", {each.size}" if each.size and len(each.classes) == 1 else "")
            for each in self.certificates
        ]
        classes = max((len(each.classes) for each in self.certificates), default=1)
        fits = f"; {classes} one-vs-rest fits" if classes > 1 else ""
        return f"{'NOT converged' if self.unconverged else 'converged'}, {'; '.join(parts)}{fits}"

    @property
    def gaps(self) -> str:
        """Say how far from the optimum the solvers stopped, as the start of a sentence."""
        gaps = [
            f"{'largest ' if len(each.classes) > 1 else ''}{each.gap_name} is "
            + ("infinite" if math.isinf(each.largest_gap) else f"{each.largest_gap:.3g}")
            for each in self.certificates
        ]
        return f"The {' and the '.join(gaps)}"

    def _share(self, part: PartDescription) -> str:
        return f" ({part.share:.0%})" if self.is_a_blend and part.share is not None else ""


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
