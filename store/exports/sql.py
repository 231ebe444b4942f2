"""A model as one SELECT, in steps: each column's value and bin, the lookups, the margin and the policy.

A lookup table is a constant array, so a lookup costs the same however large it is. Its values are whole
multiples of `GRID`, so their sum is exact.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.model.policy import MARGIN_DECIMALS, PROBABILITY_DECIMALS
from svmq.core.parts.tables.crossings import Crossing
from svmq.core.parts.tables.tables import GRID, Scheme
from svmq.core.specs.exports import Dialect
from svmq.core.targets.families import LARGEST_EXPONENT
from svmq.core.targets.link import Link
from svmq.store.exports.formula import UNFAMILIAR, Formula, Line, Ranges
from svmq.store.exports.inputs import NumberInput
from svmq.store.exports.sql_dialects import DATABASES, Database, by_halving, double, quoted_name
from svmq.store.exports.sql_inputs import count_unfamiliar, is_unreadable, reading_of
from svmq.store.exports.sql_points import points_of_a_column, whole_points

OPENING = "SELECT /* svmq model */"
_TERMS_IN_A_GROUP = 30  # SQLite limits how deeply an expression may nest.
_WIDEST_LOG_ODDS = 40  # PostgreSQL raises an error where EXP would underflow.


def as_sql(formula: Formula, source: str, dialect: Dialect, origin: str) -> bytes:
    """Write the query.

    `source` is a table or a view, with dots between the parts of its name. `origin` names the version in a
    comment.
    """
    database, id_column = DATABASES[dialect], formula.card.id_column
    link = formula.card.policy.link
    policy, results = _predicting(link) if link else (_calibrating(formula), _decisions(database, formula))
    steps = _reading(database, formula) | _adding(database, formula) | policy
    previous, written = ".".join(map(quoted_name, source.split("."))), list[str]()
    for title, expressions in steps.items():
        ids = ["id" if written else f"t.{quoted_name(id_column)} AS id"] if id_column else []
        select = f"SELECT\n{_listed([*ids, *expressions])}\nFROM {previous} AS t{database.fence}"
        previous = quoted_name(f"svmq {title}")
        written.append(f"{previous} AS ({select})")
    named = [f"t.id AS {quoted_name(id_column)}"] if id_column else []
    named += [
        f"{expression} AS {name}" for name, expression in (results | {UNFAMILIAR: "t.unfamiliar"}).items()
    ]
    outputs, inner = _listed(named), ",\n".join(written)
    return (
        f"{OPENING} /* {origin} */\n{outputs}\nFROM (WITH\n{inner}\nSELECT * FROM {previous}) AS t\n".encode()
    )


def _reading(database: Database, formula: Formula) -> dict[str, list[str]]:
    readings = [reading_of(database, column, f"x{at}") for at, column in enumerate(formula.inputs)]
    return {
        title: [f"{expression} AS x{at}" for at, expression in enumerate(expressions)]
        for title, expressions in zip(
            ("typed", "unpadded", "values"), zip(*readings, strict=True), strict=True
        )
    }


def _adding(database: Database, formula: Formula) -> dict[str, list[str]]:
    scheme, columns = formula.tables.scheme, dict(enumerate(formula.inputs))
    bins = [
        f"{_bin(database, each, f'x{at}') if isinstance(each, Ranges) else f'x{at}'} AS c{at}"
        for at, each in enumerate(formula.cut)
    ]
    lines = {
        f"y{at}": _line(database, each, f"x{at}") for at, each in enumerate(formula.lines, len(formula.cut))
    }
    unfamiliar = _sum([count_unfamiliar(database, column, f"x{at}") for at, column in columns.items()])
    unreadable = [is_unreadable(database, f"x{at}") for at in columns if isinstance(columns[at], NumberInput)]
    rejected = _sum(["0", *(f"CASE WHEN {each} THEN 1 ELSE 0 END" for each in unreadable)])
    axes = [
        (f"c{axis.column}" if axis.is_own else database.element(axis.merged.tolist(), f"c{axis.column}"))
        + f" AS a{at}"
        for at, axis in enumerate(scheme.axes)
    ]
    axes += [
        f"{_combination(database, [scheme.axes[axis].column for axis in term], crossing)} AS a{at}"
        for at, (term, crossing) in enumerate(scheme.crossings.items(), len(axes))
    ]
    units = np.rint(formula.tables.values / GRID)
    lookups = [_look_up(database, scheme, table, units) for table in range(len(scheme.terms))]
    looked_up = f"CAST({_sum(['0', *lookups])} AS DOUBLE PRECISION) / {round(1 / GRID)}"
    totals = {"margin": _rounded(_sum([double(formula.tables.bias), looked_up, *lines]), MARGIN_DECIMALS)}
    if formula.card.policy.whole_points:
        totals["points"] = _points(database, formula)
    return {
        "bins": [
            f"{unfamiliar} AS unfamiliar",
            f"{rejected} AS unreadable",
            *bins,
            *(f"{line} AS {name}" for name, line in lines.items()),
        ],
        "axes": ["unfamiliar", "unreadable", *axes, *lines],
        "margin": [
            "unfamiliar",
            *(f"CASE WHEN unreadable = 0 THEN {total} END AS {name}" for name, total in totals.items()),
        ],
    }


def _look_up(database: Database, scheme: Scheme, table: int, all_values: Floats) -> str:
    values = scheme.table(all_values, table)
    place = " + ".join(
        f"{math.prod(values.shape[position + 1 :])} * a{axis}"
        for position, axis in enumerate(scheme.indices[table])
    )
    return database.element(values.ravel().astype(np.int64).tolist(), place)


def _points(database: Database, formula: Formula) -> str:
    scheme, (base, points) = formula.tables.scheme, whole_points(formula)
    terms = [
        points_of_a_column(formula, term[0], scheme.table(points, table))
        if table < len(formula.cut)
        else _look_up(database, scheme, table, points)
        for table, term in enumerate(scheme.terms)
    ]
    return _sum([f"{base} /* The base points. */", *terms])


def _bin(database: Database, column: Ranges, value: str) -> str:
    special = [f"WHEN {value} = {double(code)} THEN {number}" for code, number in column.special.items()]
    ranges = database.count_below(value, column.cuts.edges)
    return " ".join([f"CASE WHEN {value} IS NULL THEN {column.gap}", *special, f"ELSE {ranges} END"])


def _combination(database: Database, columns: Sequence[int], crossing: Crossing) -> str:
    """Look up a row's bin in a crossing, by the text of its key."""
    key = f"CAST(c{columns[0]} AS BIGINT)"
    for size, column in zip(crossing.shape[1:], columns[1:], strict=True):
        key = f"({key} * {size} + c{column})"
    listed = {str(each): at for at, each in enumerate(crossing.keys.tolist())}
    return f"COALESCE({database.code_of(f'CAST({key} AS TEXT)', listed)}, {len(listed)})"


