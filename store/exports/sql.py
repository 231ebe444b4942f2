"""A model as one SELECT, in layers: each column's cell, each table's place, the margin, and the policy.

A table is a constant array, so a lookup costs the same however large it is. Its values are whole multiples of
the grid, so their sum is exact.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svmq.core.additive.tables import GRID
from svmq.core.specs.exports import Dialect
from svmq.store.exports.formula import Formula, Line, Names, Ranges

OPENING = "SELECT /* svmq model */"
_TERMS_IN_A_GROUP = 30  # SQLite limits how deeply an expression may nest.
_WIDEST_LOG_ODDS = 40  # PostgreSQL raises an error where EXP would underflow.
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _array(values: Sequence[int], place: str, brackets: str) -> str:
    return f"(CAST('{brackets[0]}{','.join(map(str, values))}{brackets[1]}' AS BIGINT[]))[1 + {place}]"


def _fixed_width(values: Sequence[int], place: str) -> str:
    """SQLite has no arrays, but finds a place in a blob at once."""
    width = max(len(str(value)) for value in values)
    digits = "".join(str(value).rjust(width) for value in values)
    return f"CAST(SUBSTR(CAST('{digits}' AS BLOB), 1 + {width} * ({place}), {width}) AS INTEGER)"


@dataclass(frozen=True)
class _Ways:
    """`fence` keeps a layer from being merged into the next, which would work each cell out many times."""

    number: str
    lookup: Callable[[Sequence[int], str], str]
    text: Callable[[str], str]
    fence: str


_WAYS: dict[Dialect, _Ways] = {
    "postgresql": _Ways(
        "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        lambda values, place: _array(values, place, "{}"),
        # With E, a backslash means the same under any setting.
        lambda text: "E" + _quoted(text.replace("\\", "\\\\")) if "\\" in text else _quoted(text),
        " OFFSET 0",
    ),
    "duckdb": _Ways(
        "NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        lambda values, place: _array(values, place, "[]"),
        _quoted,
        "",
    ),
    # A file imported into SQLite has text in its gaps, which a plain cast would take for zero.
    "sqlite": _Ways(
        "CASE WHEN {0} GLOB '*[0-9]*' THEN CAST({0} AS REAL) END", _fixed_width, _quoted, " LIMIT -1 OFFSET 0"
    ),
}


def as_sql(formula: Formula, source: str, dialect: Dialect, origin: str) -> bytes:
    """`source` is a table or a view, with dots between the parts of its name. `origin` names the version."""
    ways, card, scheme = _WAYS[dialect], formula.card, formula.tables.scheme
    ids = ["id"] if card.id_column else []
    read = [f"t.{_name(card.id_column)} AS id"] if card.id_column else []
    read += [
        f"{_read(ways, each, formula.markers)} AS x{at}"
        for at, each in enumerate((*formula.cut, *formula.lines))
    ]
    cells = [f"{_cell(ways, each, f'x{at}')} AS c{at}" for at, each in enumerate(formula.cut)]
    lines = [f"{_line(each, f'x{at}')} AS y{at}" for at, each in enumerate(formula.lines, len(formula.cut))]
    heights = [f"y{at}" for at in range(len(formula.cut), len(formula.cut) + len(formula.lines))]
    axes = [
        (f"c{axis.column}" if axis.is_own else ways.lookup(axis.merged.tolist(), f"c{axis.column}"))
        + f" AS a{at}"
        for at, axis in enumerate(scheme.axes)
    ]
    lookups = []
    for table, term in enumerate(scheme.terms):
        values = scheme.table(formula.tables.values, table)
        place = " + ".join(
            f"{math.prod(values.shape[side + 1 :])} * a{axis}" for side, axis in enumerate(term)
        )
        lookups.append(ways.lookup(np.rint(values.ravel() / GRID).astype(np.int64).tolist(), place))
    looked_up = f"CAST({_sum(['0', *lookups])} AS DOUBLE PRECISION) / {round(1 / GRID)}"
    margin = _sum([_float(formula.tables.bias), looked_up, *heights])
    query = ".".join(map(_name, source.split(".")))
    layers = [read, [*ids, *cells, *lines], [*ids, *axes, *heights], [*ids, f"{margin} AS margin"]]
    for layer in (*layers, *_calibrating(formula, ids)):
        query = f"(SELECT\n{_listed(layer)}\nFROM {query} AS t{ways.fence})"
    named = [f"t.id AS {_name(card.id_column)}"] if card.id_column else []
    outputs = _listed([*named, *_outputs(ways, formula)])
    return f"{OPENING} /* {origin} */\n{outputs}\nFROM {query} AS t\n".encode()


def _read(ways: _Ways, column: Ranges | Names | Line, markers: Sequence[float]) -> str:
    """With the table named, since SQLite takes an unknown bare name for text."""
    source = f"t.{_name(column.name)}"
    if isinstance(column, Names):
        return f"LOWER(TRIM(CAST({source} AS TEXT)))"
    number = ways.number.format(source)
    for marker in markers:
        number = f"NULLIF({number}, {_float(marker)})"
    return number


def _cell(ways: _Ways, column: Ranges | Names, value: str) -> str:
    if isinstance(column, Ranges):
        cuts = column.cuts
        special = [
            f"WHEN {value} = {_float(code)} THEN {at}"
            for at, code in enumerate(cuts.special, cuts.shape.ordered)
        ]
        ranges = _search(value, cuts.edges, list(map(str, range(cuts.shape.ordered))))
        return " ".join([f"CASE WHEN {value} IS NULL THEN {column.gap}", *special, f"ELSE {ranges} END"])
    # Some databases lower only the letters of ASCII.
    lowered = {
        text.translate(_ASCII_LOWER): cell for text, cell in column.spellings().items() if "\0" not in text
    }
    whens = " ".join(f"WHEN {ways.text(text)} THEN {cell}" for text, cell in lowered.items())
    return f"CASE COALESCE({value}, '') {whens} ELSE {column.feature.unseen_code} END"


def _line(line: Line, value: str) -> str:
    pieces = [
        f"{_float(slope)} * ({value} - {_float(start)}) + {_float(height)}" if slope else _float(height)
        for slope, start, height in zip(line.slopes, line.starts, line.heights, strict=True)
    ]
    height = _search(value, line.knots.tolist(), pieces)
    return f"CASE WHEN {value} IS NULL THEN {_float(line.of_a_gap)} ELSE {height} END"


def _search(value: str, edges: Sequence[float], answers: Sequence[str]) -> str:
    """The answer after the last edge that is below the value, found by halving."""
    if not edges:
        return answers[0]
    middle = len(edges) // 2
    low, high = (
        _search(value, edges[:middle], answers[: middle + 1]),
        _search(value, edges[middle + 1 :], answers[middle + 1 :]),
    )
    return f"CASE WHEN {value} <= {_float(edges[middle])} THEN {low} ELSE {high} END"


def _calibrating(formula: Formula, ids: list[str]) -> list[list[str]]:
    if formula.card.policy.calibration is None:
        return []
    offset, slope, bends = formula.log_odds()
    bent = [
        f"CASE WHEN margin > {_float(at)} THEN {_float(more)} * (margin - {_float(at)}) ELSE 0 END"
        for at, more in bends
    ]
    bounded = _search(
        "odds",
        [-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS],
        [_float(-_WIDEST_LOG_ODDS), "odds", _float(_WIDEST_LOG_ODDS)],
    )
    return [
        [*ids, "margin", f"{_sum([_float(offset), f'{_float(slope)} * margin', *bent])} AS odds"],
        [*ids, "margin", "odds", f"1 / (1 + EXP(-({bounded}))) AS risk"],
    ]


def _outputs(ways: _Ways, formula: Formula) -> list[str]:
    card, policy = formula.card, formula.card.policy
    safe, risky = map(ways.text, card.labels)
    if policy.calibration is None:
        return ["t.margin AS margin", f"CASE WHEN t.margin > 0 THEN {risky} ELSE {safe} END AS prediction"]
    base, per_unit = formula.points()
    outputs = [
        "t.margin AS margin",
        f"t.risk AS {_name(f'p_{card.positive}')}",
        f"{_float(base)} + {_float(per_unit)} * t.odds AS points",
        f"CASE WHEN t.risk >= {_float(policy.cutoff)} THEN {risky} ELSE {safe} END AS prediction",
    ]
    if grades := policy.grades:
        edges, names = (
            [each.max_probability for each in grades[:-1]],
            [ways.text(each.grade) for each in grades],
        )
        outputs.append(f"{_search('t.risk', edges, names)} AS grade")
    return outputs


def _float(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal of fixed width."""
    text = repr(float(value))
    text += "" if "e" in text else "e0"
    return f"({text})" if text.startswith("-") else text


def _sum(terms: Sequence[str]) -> str:
    if len(terms) > _TERMS_IN_A_GROUP:
        return _sum(
            [_sum(terms[at : at + _TERMS_IN_A_GROUP]) for at in range(0, len(terms), _TERMS_IN_A_GROUP)]
        )
    return "(" + "\n    + ".join(terms) + ")"


def _listed(expressions: Iterable[str]) -> str:
    return ",\n".join(f"  {expression}" for expression in expressions)
