"""Matching different spellings of one category, label or column name, by reducing each to a *key*."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

MISSING = "(missing)"  # This names the gaps wherever values are listed.
FLAG_DIGITS = {"true": "1", "false": "0"}
# The (true, false) pairs that files and databases use for a boolean.
FLAG_SPELLINGS = (("1", "0"), ("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"))
_WHOLE_NUMBER_WITH_ZERO_DECIMALS = re.compile(r"([+-]?\d+)[.,]0{1,2}")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
# ".000" is not stripped, since the dot may be a thousands separator.
_PADDED_CODE = re.compile(r"\+?(\d+)(?:\.0{4,})?")
_JOINTS = re.compile(r"(?<=[^\W_])[ _.-]+(?=[^\W\d_])|(?<=[^\W\d_])[ _.-]+(?=\d)")
_JOINTS_BETWEEN_DIGITS = re.compile(r"(?<=\d)[ _.-]+(?=\d)")
_LONGEST_STORED_NAME = 63


def name_key(text: str) -> str:
    """Return the key that all spellings of one category or label share.

    Case and spacing do not count, nor do the decimals that a spreadsheet adds to a whole number.
    """
    key = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    whole = key.endswith("0") and _WHOLE_NUMBER_WITH_ZERO_DECIMALS.fullmatch(key)
    return whole[1] if whole else key


def column_key(name: str) -> str:
    """Return the key that all spellings of a header share, such as `Loan Id`, `loan_id` and `LoanID`.

    A separator between digits is kept, so `m_1_2` is not `m_12`. Only the first 63 bytes count, because
    PostgreSQL truncates longer names.
    """
    return _join_words(_as_postgresql_stores(name))


def _as_postgresql_stores(name: str) -> str:
    return name.encode(errors="replace")[:_LONGEST_STORED_NAME].decode(errors="ignore")


@lru_cache(10_000)
def _join_words(name: str) -> str:
    return _JOINTS_BETWEEN_DIGITS.sub("_", _JOINTS.sub("", name_key(name)))


def closest_spellings(column: str, alike: Collection[str]) -> list[str]:
    """Choose among headers with the column's key, since a file may have both `pay_1` and `PAY1`."""
    for spell in (str, name_key, _join_words.__wrapped__):
        if same := [name for name in alike if spell(name) == spell(column)]:
            return same
    # Two long names may share their first 63 bytes, so match on those only if one name is no longer than
    # that.
    return [name for name in alike if any(_as_postgresql_stores(each) == each for each in (name, column))]


def match_columns(wanted: Collection[str], headers: Iterable[str]) -> dict[str, list[str]]:
    """Find the headers that may be each wanted column. A header goes only to its nearest column."""
    offered, rivals = _by_column_key(headers), _by_column_key(wanted)
    return {
        column: [
            header
            for header in closest_spellings(column, offered.get(key, ()))
            if closest_spellings(header, rivals[key]) == [column]
        ]
        for key, columns in rivals.items()
        for column in columns
    }


def _by_column_key(names: Iterable[str]) -> dict[str, list[str]]:
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(column_key(name), []).append(name)
    return by_key


def code_key(text: str) -> str:
    """Return `name_key` without leading zeros, since a source may write the code `02134` as `2134`."""
    key = name_key(text)
    code = _PADDED_CODE.fullmatch(key)
    return (code[1].lstrip("0") or "0") if code else key


def flag_aliases(keys: Collection[str]) -> dict[str, str]:
    """If the keys are a boolean pair such as yes/no, map each alias (1, true, y...) to the matching key."""
    own = next((pair for pair in FLAG_SPELLINGS if set(pair).issuperset(keys)), ())
    return {
        alias: key for pair in FLAG_SPELLINGS for alias, key in zip(pair, own, strict=False) if key in keys
    }


def words_of(name: str) -> list[str]:
    """Split a column's name into at least one word, however they are joined. A # is the word "no"."""
    return [word.lower() for word in _WORDS.findall(name.replace("#", " no"))] or [""]
