"""How a scheduler polls a table or a query: whether its rows have changed, and what a marker holds."""

import hashlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array
from svmq.store.exchange.place import Mark
from svmq.store.exchange.sql.names import Selection
from svmq.store.exchange.sql.reading import read_rows
from svmq.store.formats.buffers import single_array
from svmq.store.formats.cells import dates
from svmq.store.formats.cells.columns import cell_texts
from svmq.store.rows.ids import sum_row_hashes

_CLOCK_OR_CHANCE = re.compile(
    r"\b(now|\w+_timestamp|rand\w*|\w*uuid\w*|newid|get\w*date|unixepoch)\s*\("
    r"|\b(current_time(stamp)?|localtime(stamp)?|sysdate|systimestamp)\b|'now'",
    re.IGNORECASE,
)


def fingerprint(selection: Selection, lock_seconds: int) -> str | None:
    """Count the rows and hash each column, whatever the rows' order. Return None if there are no rows.

    Values that change at every poll would keep the fingerprint from ever being stable. So a constant column,
    such as `now()`, is ignored, and a query that calls a time or random function uses only its row count.
    """
    steady = not _CLOCK_OR_CHANCE.search(selection.query or "")
    count, sums, of_first_row = 0, np.zeros((0, 2), np.uint64), np.zeros((0, 2), np.uint64)
    for rows in read_rows(selection, set(), lock_seconds, if_exists=True):
        if steady and count:
            sums += _column_sums(rows)
        elif steady:
            sums, of_first_row = _column_sums(rows), _column_sums(rows[:1])
        count += len(rows)
    varies = sums != of_first_row * np.uint64(count)
    return f"{count} {_digest(sums * varies)}" if count else None


def read_marker(selection: Selection, zone: tzinfo, lock_seconds: int) -> Mark | None:
    sums, times = [], list[float]()
    for rows in read_rows(selection, set(), lock_seconds, if_exists=True):
        sums.append(sum_row_hashes(rows))
        times += _times(rows, zone)
    return Mark(_digest(np.sum(sums, axis=0)), dated=max(times, default=None)) if sums else None


def _column_sums(rows: pa.Table) -> Array:
    return np.array([sum_row_hashes(rows.select([at])) for at in range(rows.num_columns)])


def _times(rows: pa.Table, zone: tzinfo) -> Iterator[float]:
    """Yield each unambiguous date or time in the rows as a Unix time. `zone` is the default time zone."""
    for column in rows.columns:
        texts = cell_texts(single_array(column))
        for text in texts.filter(pc.match_substring_regex(texts, r"\d\d")).unique().to_pylist():
            if len(days := set(dates.readings(text).values())) == 1:
                start = datetime(1899, 12, 30, tzinfo=UTC if dates.names_its_zone(text) else zone)
                yield (start + timedelta(seconds=round(days.pop() * 86_400))).timestamp()


def _digest(sums: Array) -> str:
    return hashlib.sha256(sums.tobytes()).hexdigest()
