"""Writing pieces of a table as Parquet, and joining them into one file without decoding their rows.

A column's pages do not depend on where they lie, so a row group moves by copying its bytes and changing its
offsets in the footer. Row groups end at multiples of GROUP_ROWS, however the rows were divided into pieces.
A group that straddles two pieces is the only kind that is encoded again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from svmq.store.formats.threads import in_threads
from svmq.store.formats.thrift import I64, LIST, STRUCT, Struct, read_struct, write_struct

# This is a quarter of the usual shard. Larger groups would straddle shards more often.
GROUP_ROWS = 25_000
_THREADS = 4
_MAGIC = b"PAR1"
# A column of ids gives up its dictionary at this size, before much time is lost on it.
_DICTIONARY_BYTES = 32_768

# These are field numbers in parquet.thrift, of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_ROWS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 3, 5, 7
_CHUNK_OFFSET, _CHUNK_FACTS = 2, 3
_STORED_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 7, 9, 11


@dataclass(frozen=True)
class _Group:
    """The row group at `place` in the Parquet file `piece`, and its entry in that file's footer."""

    piece: bytes
    place: int
    entry: Struct

    @property
    def rows(self) -> int:
        return int(self.entry[_GROUP_ROWS][1])

    def read(self) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.piece)).read_row_group(self.place, use_threads=False)


def write_part(table: pa.Table) -> bytes:
    """Write a Parquet file that is read as it is, with one row group."""
    return _write(table, [0, len(table)])


def write_piece(table: pa.Table, start: int) -> bytes:
    """Write a Parquet file for `join_pieces`. `start` is the number of rows that come before these."""
    return _write(table, sorted({0, *range(-start % GROUP_ROWS, len(table), GROUP_ROWS), len(table)}))


def join_pieces(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Stream one Parquet file with the rows of one or more pieces from `write_piece`."""
    footer: Struct = {}

    def groups() -> Iterator[_Group]:
        for piece in pieces:
            footer.update(its_footer := _read_footer(piece))
            yield from _groups_of(piece, its_footer)

    yield _MAGIC
    entries, rows, offset = [], 0, len(_MAGIC)
    for group in in_threads(_merge, _runs(groups()), _THREADS):
        yield (data := _move(group, offset))
        entries.append(group.entry)
        rows, offset = rows + group.rows, offset + len(data)
    written = write_struct(footer | {_FILE_ROWS: (I64, rows), _FILE_GROUPS: (LIST, (STRUCT, entries))})
    yield written + len(written).to_bytes(4, "little") + _MAGIC


def _write(table: pa.Table, cuts: Sequence[int]) -> bytes:
    sink, texts = pa.BufferOutputStream(), [field.name for field in table.schema if field.type == pa.string()]
    with pq.ParquetWriter(
        sink,
        table.schema.remove_metadata(),
        use_dictionary=texts,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        write_page_index=False,  # An index has offsets of its own, which `_move` does not change.
    ) as writer:
        for start, stop in pairwise(cuts):
            # Pages end where Arrow's chunks do, so merge those to keep the bytes the same.
            writer.write_table(table[start:stop].combine_chunks(), row_group_size=stop - start)
    return bytes(sink.getvalue())


def _read_footer(piece: bytes) -> Struct:
    return read_struct(piece[-8 - int.from_bytes(piece[-8:-4], "little") : -8])


def _groups_of(piece: bytes, footer: Struct) -> list[_Group]:
    return [_Group(piece, place, entry) for place, entry in enumerate(footer[_FILE_GROUPS][1][1])]


def _runs(groups: Iterable[_Group]) -> Iterator[list[_Group]]:
    """Gather the pieces' groups into runs that each make one group of the file."""
    run, rows = [], 0
    for group in groups:
        run.append(group)
        if (rows := rows + group.rows) >= GROUP_ROWS:
            yield run
            run, rows = [], 0
    if run:
        yield run


def _merge(run: Sequence[_Group]) -> _Group:
    if len(run) == 1:
        return run[0]
    piece = write_part(pa.concat_tables(group.read() for group in run))
    return _groups_of(piece, _read_footer(piece))[0]


def _move(group: _Group, offset: int) -> bytes:
    """Return the group's pages, and change its entry in place to say that they begin at `offset`."""
    group.entry.pop(_GROUP_ORDINAL, None)  # Only encrypted files need it.
    group.entry[_GROUP_OFFSET], pages = (I64, offset), []
    for chunk in group.entry[_GROUP_COLUMNS][1][1]:
        facts = chunk[_CHUNK_FACTS][1]
        starts = {field: facts[field][1] for field in (_DATA_OFFSET, _DICTIONARY_OFFSET) if field in facts}
        first, size = min(starts.values()), facts[_STORED_SIZE][1]
        pages.append(memoryview(group.piece)[first : first + size])
        facts |= {field: (I64, start - first + offset) for field, start in starts.items()}
        chunk[_CHUNK_OFFSET] = I64, 0  # The format has deprecated this field, and asks for zero.
        offset += size
    return b"".join(pages)
