"""Rating grades, and the codes and texts of adverse-action reasons, which users attach to a model."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator

from svmq.core.data.names import match_columns, name_key
from svmq.core.records import Record

Phrase = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500, pattern=r"^[^\x00]*$")
]
OptionalPhrase = Annotated[Phrase | None, Field(exclude_if=lambda phrase: phrase is None)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class Grade(Record):
    """A grade takes the probabilities above the previous grade's maximum, up to and including its own."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    grade: Phrase
    max_probability: Annotated[float, Field(allow_inf_nan=False)]


class ReasonCode(Record):
    """`missing_code` and `missing_text` are for a row that has a gap or a special value in the column."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: Phrase
    code: Phrase
    text: Phrase
    missing_code: OptionalPhrase = None
    missing_text: OptionalPhrase = None

    @model_validator(mode="after")
    def _check_missing(self) -> Self:
        if (self.missing_code is None) != (self.missing_text is None):
            raise ValueError(f'Column "{self.column}" needs both missing_code and missing_text, or neither')
        return self

    def wordings(self) -> tuple[tuple[str, str], tuple[str, str | None]]:
        """Return (code, text) for an ordinary value, then for a missing one, whose text may be None."""
        return (self.code, self.text), (self.missing_code or self.code, self.missing_text)


def check_grades(grades: tuple[Grade, ...]) -> tuple[Grade, ...]:
    """Check the grades, which may be listed from either end, and give them with the safest first."""
    if not grades:
        return grades
    if all(first.max_probability > second.max_probability for first, second in pairwise(grades)):
        grades = grades[::-1]
    if twice := _repeated(grade.grade for grade in grades):
        raise ValueError(f'Grade "{twice}" is listed twice')
    for grade in grades:
        if not 0 < grade.max_probability <= 1:
            raise ValueError(
                f'Grade "{grade.grade}" ends at {grade.max_probability:g}, which is no probability above 0: '
                "write 5% or 0.05"
            )
    for first, second in pairwise(grades):
        if second.max_probability <= first.max_probability:
            raise ValueError(
                f'Grades "{first.grade}" and "{second.grade}" overlap: the second ends at '
                f"{second.max_probability:g}, which is not above {first.max_probability:g}"
            )
    if (last := grades[-1]).max_probability < 1:
        raise ValueError(
            f'The grades leave a gap: the last, "{last.grade}", ends at {last.max_probability:g} and not at 1'
        )
    return grades


def check_reason_codes(codes: tuple[ReasonCode, ...]) -> tuple[ReasonCode, ...]:
    codes = tuple(dict.fromkeys(codes))
    if twice := _repeated(name_key(each.column) for each in codes):
        raise ValueError(f'Column "{twice}" has two reason codes')
    wordings = dict.fromkeys(wording for each in codes for wording in each.wordings() if wording[1])
    if twice := _repeated(code for code, _ in wordings):
        raise ValueError(f'Reason code "{twice}" has two different texts')
    return codes


def _repeated(values: Iterable[str]) -> str | None:
    return next((value for value, count in Counter(values).items() if count > 1), None)


def codes_of(columns: Collection[str], codes: Sequence[ReasonCode]) -> dict[str, ReasonCode]:
    """Find the code of each column that has one. Names are matched as a file's headers are."""
    by_key = {name_key(each.column): each for each in codes}
    if codes and any(name_key(column) not in by_key for column in columns):
        for column, spellings in match_columns(columns, [each.column for each in codes]).items():
            if len(spellings) == 1:
                by_key.setdefault(name_key(column), by_key[name_key(spellings[0])])
    return {column: by_key[name_key(column)] for column in columns if name_key(column) in by_key}


Grades = Annotated[tuple[Grade, ...], Field(max_length=100), AfterValidator(check_grades)]
ReasonCodes = Annotated[tuple[ReasonCode, ...], Field(max_length=5_000), AfterValidator(check_reason_codes)]
