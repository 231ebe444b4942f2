"""Signs, in a column's name and values, that it holds ids or codes rather than amounts."""

import re
from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Floats

FEWEST_ROWS_FOR_AN_ID = 10
UNIQUE_SHARE_OF_AN_ID = 0.9
# With no more values than this, a `branch_id` names groups that a model can learn about.
MOST_GROUPS = 50

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_SAVED_INDEX = re.compile(r"unnamed: ?\d+(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_INDEX_NAME = re.compile(r"(index|idx|level_\d+|x|v1|obs|_n_|_c0|column_?[01]|row_?(nr|num|names?)?)(\.\d+)?")
_SERIAL_WORDS = "id|no|nr|nbr|num|number|nummer|key|ref|reference"
_HOLDERS = "customer|cust|client|borrower|applicant|member|user|patient|person|kunden"
_THINGS = "account|acct|loan|contract|policy|application|order|case|card|record|row|konto|vertrags"
_ID_NAME = re.compile(rf"({_HOLDERS}|{_THINGS})({_SERIAL_WORDS})$|^({_HOLDERS}|account|ssn|phone|msisdn)$")
_ID_WORDS = {"id", "uid", "pk", "identifier"}
_COUNT_WORDS = {"of", "total", "count", "avg", "mean", "max", "sum", "since", "days", "months", "years"}
_CODE_WORDS = {
    "code",
    "cd",
    "zip",
    "zipcode",
    "postcode",
    "postalcode",
    "postal",
    "plz",
    "sic",
    "naics",
    "mcc",
}


def is_saved_index(name: str, values: Floats) -> bool:
    """By the names that data frames give one. Those that a real column could have need values to match."""
    if _SAVED_INDEX.fullmatch(name.lower()):
        return True
    numbered = are_whole(values) and len(values) >= FEWEST_ROWS_FOR_AN_ID and values.min() >= 0
    # A sample with replacement, or two frames joined end to end, repeats some of its index.
    share = 0.9 if name.lower() in ("x", "v1") else 0.3
    return numbered and bool(_INDEX_NAME.fullmatch(name.lower())) and _distinct(values) >= share * len(values)


def are_whole(values: Floats) -> bool:
    return len(values) > 0 and bool((values == np.floor(values)).all())


def is_id(name: str, whole: Floats) -> bool:
    """Whether whole numbers are both named and spread like ids."""
    words = _words(name)
    plainly = bool(words[-1] in _ID_WORDS or words[0] in _ID_WORDS or _ID_NAME.search("".join(words)))
    perhaps = bool(_ID_WORDS & set(words) or re.fullmatch(_SERIAL_WORDS, words[-1]))
    if len(whole) < FEWEST_ROWS_FOR_AN_ID or not (plainly or perhaps) or _COUNT_WORDS & set(words):
        return False
    if np.median(whole) < 0:
        return False
    distinct = _distinct(whole)
    long = distinct >= FEWEST_ROWS_FOR_AN_ID and np.quantile(whole, 0.05) >= 1000
    if words[-1] in _ID_WORDS:
        return distinct > min(MOST_GROUPS, len(whole) / 2)
    # A `loan_num` may be a count, whose low values come far more often than its high ones.
    even = np.median(whole) - whole.min() > 0.35 * np.ptp(whole) and distinct > MOST_GROUPS
    return bool(long or distinct >= UNIQUE_SHARE_OF_AN_ID * len(whole) or (plainly and even))


def is_running_number(whole: Floats) -> bool:
    """Whole numbers that hardly ever repeat, in a range so tight that measured values often would."""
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
    """Whether whole numbers, of which `padded` were written with a leading zero, are names."""
    words, distinct = _words(name), _distinct(whole)
    if words[-1] in _CODE_WORDS | _ID_WORDS and distinct > 2:
        return True
    # A fixed-width export pads its amounts too, but to a width that hardly any of them fills.
    return padded > 0 and (distinct <= MOST_GROUPS // 2 or padded < len(whole) / 2)


def markers_that_are_codes(spellings: Sequence[str], markers: frozenset[str]) -> set[str]:
    """Markers of a gap that are written just as the other values are, like Namibia's NA among BR and FR."""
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


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def _distinct(values: Floats) -> int:
    return len(np.unique(values))
