"""What a sample of a training file's rows has settled about how all of them are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from svmq.core.errors import InputError, UsageError
from svmq.core.model.inheritance import Predecessor
from svmq.core.records import Json, Record
from svmq.core.specs.wording import HOW_NOT_TO_INHERIT, describe_inherited


class FeatureColumn(Record):
    """How one column is read. `codes` are categories that look like numbers.

    `names` are markers of a gap that are values here, `words` the special values among a column's numbers,
    and `indices` the span of a sparse column that is full.
    """

    kind: Literal["number", "category", "codes", "sparse"]
    names: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    indices: tuple[int, int] | None = None


class Counted(Record):
    """The weight `column` counts loans, which are spread over rows of up to `per_row` each.

    Unless the counts are `exact`, they are totals in some other unit, such as thousands or money.
    """

    column: str
    per_row: float
    exact: bool = True

    def note(self) -> str:
        if not self.exact:
            return (
                f'Column "{self.column}" holds totals for groups of cases, and each {self.per_row:.4g} of '
                "it was taken for one case. Give whole counts for sharper probabilities and true intervals."
            )
        spread = "one row for each" if self.per_row == 1 else f"rows of up to {self.per_row:,.0f} each"
        return f'Column "{self.column}" counts cases, so they are validated and counted as {spread}.'


class Survey(Record):
    """The columns are spelled as the file has them.

    `options` add to the spec, and `inherited` is among them.
    """

    target: str
    id_column: str | None
    weight_column: str | None
    features: dict[str, FeatureColumn]
    group_names: tuple[str, ...] = ()
    time_is_dated: bool = False
    counted: Counted | None = None
    protected: tuple[str, ...] = ()
    options: Json = Field(default_factory=dict)
    inherited: Json = Field(default_factory=dict)
    notes: tuple[str, ...] = ()


@contextmanager
def naming_inheritance(predecessor: Predecessor | None, inherited: Json) -> Iterator[None]:
    """A refusal may follow from an option that the user never gave."""
    try:
        yield
    except (InputError, UsageError) as error:
        if predecessor is None or not inherited.keys() - {"id"}:
            raise
        more = f"{describe_inherited({'from': predecessor.ref, **inherited})} {HOW_NOT_TO_INHERIT}"
        if isinstance(error, UsageError):
            raise UsageError(f"{error} {more}") from error
        raise InputError(f"{error} {more}", error.summary) from error