def _line(database: Database, line: Line, value: str) -> str:
    gaps = " OR ".join([f"{value} IS NULL", *(f"{value} = {double(code)}" for code in line.input.word_codes)])
    height = database.height_on(line, value)
    return f"CASE WHEN {gaps} THEN {double(line.of_a_gap)} ELSE {height} END"


def _calibrating(formula: Formula) -> dict[str, list[str]]:
    if formula.card.policy.calibration is None:
        return {}
    offset, slope, bends = formula.log_odds()
    bent = [
        f"CASE WHEN margin > {double(at)} THEN {double(more)} * (margin - {double(at)}) ELSE 0 END"
        for at, more in bends
    ]
    bounded = _clipped("odds", -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
    odds = _sum([double(offset), f"{double(slope)} * margin", *bent])
    kept = ["unfamiliar", "margin"]
    if formula.card.policy.whole_points:  # A scorecard's probability follows from its points.
        at_zero, per_unit = formula.points()
        kept, odds = [*kept, "points"], f"(points - {double(at_zero)}) / {double(per_unit)}"
    return {
        "odds": [*kept, f"{odds} AS odds"],
        "risk": [*kept, "odds", f"1 / (1 + EXP(-({bounded}))) AS risk"],
    }


def _decisions(database: Database, formula: Formula) -> dict[str, str]:
    card, policy = formula.card, formula.card.policy
    safe, risky = map(database.quoted, card.labels)
    # Many rows share a score, and a cut-off may be that very score, so it is compared as svmq rounds it.
    risk = _rounded("t.risk", PROBABILITY_DECIMALS)
    outputs, is_risky = {"margin": "t.margin"}, "t.margin > 0"
    if policy.calibration is not None:
        base, per_unit = formula.points()
        outputs[quoted_name(f"p_{card.positive}")] = "t.risk"
        outputs["points"] = (
            "t.points" if policy.whole_points else f"{double(base)} + {double(per_unit)} * t.odds"
        )
        is_risky = f"{risk} >= {double(policy.cutoff)}"
    outputs["prediction"] = (
        f"CASE WHEN t.margin IS NULL THEN NULL WHEN {is_risky} THEN {risky} ELSE {safe} END"
    )
    if grades := policy.grades:
        edges = [double(each.max_probability) for each in grades[:-1]]
        grade = by_halving(risk, edges, [database.quoted(each.grade) for each in grades])
        outputs["grade"] = f"CASE WHEN t.margin IS NOT NULL THEN {grade} END"
    return outputs


def _predicting(link: Link) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Write a regression's last steps and its outputs, which round where svmq does."""
    bounded = _clipped("margin", -LARGEST_EXPONENT, LARGEST_EXPONENT)
    mean = {"identity": "margin", "log": f"EXP({bounded})", "logit": f"1 / (1 + EXP(-({bounded})))"}[
        link.name
    ]
    number = _rounded(f"{double(link.centre)} + {double(link.unit)} * ({mean})", link.decimals)
    steps = {"number": ["unfamiliar", "margin", f"{number} AS amount"]}
    margin = f"{double(link.margin_offset)} + {double(link.margin_unit)} * t.margin"
    return steps, {
        "margin": _rounded(margin, link.margin_decimals),
        "prediction": _clipped("t.amount", link.lowest, link.highest),
    }


def _rounded(value: str, decimals: int) -> str:
    """Round a double. PostgreSQL's ROUND takes no decimals for one, and SQLite's takes no negative ones."""
    up, down = "*/" if decimals >= 0 else "/*"
    power = double(10 ** abs(decimals))
    return f"ROUND(({value}) {up} {power}) {down} {power}"


def _clipped(value: str, low: float | None, high: float | None) -> str:
    cases = [
        f"WHEN {value} {beyond} {double(limit)} THEN {double(limit)}"
        for beyond, limit in (("<", low), (">", high))
        if limit is not None
    ]
    return f"CASE {' '.join(cases)} ELSE {value} END" if cases else value


def _sum(terms: Sequence[str]) -> str:
    if len(terms) > _TERMS_IN_A_GROUP:
        return _sum(
            [_sum(terms[at : at + _TERMS_IN_A_GROUP]) for at in range(0, len(terms), _TERMS_IN_A_GROUP)]
        )
    return "(" + "\n    + ".join(terms) + ")"


def _listed(expressions: Iterable[str]) -> str:
    return ",\n".join(f"  {expression}" for expression in expressions)
