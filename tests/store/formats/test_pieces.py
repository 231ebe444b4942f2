"""A file that is cut into pieces, each read alone, gives what reading it from start to end gives."""

import gzip
import io
import json
import random
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from svmq.core.errors import InputError
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.cells.decimals import mark_of
from svmq.store.formats.folders import unzipped, zipped
from svmq.store.formats.footers import read_footer
from svmq.store.formats.packing import pack_table, unpack_table
from svmq.store.formats.readers import pieces
from svmq.store.formats.readers.cutting import Cutter, UncuttableError, _Lines
from svmq.store.formats.streams import Peekable
from svmq.store.rows.chunks import as_chunks
from tests.store.formats.views import rows, values


def in_pieces(data, most_rows, name="loans.csv", footer=b"", block=97, **options):
    """Give the cells, the number of pieces, and how many times one was read again."""
    data, options = data.encode() if isinstance(data, str) else data, ReadOptions(**options)
    cutter = Cutter(options, most_rows, 10**6)
    stream = Peekable(data[at : at + block] for at in range(0, len(data), block))
    parts = unzipped(stream, name)
    cut = list(cutter.pieces(cutter.cut_parts(parts, name) if parts else cutter.cut(stream, name, footer)))
    head = pieces.Head.model_validate(pieces.read_head(cut[0][0], name, options)[0].as_json())
    spans = [[each.span for each in piece] for piece in cut]
    found, tables, wanted, reads = {}, {}, dict.fromkeys(range(len(cut)), pieces.Assumptions()), 0
    while wanted:
        for at, assumed in wanted.items():
            joined = b"".join(block for each in cut[at] for block in each.blocks)
            reader = pieces.PieceReader(head, spans[at], joined, assumed)
            tables[at] = [unpack_table(pack_table(each)) for each in as_chunks(reader.batches())]
            found[at], reads = pieces.Findings.model_validate(reader.findings().as_json()), reads + 1
        wanted = pieces.wrong_assumptions(head, spans, list(found.values()))
    layout = pieces.whole_layout(head, list(found.values()))
    table = stack_rows([each for chunks in tables.values() for each in chunks], len(layout.columns))
    return Cells(table, layout, name), len(cut), reads - len(cut)


def assert_same(cut, whole):
    assert cut.layout == whole.layout
    assert rows(cut) == rows(whole)
    assert cut.faults() == whole.faults()


def book(count, separator=",", amount=lambda at: f"{at * 1.25:.2f}"):
    lines = [separator.join([f"A{at}", amount(at), str(at % 7)]) for at in range(count)]
    return separator.join(["id", "amount", "term"]) + "\n" + "".join(f"{line}\n" for line in lines)


ODD_LINES = [
    "",
    ",,",
    "---,---,---",
    "id,amount,term",
    'B1,"two\nlines",3',
    'B2,"many' + "\nmore" * 12 + '",3',
    'B3,"a, b",3',
    'B4,5" pipe,3',
    'B5,"unclosed,3',
    'B6,"say ""hi""",3',
    "B7,1",
    "B8,1,2,3",
    "B9,-0.0,",
    "Total,9,9",
]


@pytest.mark.parametrize("seed", range(40))
def test_awkward_lines_are_read_alike_wherever_the_cuts_fall(read, seed):
    rng = random.Random(seed)
    header, *lines = book(260).splitlines()
    for _ in range(rng.randrange(12)):
        lines.insert(rng.randrange(210, len(lines) + 1), rng.choice(ODD_LINES))
    ending = rng.choice(["", "\n", "\nTotal,1,2\n" + ",,\n" * 40])
    text = ("Loans, March\n\n" * rng.randrange(2) + "\n".join([header, *lines]) + ending).encode()
    text = text.replace(b"\n", rng.choice([b"\n", b"\r\n"]))
    text = gzip.compress(text) if seed % 4 == 0 else text

    cells, count, _ = in_pieces(text, rng.choice([7, 16, 45]))

    assert count > 4
    assert_same(cells, read(text))


