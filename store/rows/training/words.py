"""Telling the words that belong in a column of numbers, such as `>4` or `never`, from mistakes."""

import re
from collections import Counter

import numpy as np

from svmq.core.arrays import Mask
from svmq.core.data.levels import choose_levels
from svmq.core.data.names import name_key
from svmq.core.limits import MAX_WORDS
from svmq.store.formats.cells import numbers
from svmq.store.formats.cells.cells import Cells

# If this many different values share a suffix, as "36 months" might, it is a unit and they are not words.
_AMOUNTS_OF_A_UNIT = 3
_AMOUNT_AND_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*(\D+)")


def recurring_words(cells: Cells, column: str, unread: Mask) -> tuple[str, ...]:
    """Return the recurring words in the non-numeric (`unread`) cells, or none if there are over MAX_WORDS."""
    if not unread.any():
        return ()
    spellings, picks = cells.spellings(column)
    counts = np.bincount(picks[unread], minlength=len(spellings))
    words = {spellings[at]: int(counts[at]) for at in np.flatnonzero(counts)}
    units = Counter(map(_unit, set(map(name_key, words))))
    recurring = [
        word
        for word in choose_levels(words.items()).names
        if not numbers.readings(word) and not (_unit(word) and units[_unit(word)] >= _AMOUNTS_OF_A_UNIT)
    ]
    return tuple(recurring) if len(recurring) <= MAX_WORDS else ()


def _unit(word: str) -> str | None:
    amount = _AMOUNT_AND_UNIT.fullmatch(name_key(word))
    return amount[1] if amount else None
