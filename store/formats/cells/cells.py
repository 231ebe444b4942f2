"""Converting the text of a range of rows to numbers, categories, times and sparse rows."""

from collections.abc import Callable, Collection, Container, Hashable, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property, partial
from string import ascii_lowercase
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.names import closest_spellings, column_key, match_columns, name_key
from svmq.core.data.table import Categories, Numbers, SparseRows, commonest_spellings, word_values
from svmq.core.errors import InputError
from svmq.core.specs.reading import Example, Layout, Notation
from svmq.store.formats.buffers import from_numpy, single_array, to_mask, to_numpy
from svmq.store.formats.cells import dates, numbers
from svmq.store.formats.cells.columns import NUMBER_TYPES, cell_texts, take_cells, typed_numbers
from svmq.store.formats.cells.decimals import mark_of
from svmq.store.formats.readers.source import PADDING, trim

MISSING_MARKERS = frozenset(
    {"", "?", ".", "-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan"}
    | {"nat", "null", "(null)", "\\n", "(blank)", "missing"}
)
# These mean missing only in numeric columns. As categories they are real values: a guarantor of "none".
MISSING_FIGURES = frozenset({"none", "nil"})
# SAS and Stata write special missing values as .a to .z. This one marker stands for all of them.
LETTERED_MARKER = ".a-.z"
LETTERED_GAPS = frozenset(f".{letter}" for letter in f"{ascii_lowercase}_")
_SAMPLED_VALUES = 200
_NAMED_ABSENT = 100
_UNSETTLED = Notation()

Key = TypeVar("Key", bound=str)