def test_cuts_avoid_quoted_line_breaks_so_that_no_piece_is_read_twice(read):
    text = book(300, amount=lambda at: f'"first\nsecond {at}\nthird"')

    cells, count, again = in_pieces(text, 50, block=10**6)

    assert (count > 10, again) == (True, 0)
    assert_same(cells, read(text))


def test_a_stray_quote_that_misleads_a_cut_makes_the_next_piece_be_read_again(read):
    text = book(12) + 'B1,5" pipe,3\n' + 'B2,"two\nlines",3\n' + book(30).partition("\n")[2]

    cells, _, again = in_pieces(text, 14)

    assert again == 1
    assert_same(cells, read(text))


def test_the_last_piece_can_settle_a_decimal_mark_for_the_first(read):
    text = book(200, ";", lambda at: "12,5" if at > 150 else f"1,{at % 9 + 1}23")

    cells, *_ = in_pieces(text, 20)

    assert values(cells, "amount")[:2] == [1.123, 1.223]
    assert_same(cells, read(text))


def test_a_point_between_thousands_is_not_taken_for_the_decimal_mark(read):
    cells, *_ = in_pieces(book(200, ";", lambda at: "12,5" if at > 150 else "1.234"), 20)

    assert values(cells, "amount")[0] == 1234


LATE_CLUES = {
    "one early decimal comma": lambda at: "1,5" if at == 0 else "7" if at < 30_000 else "1,234",
    "many later ones": lambda at: "7" if at < 30_000 else "1,5" if at < 32_000 else "1,234",
    "a bare number long after a percentage": lambda at: {30_000: "5%", 90_501: "45"}.get(at, ""),
}


@pytest.mark.parametrize("amount", LATE_CLUES.values(), ids=LATE_CLUES)
def test_clues_that_lie_far_apart_settle_the_same_notation(read, amount):
    text = book(150_000, ";", amount)

    assert in_pieces(text, 40_000, block=10**6)[0].layout == read(text).layout


def test_cuts_do_not_depend_on_how_the_bytes_arrive():
    data = book(3000, amount=lambda at: '"a\nb\nc"' if at % 3 else '5" pipe' * (at == 999)).encode()

    def sizes(block):
        cutter, blocks = (
            Cutter(ReadOptions(), 200, 1000),
            (data[at : at + block] for at in range(0, len(data), block)),
        )
        return [(lines, len(b"".join(held))) for lines, held in _Lines(cutter, "book", True).cut(blocks, 1)]

    assert sizes(7) == sizes(1001) == sizes(10**6)


def test_an_ambiguous_cell_is_named_by_its_row_in_the_whole_file():
    cells, *_ = in_pieces(book(200, ";", lambda at: "1,234" if at == 170 else "7"), 20)

    with pytest.raises(InputError, match=r'row 171, column "amount": "1,234" can be read with either'):
        cells.numbers("amount")


def decimal_texts(kind, count):
    rng = np.random.default_rng(0)
    if kind == "rounded":
        return [f"{x:.{at % 9}f}" for at, x in enumerate(rng.normal(0, 1e4, count))]
    if kind == "in full":
        return list(map(repr, (rng.uniform(1, 10, count) * 10.0 ** rng.integers(-4, 12, count)).tolist()))
    # Each is on a tie between two floats, or as near to one as 18 digits can be.
    floats = rng.uniform(1, 10, count) * 10.0 ** rng.integers(-4, 16, count)
    ties = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in floats]
    return [f"{-Context(prec=18).plus(tie):f}" for tie in ties]


@pytest.mark.parametrize("kind", ["rounded", "in full", "ties"])
def test_decimals_stay_numbers_and_have_the_very_values_of_their_texts(kind):
    texts = [text for text in decimal_texts(kind, 20_000) if text != "-0"]
    texts[3:6] = ["-0.000", "", "0.10"]

    cells, *_ = in_pieces(book(len(texts), amount=texts.__getitem__), 5000, block=10**6)

    found = cells.numbers("amount")[0].values
    assert found.tobytes() == np.array([float(text or "nan") for text in texts]).tobytes()
    assert cells.text("amount").to_pylist() == texts
    assert mark_of(cells._table.column(1).type) == "."


