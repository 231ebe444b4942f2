"""Heuristics that tell, from a column's name and values, that it holds ids or codes rather than amounts."""

import re
from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.names import words_of

FEWEST_ROWS_FOR_AN_ID = 10
UNIQUE_SHARE_OF_AN_ID = 0.9
# A column such as `branch_id` with at most this many distinct values is a useful category, not an id.
MOST_GROUPS = 50

_SAVED_INDEX = re.compile(r"unnamed[:._ ]*\d+(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_INDEX_NAME = re.compile(r"(index|idx|level_\d+|obs|_n_|_c0|row_?(nr|num|names?|index|idx)?)(\.\d+)?")
# Other tools give these names to an unnamed first column, but a real column may also have one.
_NAMELESS = re.compile(r"(x|v1|var1|f1|field1|column_?[01])(\.\d+)?")
_SERIAL = "no|nr|nbr|num|number|nummer|numero|key|ref|reference"
_HOLDERS = "customer|cust|client|cliente|borrower|applicant|member|user|patient|person|kunden"
_THINGS = "account|acct|loan|contract|agreement|policy|application|order|case|card|record|row|konto|vertrags"
_GROUPS = "branch|store|shop|region|product|agent|dealer|broker|office"
_ID_NAME = re.compile(
    rf"({_HOLDERS}|{_THINGS})({_SERIAL})$|^({_SERIAL})?({_HOLDERS}|account|ssn|phone|msisdn)$"
)
_CUSTOMER_NAME = re.compile(
    rf"({_HOLDERS})(name)?|.*({_HOLDERS}|{_THINGS})(id|uuid|{_SERIAL})|id|uuid|guid|ssn"
)
_ID_WORD = re.compile(
    r"pk|identifier|\w*(?<!pa)(?<!val)(?<!liqu)(?<!vo)(?<!\bac)(?<!\bb)(?<!\bm)(?<!gr)(?<!br)id"
)
_CODE_NAME = re.compile(rf"(code|_cd|_zip|_postal|_plz|_sic|_naics|_mcc|_({_GROUPS})_?({_SERIAL}))$")
# A name that contains one of these words is a measurement, even if it also looks like an id or a code.
_MEASURES = re.compile(
    r"of|by|at|per|since|total|count|avg|mean|median|max|min|sum|days|months|years|age|amount|amt|balance"
    r"|income|limit|score|rate|ratio"
)
_CALENDAR = re.compile(r"year|fy|quarter|month|week|weekday|day|dayof\w+|dow|date|hour|period|vintage")
_PERIOD = re.compile(r"(19[89]|20[0-6])\d(0[1-9]|1[0-2]|[-_ ]?[qh][1-4]|[-_ ]?[mw]\d\d?)|q[1-4][-_ /]?20\d\d")


def is_saved_index(name: str, values: Floats) -> bool:
    """Return whether a column is a data frame's saved index.

    A name that a real column could also have counts only if the values look like row numbers.
    """
    if _SAVED_INDEX.fullmatch(name.lower()):
        return True
    numbered = are_whole(values) and len(values) >= FEWEST_ROWS_FOR_AN_ID and values.min() >= 0
    # A sample with replacement, or two frames joined end to end, repeats some of its index.
    shares = [
        share for names, share in ((_INDEX_NAME, 0.3), (_NAMELESS, 0.9)) if names.fullmatch(name.lower())
    ]
    return numbered and any(_distinct(values) >= share * len(values) for share in shares)


def are_periods(spellings: Sequence[str]) -> bool:
    """Return whether all values are periods such as 202403 or 2024Q1. Later files will have new ones."""
    return any(spellings) and all(_PERIOD.fullmatch(text.lower()) for text in spellings if text)


def are_whole(values: Floats) -> bool:
    return len(values) > 0 and bool((values == np.floor(values)).all())


def is_id(name: str, whole: Floats) -> bool:
    """Return whether an integer column looks like an id, by both its name and its distribution."""
    words = words_of(name)
    if len(whole) < FEWEST_ROWS_FOR_AN_ID or any(map(_MEASURES.fullmatch, words)) or np.median(whole) < 0:
        return False
    distinct = _distinct(whole)
    if _ID_WORD.fullmatch(words[-1]):
        return distinct > min(MOST_GROUPS, len(whole) / 2)
    plainly = bool("id" in words or _ID_NAME.search("".join(words)))
    # A plural before the last word marks a count, as in `transactions_num`.
    counted = len(words) > 1 and words[-2].endswith("s")
    if not (plainly or (re.fullmatch(_SERIAL, words[-1]) and not counted)):
        return False
    long = distinct >= FEWEST_ROWS_FOR_AN_ID and np.quantile(whole, 0.05) >= 1000
    # A `loan_num` may be a count, whose low values come far more often than its high ones.
    even = np.median(whole) - whole.min() > 0.35 * np.ptp(whole) and distinct > MOST_GROUPS
    return bool(long or distinct >= UNIQUE_SHARE_OF_AN_ID * len(whole) or (plainly and even))


def names_a_customer(name: str) -> bool:
    """Return whether a column's name suggests a customer or account id. Its values are not considered."""
    return bool(_CUSTOMER_NAME.fullmatch("".join(words_of(name))))


def names_a_time(name: str) -> bool:
    """Say whether a column is named for a part of the calendar, as `day` is and `days_late` is not."""
    return any(map(_CALENDAR.fullmatch, words_of(name)))


def is_running_number(whole: Floats) -> bool:
    """Return whether integers look like serial numbers: densely packed, yet with almost no duplicates."""
    count = len(whole)
    if count < FEWEST_ROWS_FOR_AN_ID:
        return False
    distinct = np.unique(whole)
    gap = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0.0
    if len(distinct) == count and distinct[-1] - distinct[0] == count - 1:
        return True
    # By the birthday problem, values scattered this closely would repeat about count / (2 gap) times.
    repeats = count - len(distinct)
    return 0 < gap < count / 30 and repeats <= count / gap / 100


def is_code(name: str, whole: Floats, padded: int) -> bool:
    """Return whether whole numbers are category codes. `padded` of them were written with a leading zero."""
    words, distinct = words_of(name), _distinct(whole)
    if any(map(_MEASURES.fullmatch, words)):
        return False
    if distinct > 2 and (_ID_WORD.fullmatch(words[-1]) or _CODE_NAME.search("_".join(["", *words]))):
        return True
    if distinct <= MOST_GROUPS // 2:
        return padded > 0
    # Fixed-width exports zero-pad amounts too. Treat the values as amounts if at least half are padded, if
    # they cover most of their range, or if they are large and mostly distinct.
    like_amounts = distinct > np.ptp(whole) / 2 or (distinct > len(whole) / 2 and whole.max() >= 100_000)
    return 0 < padded < len(whole) / 2 and not like_amounts


def markers_that_are_codes(spellings: Sequence[str], markers: frozenset[str]) -> set[str]:
    """Find missing-value markers that are probably real codes, such as NA (Namibia) among country codes."""
    shapes = [_shape(text) for text in spellings if text.lower() not in markers]
    return {
        text.lower()
        for text in spellings
        if text.lower() in markers
        and len(text) <= 3
        and _shape(text)
        and 2 * shapes.count(_shape(text)) > len(shapes)
    }


def _shape(text: str) -> tuple[int, bool] | None:
    return (len(text), text.isupper()) if text.isalpha() and (text.isupper() or text.islower()) else None


def _distinct(values: Floats) -> int:
    return len(np.unique(values))
