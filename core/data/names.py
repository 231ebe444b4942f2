"""When two spellings are one name."""

import re
import unicodedata

FLAG_DIGITS = {"true": "1", "false": "0"}
_WHOLE_NUMBER_WITH_ZERO_DECIMALS = re.compile(r"([+-]?\d+)[.,]0{1,2}")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
# Exactly three zeros may be a thousand.
_PADDED_CODE = re.compile(r"\+?(\d+)(?:\.0{4,})?")


def name_key(text: str) -> str:
    """What two spellings of one header, category or label share.

    Case and spacing do not count, nor do the decimals that a spreadsheet adds to a whole number.
    """
    key = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    whole = _WHOLE_NUMBER_WITH_ZERO_DECIMALS.fullmatch(key)
    return whole[1] if whole else key


def code_key(text: str) -> str:
    """As `name_key`, and `02134` is `2134`: a source that types a code as a number drops its padding."""
    key = name_key(text)
    code = _PADDED_CODE.fullmatch(key)
    return (code[1].lstrip("0") or "0") if code else key


def words_of(name: str) -> list[str]:
    """Those in a column's name, however they are joined. A # is the word "no". There is always one."""
    return [word.lower() for word in _WORDS.findall(name.replace("#", " no"))] or [""]
