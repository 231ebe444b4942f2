"""The decisions about how to read a training file, which are made once from a sample of its rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from svmq.core.data.benchmarks import BenchmarkColumn
from svmq.core.errors import InputError, UsageError
from svmq.core.model.inheritance import Predecessor
from svmq.core.records import Json, Record
from svmq.core.specs.wording import HOW_NOT_TO_INHERIT, describe_inherited


class FeatureColumn(Record):
    """How one feature column is read. The kind `codes` is for categories that look like numbers.

    `names` are texts that usually mark a missing value but are real categories in this column. `words` are
    special values written as text in a numeric column. `indices` is the (start, stop) range of feature
    indices of a LIBSVM column that is dense enough to be read as ordinary numbers.
    """

    kind: Literal["number", "category", "codes", "sparse"]
    names: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    indices: tuple[int, int] | None = None


class Counted(Record):
    """A weight `column` that holds counts of loans (frequency weights).

    Each row is expanded into rows of up to `per_row` loans. If `exact` is False, the weights are totals in
    some other unit, such as thousands or money.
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
    """The role of each column in a training file, and how to read it. Names are spelled as in the file.

    `options` are added to the job's spec. They include `inherited`, the options taken from an earlier
    version, but not its approved `columns`, which are no option.
    """

    target: str
    id_column: str | None
    weight_column: str | None
    features: dict[str, FeatureColumn]
    group_names: tuple[str, ...] = ()
    time_is_dated: bool = False
    counted: Counted | None = None
    protected: tuple[str, ...] = ()
    benchmark: BenchmarkColumn | None = None
    options: Json = Field(default_factory=dict)
    inherited: Json = Field(default_factory=dict)
    notes: tuple[str, ...] = ()


@contextmanager
def naming_inheritance(predecessor: Predecessor | None, inherited: Json) -> Iterator[None]:
    """List the inherited options in an input or usage error, as one of them may have caused it."""
    try:
        yield
    except (InputError, UsageError) as error:
        if predecessor is None or not inherited.keys() - {"id"}:
            raise
        more = f"{describe_inherited({'from': predecessor.ref, **inherited})} {HOW_NOT_TO_INHERIT}"
        if isinstance(error, UsageError):
            raise UsageError(f"{error} {more}") from error
        raise InputError(f"{error} {more}", error.summary) from error
