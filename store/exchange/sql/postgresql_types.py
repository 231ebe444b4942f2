"""How each of PostgreSQL's types is read, so that a column gives the cells that it would give in Parquet."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, text

from svmq.store.formats.buffers import strings
from svmq.store.formats.cells.columns import without_midnight, without_padding
from svmq.store.formats.cells.typed import as_text


class Reading(NamedTuple):
    """The server applies `conversion` to a column, Arrow parses its text, and `tidy` finishes the result."""

    parsed_as: pa.DataType = pa.string()
    conversion: str | None = None
    tidy: Callable[[pa.Array], pa.Array] | None = None
    is_decimal: bool = False


def _with_microseconds(times: pa.Array) -> pa.Array:
    """Pad fractions of a second to six digits, as Arrow writes them. PostgreSQL drops trailing zeros."""
    padded = pc.replace_substring_regex(times, r"(\.\d+)", r"\100000")
    return pc.replace_substring_regex(padded, r"(\.\d{6})\d+", r"\1")


def _time(times: pa.Array) -> pa.Array:
    return _with_microseconds(pc.replace_substring_regex(times, r"^([\d:]+)$", r"\1.0"))


def _timestamp(times: pa.Array) -> pa.Array:
    return without_midnight(_with_microseconds(times))


def _zoned_timestamp(times: pa.Array) -> pa.Array:
    """Format the UTC offset as Arrow does. Times stay in the session's zone, so dates do not shift."""
    for offset, spelling in ((r"\+00$", "Z"), (r"([+-]\d\d)$", r"\100"), (r"([+-]\d\d):(\d\d)$", r"\1\2")):
        times = pc.replace_substring_regex(times, offset, spelling)
    return _with_microseconds(times)


def _decoded(hexadecimals: pa.Array) -> pa.Array:
    return strings([as_text(bytes.fromhex(each)) for each in hexadecimals.to_pylist()])


def _as_categories(labels: pa.Array) -> pa.Array:
    return labels.dictionary_encode()


_DAYS = "(extract(epoch FROM {}) * 1000000)::float8 / 86400000000"
_JSON = Reading(conversion="to_jsonb({})")
_BUILT_IN = {
    "bool": Reading(pa.bool_()),
    "int2": Reading(pa.int32()),
    "int4": Reading(pa.int32()),
    "int8": Reading(pa.int64()),
    "oid": Reading(pa.int64()),
    "float4": Reading(pa.float32()),
    "float8": Reading(pa.float64()),
    "numeric": Reading(tidy=without_padding, is_decimal=True),
    # Cast to numeric, as money's text form has a symbol, separators and decimals that depend on the locale.
    "money": Reading(conversion="{}::numeric", tidy=without_padding, is_decimal=True),
    "interval": Reading(pa.float64(), _DAYS),
    "time": Reading(tidy=_time),
    "timestamp": Reading(tidy=_timestamp),
    "timestamptz": Reading(tidy=_zoned_timestamp),
    "bytea": Reading(conversion="encode({}, 'hex')", tidy=_decoded),
}
# The keys are the `pg_type.typcategory` of arrays, composite types and enums.
_CATEGORIES = {"A": _JSON, "C": _JSON, "E": Reading(tidy=_as_categories)}
_DESCRIBE_TYPES = text(
    "SELECT oid, CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END, typcategory "
    "FROM pg_catalog.pg_type WHERE oid = ANY(CAST(:types AS oid[]))"
)


def readings_of(connection: Connection, types: Sequence[int]) -> list[Reading]:
    """Return how to read each type. An unknown type is read as text, and a domain as its base type."""
    found = {
        oid: _BUILT_IN.get(name) or _CATEGORIES.get(category) or Reading()
        for oid, name, category in connection.execute(_DESCRIBE_TYPES, {"types": list(types)})
    }
    return [found[oid] for oid in types]