class Cells:
    """A range of the rows that a reader gave. `missing` adds to the usual markers of a missing value."""

    def __init__(self, table: pa.Table, layout: Layout, name: str, missing: Sequence[str] = ()) -> None:
        self.layout = layout
        self.name = name
        self._table = table
        self._own_markers = missing
        self._own_keys = {name_key(marker) for marker in missing}
        if LETTERED_MARKER in missing:
            self._own_keys |= LETTERED_GAPS

    @classmethod
    def of_texts(cls, table: pa.Table, whole: Layout, name: str) -> "Cells":
        """Wrap some text columns of the file whose layout is `whole`, so that they are read as there."""
        notations = [
            whole.notations[whole.columns.index(column)] for column in table.column_names if whole.notations
        ]
        layout = Layout(format="csv", columns=table.column_names, notations=notations)
        return cls(table.append_column("", pa.nulls(len(table), pa.string())), layout, name)

    def __len__(self) -> int:
        return int(self._table.num_rows)

    def take(self, rows: Ints) -> "Cells":
        return Cells(take_cells(self._table, rows), self.layout, self.name, self._own_markers)

    def reading(self) -> Hashable:
        """Return all that decides how the cells are read. Cells of any files that share it can be joined."""
        layout, types = self.layout, tuple(self._table.schema.types)
        return (
            layout.format,
            layout.columns,
            layout.notations,
            layout.sparse_width,
            tuple(self._own_markers),
            types,
        )

    def followed_by(self, others: Sequence["Cells"]) -> "Cells":
        """Append other cells that have the same `reading`."""
        tables = (each._table.rename_columns(self._table.column_names) for each in (self, *others))
        return Cells(pa.concat_tables(tables), self.layout, self.name, self._own_markers)

    def with_missing(self, markers: Sequence[str]) -> "Cells":
        return Cells(self._table, self.layout, self.name, (*self._own_markers, *markers))

    def without_own_markers(self) -> "Cells":
        """Drop the user's missing-value markers, which apply to features but not to labels or weights."""
        return Cells(self._table, self.layout, self.name)

    def has(self, column: str) -> bool:
        return bool(self._candidates(column))

    def require(self, columns: Iterable[str | None]) -> None:
        """Raise one InputError for all of these columns that are absent."""
        absent = [column for column in dict.fromkeys(columns) if column is not None and not self.has(column)]
        self._refuse_absent(absent)

    def require_apart(self, columns: Collection[str]) -> None:
        """Require each column to match a different header, so that `pay_1` cannot also serve as `PAY1`."""
        if not set(self.layout.columns).issuperset(columns):
            found = match_columns(columns, self.layout.columns)
            self._refuse_absent([column for column in columns if not found[column]])

    def _refuse_absent(self, absent: Sequence[str]) -> None:
        if len(absent) == 1:
            raise InputError(
                f'{self.name} has no column "{absent[0]}"; {self._hint(absent)}',
                f'The file has no column "{absent[0]}".',
            )
        if absent:
            more = f" and {len(absent) - _NAMED_ABSENT:,} more" if absent[_NAMED_ABSENT:] else ""
            lack = f"lacks {len(absent):,} columns: {_listed(absent[:_NAMED_ABSENT], ', ')}{more}"
            raise InputError(f"{self.name} {lack}; {self._hint(absent)}", f"The file {lack}.")

    def find(self, column: str) -> str:
        """Return the file's spelling of a column. Raises InputError if it is absent or doubled."""
        return self.layout.columns[self._position(column)]

    def faults(self) -> dict[int, str]:
        """Return the cause for each row that could not be split into cells, by its position here."""
        causes = single_array(self._table.column(len(self.layout.columns)))
        if causes.null_count == len(causes):
            return {}
        positions = np.flatnonzero(to_mask(causes.is_valid())).tolist()
        return dict(zip(positions, causes.drop_null().to_pylist(), strict=True))

    def text(self, column: str) -> pa.Array:
        return trim(self._cells(column))

    def numbers(self, column: str, flag: bool = False, words: tuple[str, ...] = ()) -> tuple[Numbers, Mask]:
        """Parse a numeric column. Return its values and a mask of the cells that could not be read.

        A cell must be a finite number, a missing value or one of the special `words`. With `flag`, true is
        read as 1 and false as 0.
        """
        notation, stored = self._notation(column), self._table.column(self._position(column))
        # With no notation inferred from a file, assume a decimal point and treat 1,234 as unreadable.
        mark = notation.decimal if self.layout.notations else "."
        if stored.type in NUMBER_TYPES or (mark and mark_of(stored.type) == mark):
            values, bad = typed_numbers(stored)
        else:
            cells = self._cells(column)
            values = numbers.plain_numbers(cells, mark, grouped=bool(self.layout.notations))
            read = numbers.readings_of_a_flag if flag else numbers.readings
            bad, doubt = self._fill_gaps(values, cells, read, notation.decimal)
            if doubt and self.layout.notations:
                raise InputError(
                    f"{self._place(column, notation.doubtful_number, doubt)} can be read with either decimal "
                    "mark; say which with --decimal . or --decimal ,",
                    f'The decimal mark of column "{column}" is ambiguous.',
                )
        if words and bad.any():
            self._read_words(column, words, values, bad)
        if notation.bare_among_percentages and 2 * bad.sum() < len(bad):
            raise InputError(
                f"{self._place(column, notation.bare_among_percentages, '')} has no % where other cells do, "
                "so it may be a percentage or a hundred times one; write the whole column in one way.",
                f'Column "{column}" mixes percentages with bare numbers, which is ambiguous.',
            )
        for marker in self._own_markers:
            if found := numbers.readings(marker):
                values[values == found.get(mark or ".", next(iter(found.values())))] = np.nan
        return Numbers(values, words), bad

    def categories(self, column: str, names: Container[str] = ()) -> Categories:
        """Read a column as categories. Spellings that share a key are one category.

        The keys in `names` count as categories, even if they usually mark a missing value.
        """
        spellings, picks = self.spellings(column)
        counts = np.bincount(picks, minlength=len(spellings)).tolist()
        commonest = {
            key: spelling
            for key, spelling in commonest_spellings(zip(spellings, counts, strict=True)).items()
            if key not in self._own_keys and (key not in MISSING_MARKERS or key in names)
        }
        code_of = {key: code for code, key in enumerate(commonest)}
        codes = np.array([code_of.get(name_key(spelling), -1) for spelling in spellings], np.int32)
        return Categories(codes[picks], tuple(commonest.values()))

    def labels(self, column: str) -> Categories:
        """Read a column of class labels. A dash is a label here, since classes may be named + and -."""
        return self.without_own_markers().categories(column, {"-"})

    def spellings(self, column: str) -> tuple[list[str], Ints]:
        """Return the distinct texts in a column, and which of them each cell holds."""
        return _distinct(self.text(column))

    def looks_like_dates(self, column: str) -> bool:
        if self.is_sparse(column):
            return False
        cells = self.text(column)
        cells = cells.filter(pc.binary_length(cells).cast(pa.bool_()))
        spread = np.arange(0, len(cells), len(cells) // _SAMPLED_VALUES + 1)
        texts = [text for text in cells.take(from_numpy(spread)).to_pylist() if not self._is_gap(text)]
        # An amount can look like a date (20240131), so a column of only digits counts only if all are dates.
        if all(map(str.isdecimal, texts)):
            return bool(texts) and all(map(dates.readings, texts))
        return 2 * sum(bool(dates.readings(text)) for text in texts) > len(texts)

    def times(self, column: str, dated: bool, as_written: bool = False) -> tuple[Floats, Mask]:
        """Return values that sort as the dates or plain numbers do, and a mask of the bad cells.

        With `dated`, 20240131 is read as a date rather than a number. Pass the same `dated` for every range
        of a file, so that their values can be compared. `as_written` ignores a time's UTC offset.
        """
        cells = self.text(column)
        notation = self._notation(column)
        values = self.numbers(column)[0].values
        if dated:
            values[to_mask(pc.match_substring_regex(cells, r"^(19|20)\d{6}$"))] = np.nan
        read = partial(dates.readings, as_written=as_written)
        bad, doubt = self._fill_gaps(values, cells, read, notation.date_order)
        if doubt:
            raise InputError(
                f"{self._place(column, notation.doubtful_date, doubt)} can have the day or the month "
                "first; say which with --date-order dmy or --date-order mdy."
            )
        return values, bad

    def is_sparse(self, column: str) -> bool:
        return bool(pa.types.is_list(self._table.column(self._position(column)).type))

    def sparse(self, column: str) -> SparseRows:
        """Return LIBSVM features, each in the column of its index, whether indices start at 0 or 1."""
        if not self.is_sparse(column):
            raise InputError(f'{self.name}, column "{column}" does not hold the features of LIBSVM text.')
        rows = single_array(self._table.column(self._position(column)))
        pairs = rows.flatten()
        counts = to_numpy(rows.value_lengths(), np.int32)
        return SparseRows(
            np.concatenate([[0], np.cumsum(counts)]).astype(np.int64),
            to_numpy(pairs.field("column"), np.int32).copy(),
            to_numpy(pairs.field("value"), np.float64).copy(),
            self.layout.sparse_width,
        )

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.layout.columns):
            positions.setdefault(column_key(column), []).append(position)
        return positions

    def _candidates(self, column: str) -> list[int]:
        columns, alike = self.layout.columns, self._positions.get(column_key(column), [])
        closest = closest_spellings(column, [columns[position] for position in alike])
        return [position for position in alike if columns[position] in closest]

    def _position(self, column: str) -> int:
        found = self._candidates(column)
        if len(found) > 1:
            raise InputError(
                f'{self.name} has {len(found)} columns named "{column}"; rename or remove one.',
                f'The file has the column "{column}" twice.',
            )
        if not found:
            self._refuse_absent([column])
        return found[0]

    def _hint(self, absent: Sequence[str]) -> str:
        columns = self.layout.columns
        if len(columns) == 1 and self.layout.format == "csv":
            return f"it was read as the one column {_listed(columns, '')}, so try --separator."
        if "," in absent[0] and all(map(self.has, absent[0].split(","))):
            return "give the option once for each column."
        if len(absent) == 1 and (near := get_close_matches(column_key(absent[0]), self._positions)):
            return f"did you mean {_listed([columns[self._positions[key][0]] for key in near], ' or ')}?"
        return f"its columns are {_listed(columns[:10], ', ')}{'...' if columns[10:] else '.'}"

    def _cells(self, column: str) -> pa.Array:
        cells = single_array(self._table.column(self._position(column)))
        if pa.types.is_list(cells.type):
            raise InputError(f'{self.name}, column "{column}" holds sparse features, not single values.')
        return cells if cells.type == pa.string() else cell_texts(cells)

    def _notation(self, column: str) -> Notation:
        return self.layout.notations[self._position(column)] if self.layout.notations else _UNSETTLED

    def _is_gap(self, text: str) -> bool:
        key = name_key(text.strip(PADDING))
        return key in MISSING_MARKERS or key in MISSING_FIGURES or key in self._own_keys

    def _read_words(self, column: str, words: Sequence[str], values: Floats, bad: Mask) -> None:
        """Encode the cells that hold a special word into `values` and clear them in `bad`, in place."""
        rows, position_of = np.flatnonzero(bad), {name_key(word): at for at, word in enumerate(words)}
        texts, picks = _distinct(trim(self._cells(column).take(from_numpy(rows))))
        positions = np.array([position_of.get(name_key(text), -1) for text in texts])[picks]
        known = positions >= 0
        values[rows[known]], bad[rows[known]] = word_values(positions[known]), False

    def _fill_gaps(
        self, values: Floats, cells: pa.Array, read: Callable[[str], dict[Key, float]], choice: Key | None
    ) -> tuple[Mask, str | None]:
        """Read the cells that are still NaN, in place.

        Returns a mask of the bad cells, and the text of a cell that is ambiguous without a `choice`, if any.
        """
        bad = np.isnan(values)
        if not bad.any():
            return bad, None
        gaps = np.flatnonzero(bad)
        texts, picks = _distinct(cells.take(from_numpy(gaps)))
        found = np.full(len(texts), np.nan)
        unread = np.zeros(len(texts), bool)
        doubtful = []
        for i, text in enumerate(texts):
            ways = read(text)
            if not ways or (self._own_markers and self._is_gap(text)):
                unread[i] = not self._is_gap(text)
            elif choice in ways:
                found[i] = ways[choice]
            elif len(set(ways.values())) == 1:
                (found[i],) = set(ways.values())
            else:
                unread[i] = True
                doubtful.append(i)
        values[gaps], bad[gaps] = found[picks], unread[picks]
        if not doubtful:
            return bad, None
        # Report no ambiguity if the column is mostly text, or if the ambiguous cells are all in faulty rows.
        in_doubt = set(gaps[np.isin(picks, doubtful)].tolist()) - self.faults().keys()
        figures = len(in_doubt) + np.count_nonzero(~np.isnan(values))
        if not in_doubt or figures < bad.sum() - len(in_doubt):
            return bad, None
        return bad, cells[min(in_doubt)].as_py().strip(PADDING)

    def _place(self, column: str, example: Example | None, text: str) -> str:
        row = f"row {example.row}, " if example else ""
        return f'{self.name}, {row}column "{self.find(column)}": "{example.text if example else text}"'


def _distinct(cells: pa.Array) -> tuple[list[str], Ints]:
    """Return the distinct texts, and which of them each cell holds."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices, np.int32)


def _listed(names: Iterable[str], between: str) -> str:
    return between.join(f'"{name[:60]}"' for name in names)
