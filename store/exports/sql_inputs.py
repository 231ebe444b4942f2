"""The SQL that reads a table's columns as svmq does, and counts the values that it would warn of."""

import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from svmq.store.exports.inputs import CategoryInput, NumberInput
from svmq.store.exports.sql_dialects import Database, double, quoted_name
from svmq.store.formats.readers.source import PADDING

Meaning = TypeVar("Meaning")

_DIGITS = "'0123456789'"
_ZERO_DECIMALS = ("", ".0", ".00", ",0", ",00", ".0000", ".00000", ".000000")
_WHOLE_CODE = re.compile(f"0*([0-9]+)(?:{'|'.join(map(re.escape, _ZERO_DECIMALS))})")


class Reading(NamedTuple):
    """The expressions for one column in three steps of the query, each of which sees the one before.

    The last gives a category's code or a number. A number is NULL if it is missing, and infinite if it cannot
    be read.
    """

    typed: str
    unpadded: str
    value: str


def reading_of(database: Database, column: NumberInput | CategoryInput, alias: str) -> Reading:
    # Qualify the column, or SQLite would treat an unknown quoted name as a string literal.
    source = f"t.{quoted_name(column.feature.name)}"
    if isinstance(column, CategoryInput):
        return _category(database, column, source, alias)
    number = alias
    for marker in column.markers:
        number = f"NULLIF({number}, {double(marker)})"
    return Reading(_number(database, column, source), alias, number)


def is_unreadable(database: Database, value: str) -> str:
    return f"ABS({value}) = {database.infinity}"


def count_unfamiliar(database: Database, column: NumberInput | CategoryInput, value: str) -> str:
    gap = int(not column.familiar.expects_gaps)
    if isinstance(column, CategoryInput):
        unseen, missing = column.feature.unseen_code, column.feature.missing_code
        return f"CASE {value} WHEN {unseen} THEN 1 WHEN {missing} THEN {gap} ELSE 0 END"
    odd = [is_unreadable(database, value)]
    if span := column.familiar.possible:
        odd = [f"{value} NOT BETWEEN {double(span.low)} AND {double(span.high)}"]
        odd += [f"{value} = {double(each)}" for each in span.stand_ins]
    words = "".join(f"WHEN {value} = {double(code)} THEN 0 " for code in column.word_codes)
    return f"CASE WHEN {value} IS NULL THEN {gap} {words}WHEN {' OR '.join(odd)} THEN 1 ELSE 0 END"


def _number(database: Database, column: NumberInput, source: str) -> str:
    text = f"CAST({source} AS TEXT)"
    trimmed = database.trimmed(text)
    folded, fold = _folding(database, trimmed, column.texts)
    values = {
        key: "NULL" if math.isnan(value) else double(value)
        for key, value in _by_key(column.texts, fold).items()
    }
    distinct = list(dict.fromkeys(values.values()))
    place = database.code_of(folded, {key: distinct.index(value) for key, value in values.items()})
    whens = " ".join(f"WHEN {at} THEN {value}" for at, value in enumerate(distinct))
    return (
        f"CASE WHEN {source} IS NULL THEN NULL\n    {database.typed_numbers.format(source, text=text)}\n"
        f"    ELSE COALESCE({database.parsed(_without_formatting(database, text))},\n"
        f"      CASE {place} {whens} ELSE {database.infinity} END) END"
    )


def _without_formatting(database: Database, text: str) -> str:
    """Drop currency signs, and commas that can only group digits. The comma of 1,234 may be a decimal one."""
    grouped = " OR ".join(f"{text} LIKE '{each}'" for each in ("%,___.%", "%,___,___%", "%$%,___"))
    bare = f"REPLACE({database.trimmed(text)}, CASE WHEN {grouped} THEN ',' ELSE '' END, '')"
    for sign in "$£€":
        bare = f"REPLACE({bare}, '{sign}', '')"
    return f"REPLACE(TRIM({bare}), '%', 'e-2')"


def _category(database: Database, column: CategoryInput, source: str, alias: str) -> Reading:
    text = database.typed_text.format(source, text=f"CAST({source} AS TEXT)")
    folded, fold = _folding(database, database.trimmed(f"COALESCE({text}, '')"), column.texts)
    codes, unpadded = _by_key(column.texts, fold), alias
    shorter = _by_key(codes, _unpadded)
    # Strip zero padding only if that changes no category. Padding matters to models of release 0.1.0, and
    # where "0" marks a missing value but "00" is a category.
    if column.feature.ignores_padding and all(shorter[_unpadded(key)] == code for key, code in codes.items()):
        codes, unpadded = shorter, _unpadded_in_sql(alias) if shorter != codes else alias
    unseen = column.feature.unseen_code
    known = {key: code for key, code in codes.items() if code != unseen}
    return Reading(folded, unpadded, f"COALESCE({database.code_of(alias, known)}, {unseen})")


def _folding(
    database: Database, trimmed: str, texts: Mapping[str, object]
) -> tuple[str, Callable[[str], str]]:
    """Give the SQL that folds the case of a trimmed text, and a function that does the same."""
    other_cases = database.other_cases(list(texts))
    letters = str.maketrans(other_cases)
    return database.lowered(trimmed, other_cases), lambda text: text.strip(PADDING).translate(letters)


def _by_key(meanings: Mapping[str, Meaning], key: Callable[[str], str]) -> dict[str, Meaning]:
    by_key: dict[str, Meaning] = {}
    for text, meaning in meanings.items():
        by_key.setdefault(key(text), meaning)
    return by_key


def _unpadded(text: str) -> str:
    return code[1] if (code := _WHOLE_CODE.fullmatch(text)) else text


def _unpadded_in_sql(text: str) -> str:
    rest = f"LTRIM({text}, {_DIGITS})"
    endings = ", ".join(f"'{each}'" for each in _ZERO_DECIMALS)
    digits = f"LTRIM(SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest})), '0')"
    return (
        f"CASE WHEN {rest} <> {text} AND {rest} IN ({endings}) "
        f"THEN COALESCE(NULLIF({digits}, ''), '0') ELSE {text} END"
    )
