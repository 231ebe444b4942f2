"""LIBSVM text: a label and then `index:value` pairs on each line."""

import re
from collections.abc import Generator, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import MAX_SPARSE_INDEX, ReadOptions
from svmq.store.formats.buffers import from_numpy, scalar, strings, to_mask, to_numpy
from svmq.store.formats.readers.source import Rows, Source
from svmq.store.formats.readers.text import read_blocks

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = rf"\d+:{_NUMBER}"
# A word on its own is more likely a title than the label of a row with no features.
_LINE = rf"^(?:{_NUMBER}|(?:[^\s:]+\s+)?{_PAIR}(?:\s+{_PAIR})*)$"


def open_source(path: Path, name: str, options: ReadOptions) -> Source:
    if not any(map(_data_lines, read_blocks(path, name, options.encoding, 65_536))):
        raise UnreadableError(f"{name} is empty.")
    return open_lines(read_blocks(path, name, options.encoding))


def open_lines(blocks: Iterable[str]) -> Source:
    """Open a whole file, or a piece of one."""

    def rows() -> Generator[Rows, None, None]:
        for lines in filter(None, map(_data_lines, blocks)):
            split = _split(strings(lines))
            columns = to_numpy(split.columns[1].values.field("column"), np.int32)
            source.sparse_width = max(source.sparse_width, int(columns.max(initial=-1)) + 1)
            yield split

    source = Source(["label", "features"], rows(), typed_columns={0}, format="libsvm")
    return source


def _data_lines(block: str) -> list[str]:
    """Return the lines without their comments, and without the query ids that ranking tools add."""
    if "qid:" in block:
        block = re.sub(r"[ \t]qid:\d+", "", block)
    return [data for line in block.split("\n") if (data := line.partition("#")[0].strip())]


def _split(lines: pa.Array) -> Rows:
    well_formed = pc.match_substring_regex(lines, _LINE)
    faults = dict.fromkeys(
        np.flatnonzero(~to_mask(well_formed)).tolist(),
        "the line is not a label followed by index:value pairs",
    )
    parts = pc.extract_regex(lines, r"^(?:(?P<label>[^\s:]+)(?:\s+|$))?(?P<pairs>.*)")
    pairs = pc.if_else(well_formed, parts.field("pairs"), scalar(""))
    counts = to_numpy(pc.count_substring(pairs, ":"), np.int32)
    words = pc.ascii_split_whitespace(pc.replace_substring(pairs.filter(from_numpy(counts > 0)), ":", " "))
    figures = to_numpy(words.flatten().cast(pa.float64()), np.float64)
    row, index, value = np.repeat(np.arange(len(lines)), counts), figures[::2], figures[1::2]

    same_row = row[1:] == row[:-1]
    if (same_row & (index[1:] < index[:-1])).any():
        order = np.lexsort((index, row))
        index, value = index[order], value[order]
    for culprits, cause in (
        (row[1:][same_row & (index[1:] == index[:-1])], "a feature index occurs twice"),
        (row[index > MAX_SPARSE_INDEX], f"a feature index is over the limit of {MAX_SPARSE_INDEX:,}"),
        (row[~np.isfinite(value)], "a feature's value is too large"),
    ):
        faults |= dict.fromkeys(culprits.tolist(), cause)

    sound = np.ones(len(lines), bool)
    sound[list(faults)] = False
    kept = sound[row]
    entries = pa.StructArray.from_arrays(
        [from_numpy(index[kept].astype(np.int32)), from_numpy(value[kept])], names=["column", "value"]
    )
    ends = np.concatenate([[0], np.cumsum(counts * sound)]).astype(np.int32)
    return Rows([parts.field("label"), pa.ListArray.from_arrays(from_numpy(ends), entries)], faults)
