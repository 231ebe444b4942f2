"""Choosing which of a column's categories are levels of their own.

The rest are pooled with the categories that training never saw. That bounds a model's size, teaches it what
a rare value means, and keeps out of it any name that could single out a customer.
"""

from collections import Counter
from collections.abc import Iterable

from svmq.core.data.names import code_key
from svmq.core.data.table import Levels, commonest_spellings

FEWEST_ROWS_OF_A_LEVEL = 5
MOST_LEVELS = 10_000


def choose_levels(counts: Iterable[tuple[str, int]], named: Iterable[str] = ()) -> Levels:
    """Keep the categories with enough rows, and any that the user has `named`.

    `counts` has (spelling, rows) pairs, and spellings may repeat.
    """
    by_spelling: Counter[str] = Counter()
    for spelling, count in counts:
        by_spelling[spelling] += count
    keys = {spelling: code_key(spelling) for spelling in by_spelling}
    by_key: Counter[str] = Counter()
    for spelling in sorted(by_spelling):
        by_key[keys[spelling]] += by_spelling[spelling]
    kept = {key for key, count in by_key.most_common(MOST_LEVELS) if count >= FEWEST_ROWS_OF_A_LEVEL}
    kept.update(map(code_key, named))
    spelled = {spelling: count for spelling, count in by_spelling.items() if keys[spelling] in kept}
    return Levels(tuple(commonest_spellings(spelled.items()).values()), tuple(sorted(spelled)))