def test_keys_that_appear_late_in_json_lines_keep_their_order(read):
    records = [{"id": at, "amount": at / 4} for at in range(30_000)]
    records[25_000]["late"], records[28_000]["later"], records[29_500]["LATE"] = "a", 2, "c"
    text = "".join(json.dumps(record) + "\n" for record in records)

    cells, _, again = in_pieces(text, 1000, "loans.jsonl", block=10**6)

    assert again == 2
    assert_same(cells, read(text, "loans.jsonl"))


def test_libsvm_text_takes_its_width_from_every_piece(read):
    text = "".join(f"{at % 2} 1:0.5 {at + 2}:1\n" for at in range(100))

    cells, *_ = in_pieces(text, 10, "loans.svm")

    assert cells.layout == read(text, "loans.svm").layout
    assert cells.sparse("features").indices[-1] == 101


def parquet(start, stop, **options):
    sink, ids = io.BytesIO(), np.arange(start, stop)
    amounts = np.random.default_rng(start).random(len(ids))
    pq.write_table(
        pa.table({"id": ids, "amount": amounts, "home": [f"h{at % 3}" for at in ids]}), sink, **options
    )
    return sink.getvalue()


@pytest.mark.parametrize("footer_first", [True, False])
def test_parquet_is_cut_between_its_row_groups(read, footer_first):
    data = parquet(0, 20_000, row_group_size=1500)

    cells, count, _ = in_pieces(data, 3000, footer=read_footer(io.BytesIO(data)) * footer_first, block=5000)

    assert count == 7
    assert_same(cells, read(data))


@pytest.mark.parametrize("kept", [0.3, 0.999])
def test_parquet_that_ends_before_the_footer_that_was_sent_first_is_refused(kept):
    data = parquet(0, 20_000, row_group_size=1500)

    with pytest.raises(InputError, match="cut short"):
        in_pieces(data[: int(len(data) * kept)], 3000, footer=read_footer(io.BytesIO(data)), block=5000)


def test_the_small_parts_of_a_folder_share_pieces(read):
    parts = [(f"day={at % 2}/part-{at:02}.parquet", [parquet(10 * at, 10 * at + 10)]) for at in range(30)]
    data = b"".join(zipped(sorted([*parts, ("day=1/part-99.parquet", [])])))

    cells, count, _ = in_pieces(data, 100, "book")

    assert count == 5
    assert_same(cells, read(data, "book"))


def test_each_csv_part_has_a_header_and_may_end_with_totals(read):
    swapped = "term,id,amount\n" + "3,C1,4.5\n" * 40
    texts = [book(45), swapped, book(9) + "Total,1,2\n", book(3).rstrip()]
    data = b"".join(zipped((f"part-{at}.csv", [text.encode()]) for at, text in enumerate(texts)))

    assert_same(in_pieces(data, 20, "book")[0], read(data, "book"))


def test_a_folder_that_is_cut_short_is_refused():
    data = b"".join(zipped((f"part-{at}.csv", [book(45).encode()]) for at in range(3)))

    with pytest.raises(InputError, match="cut short"):
        in_pieces(data[: len(data) // 2], 20, "book")


@pytest.mark.parametrize(
    ("data", "options"),
    [(book(50).encode("utf-16"), {"encoding": "utf-16"}), (book(50).replace("\n", "\r"), {})],
)
def test_text_whose_lines_do_not_end_in_a_line_feed_byte_is_left_whole(data, options):
    with pytest.raises(UncuttableError):
        in_pieces(data, 10, **options)


@pytest.mark.parametrize("odd", [0.125, -0.0, np.nan, np.inf, 1e300, None])
def test_floats_are_stored_bit_for_bit_whether_or_not_they_are_all_money(odd):
    money = np.round(np.random.default_rng(0).normal(0, 1e4, 100), 2).tolist()
    table = pa.table({"amount": [*money, odd]})

    stored = unpack_table(pack_table(table))

    assert stored["amount"].to_numpy().tobytes() == table["amount"].to_numpy().tobytes()
