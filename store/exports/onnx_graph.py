"""Exporting a model as an ONNX graph. Each column is one input: strings, or doubles with NaN for missing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from svmq.core.model.policy import MARGIN_DECIMALS, PROBABILITY_DECIMALS
from svmq.core.targets.families import LARGEST_EXPONENT
from svmq.core.targets.link import Link
from svmq.store.exports.formula import UNFAMILIAR, Formula, Line, Ranges
from svmq.store.exports.inputs import PLAIN_NUMBER, CategoryInput, NumberInput
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.columns import cell_texts

PRODUCER = "svmq"
_OPSETS = {"": 20, "ai.onnx.ml": 2}
_IR_VERSION = 9


class _Graph:
    """A graph under construction. Each value is known by a name, which must differ from every input's."""

    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[Any] = []
        self._taken = set(taken)

    def name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def constant(self, value: Any, dtype: Any = np.float64) -> str:
        self.constants.append(
            numpy_helper.from_array(np.array(value, dtype), self.name(f"k{len(self.constants)}"))
        )
        return str(self.constants[-1].name)

    def op(self, kind: str, *inputs: str | float, **attributes: Any) -> str:
        """Add a node and return its output's name. A plain number among the inputs becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each, type(each)) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [self.name(f"v{len(self.nodes)}")], **attributes))
        return str(self.nodes[-1].output[0])

    def pick(self, values: Any, places: str, dtype: Any = np.float64) -> str:
        return self.op("Gather", self.constant(values, dtype), places)

    def place(self, indices: Sequence[str], shape: Sequence[int]) -> str:
        """Turn an index on each axis of an array of this shape into one index, in C order."""
        place = indices[0]
        for size, index in zip(shape[1:], indices[1:], strict=True):
            place = self.op("Add", self.op("Mul", place, int(size)), index)
        return place

    def position_in(self, keys: Sequence[int], values: str) -> str:
        """Find each value among the `keys`. One that is not there gets the position after the last."""
        table = {"keys_int64s": keys, "values_int64s": range(len(keys))}
        return self.op("LabelEncoder", values, domain="ai.onnx.ml", default_int64=len(keys), **table)

    def count_below(self, edges: Any, values: str) -> str:
        """Count the `edges` that lie below each value."""
        last = self.constant([1], np.int64)
        # Append infinity, which no value exceeds, so that the list of edges is never empty.
        passed = self.op("Greater", self.op("Unsqueeze", values, last), self.constant([*edges, np.inf]))
        return self.op("ReduceSum", self.op("Cast", passed, to=TensorProto.INT64), last, keepdims=0)

    def logistic(self, values: str) -> str:
        return self.op("Div", 1.0, self.op("Add", self.op("Exp", self.op("Neg", values)), 1.0))

    def rounded(self, values: str, decimals: int) -> str:
        (up, down), power = ("Mul", "Div") if decimals >= 0 else ("Div", "Mul"), float(10 ** abs(decimals))
        return self.op(down, self.op("Round", self.op(up, values, power)), power)

    def clipped(self, values: str, low: float | None, high: float | None) -> str:
        """Keep the values within the limits that are given. NaN stays NaN, which Clip does not promise."""
        for beyond, limit in (("Less", low), ("Greater", high)):
            if limit is not None:
                values = self.op("Where", self.op(beyond, values, limit), limit, values)
        return values

    def is_any(self, values: str, wanted: Sequence[float]) -> str:
        found = self.constant(False, bool)
        for each in wanted:
            found = self.op("Or", found, self.op("Equal", values, each))
        return found

    def look_up(self, texts: str, codes: Mapping[str, int], otherwise: int) -> str:
        """Map each text to its code. A graph can trim only plain spaces, so other usual padding is listed."""
        known = {
            padded: code
            for text, code in codes.items()
            for padded in (f"{text}\xa0", f"{text}\t", text)
            if code != otherwise
        }
        table = {"keys_strings": list(known), "values_int64s": list(known.values())}
        return self.op("LabelEncoder", texts, domain="ai.onnx.ml", default_int64=otherwise, **table)

    def trimmed(self, texts: str) -> str:
        """Trim spaces from each string with StringSplit.

        If every string is empty, the split has no columns. The input is appended so that there is one to
        pick.
        """
        pieces, counts = self.name(f"v{len(self.nodes)}"), self.name(f"n{len(self.nodes)}")
        self.nodes.append(helper.make_node("StringSplit", [texts], [pieces, counts], maxsplit=0))
        whole = self.op("Unsqueeze", texts, self.constant([1], np.int64))
        first = self.op("Gather", self.op("Concat", pieces, whole, axis=1), 0, axis=1)
        return self.op("Where", self.op("Equal", counts, 0), self.constant("", object), first)

    def output(self, name: str, value: str, kind: int = TensorProto.DOUBLE) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name := self.name(name)]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))


def as_onnx(formula: Formula, name: str) -> bytes:
    columns, scheme = formula.card.columns, formula.tables.scheme
    graph = _Graph(list(columns))
    values = [_read(graph, each) for each in formula.inputs]
    bins = [
        _bin(graph, each, value) if isinstance(each, Ranges) else value
        for each, value in zip(formula.cut, values, strict=False)
    ]
    axes = [graph.pick(axis.merged, bins[axis.column], np.int64) for axis in scheme.axes]
    for term, crossing in scheme.crossings.items():
        key = graph.place([axes[axis] for axis in term], crossing.shape)
        axes.append(graph.position_in(crossing.keys.tolist(), key))
    terms = [_line(graph, *each) for each in zip(formula.lines, values[len(bins) :], strict=True)]
    for table, term in enumerate(scheme.indices):
        entries = scheme.table(formula.tables.values, table)
        terms.append(graph.pick(entries.ravel(), graph.place([axes[axis] for axis in term], entries.shape)))
    margin, unfamiliar = graph.op("Add", graph.op("Sum", *terms), formula.tables.bias), graph.constant(0, int)
    for each, value in zip(formula.inputs, values, strict=True):
        odd = graph.op("Cast", _is_unfamiliar(graph, each, value), to=TensorProto.INT64)
        unfamiliar = graph.op("Add", unfamiliar, odd)
        if isinstance(each, NumberInput):
            margin = graph.op("Where", _is_unreadable(graph, value), np.nan, margin)
    margin = graph.rounded(margin, MARGIN_DECIMALS)
    if link := formula.card.policy.link:
        _add_prediction(graph, link, margin)
    else:
        _add_decisions(graph, formula, margin)
    graph.output(UNFAMILIAR, unfamiliar, TensorProto.INT64)
    plain = {
        each.feature.name for each in formula.inputs if isinstance(each, NumberInput) and not each.word_codes
    }
    inputs = [
        helper.make_tensor_value_info(
            name, TensorProto.DOUBLE if name in plain else TensorProto.STRING, ["rows"]
        )
        for name in columns
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, graph.outputs, graph.constants),
        producer_name=PRODUCER,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
    )
    return bytes(model.SerializeToString())


def _read(graph: _Graph, column: NumberInput | CategoryInput) -> str:
    """Read a category's code or a number. A number is NaN if it is missing, and infinite if unreadable."""
    value = column.feature.name
    if isinstance(column, CategoryInput):
        return graph.look_up(graph.trimmed(value), column.texts, column.feature.unseen_code)
    if column.word_codes:
        text = graph.trimmed(value)
        places = graph.look_up(text, {each: at for at, each in enumerate(column.texts)}, len(column.texts))
        is_number = graph.op("RegexFullMatch", text, pattern=PLAIN_NUMBER)
        digits = graph.op("Where", is_number, text, graph.constant("0", object))
        number = graph.op("Cast", digits, to=TensorProto.DOUBLE)
        value = graph.op("Where", is_number, number, graph.pick([*column.texts.values(), np.inf], places))
    if column.markers:
        value = graph.op("Where", graph.is_any(value, _with_widened(column.markers)), np.nan, value)
    return value


def _widened(values: Sequence[float]) -> list[float]:
    """Round each number to float32 and back. Give NaN where svmq would not read that as the original.

    The graph receives doubles and cannot tell whether a column was float32. But 999.989990234375 can only be
    a float32 999.99, so it must be treated as 999.99.
    """
    with np.errstate(over="ignore"):
        narrow = np.array(values, np.float32)
    read_back = np.array(cell_texts(from_numpy(narrow)).to_pylist(), np.float64)
    return list(map(float, np.where(read_back == np.array(values), narrow, np.nan)))


def _with_widened(values: Sequence[float]) -> list[float]:
    return [each for each in dict.fromkeys([*values, *_widened(values)]) if not np.isnan(each)]


def _is_unreadable(graph: _Graph, value: str) -> str:
    return graph.op("Equal", graph.op("Abs", value), np.inf)


def _is_unfamiliar(graph: _Graph, column: NumberInput | CategoryInput, value: str) -> str:
    expects_gaps = column.familiar.expects_gaps
    if isinstance(column, CategoryInput):
        feature = column.feature
        return graph.is_any(value, [feature.unseen_code, *([] if expects_gaps else [feature.missing_code])])
    odd = _is_unreadable(graph, value)
    if span := column.familiar.possible:
        outside = graph.op("Or", graph.op("Less", value, span.low), graph.op("Greater", value, span.high))
        odd = graph.op("Or", outside, graph.is_any(value, span.stand_ins))
    odd = graph.op("And", odd, graph.op("Not", graph.is_any(value, column.word_codes)))
    return odd if expects_gaps else graph.op("Or", odd, graph.op("IsNaN", value))


def _bin(graph: _Graph, column: Ranges, value: str) -> str:
    bin_number = graph.count_below(column.cuts.edges, value)
    on_the_edge_below = graph.op(
        "Equal", value, graph.pick([np.nan, *_widened(column.cuts.edges)], bin_number)
    )
    bin_number = graph.op("Sub", bin_number, graph.op("Cast", on_the_edge_below, to=TensorProto.INT64))
    for code, its in column.special.items():
        bin_number = graph.op("Where", graph.is_any(value, _with_widened([code])), its, bin_number)
    return graph.op("Where", graph.op("IsNaN", value), column.gap, bin_number)


def _line(graph: _Graph, line: Line, value: str) -> str:
    piece = graph.count_below(line.knots, value)
    start, slope, height = (graph.pick(each, piece) for each in (line.starts, line.slopes, line.heights))
    on_the_line = graph.op("Add", graph.op("Mul", graph.op("Sub", value, start), slope), height)
    gaps = graph.op("Or", graph.op("IsNaN", value), graph.is_any(value, line.input.word_codes))
    return graph.op("Where", gaps, line.of_a_gap, on_the_line)


def _add_prediction(graph: _Graph, link: Link, margin: str) -> None:
    def scaled(values: str, unit: float, offset: float, decimals: int) -> str:
        return graph.rounded(graph.op("Add", graph.op("Mul", values, unit), offset), decimals)

    mean = margin
    graph.output("margin", scaled(margin, link.margin_unit, link.margin_offset, link.margin_decimals))
    if link.name == "log":
        mean = graph.op("Exp", graph.clipped(margin, None, LARGEST_EXPONENT))
    elif link.name == "logit":
        mean = graph.logistic(margin)
    number = scaled(mean, link.unit, link.centre, link.decimals)
    graph.output("prediction", graph.clipped(number, link.lowest, link.highest))


def _add_decisions(graph: _Graph, formula: Formula, margin: str) -> None:
    card, policy = formula.card, formula.card.policy
    graph.output("margin", margin)
    risky = graph.op("Greater", margin, 0.0)
    if policy.calibration is not None:
        (offset, slope, bends), (base, per_unit) = formula.log_odds(), formula.points()
        bent = [
            graph.op("Mul", graph.op("Max", graph.op("Sub", margin, at), 0.0), more) for at, more in bends
        ]
        odds = graph.op("Add", graph.op("Sum", graph.op("Mul", margin, slope), *bent), offset)
        points = graph.op("Add", graph.op("Mul", odds, per_unit), base)
        if policy.whole_points:  # A scorecard's probability follows from its points.
            points = graph.op("Round", points)
            odds = graph.op("Div", graph.op("Sub", points, base), per_unit)
        risk = graph.logistic(odds)
        graph.output(f"p_{card.positive}", risk)
        graph.output("points", points)
        # Many rows share a score, and a cut-off may be that very score, so it is compared as svmq rounds it.
        risk = graph.rounded(risk, PROBABILITY_DECIMALS)
        risky = graph.op("GreaterOrEqual", risk, policy.cutoff)

    def output_names(title: str, names: Sequence[str], places: str) -> None:
        places = graph.op("Where", graph.op("IsNaN", margin), len(names), places)
        graph.output(title, graph.pick([*names, ""], places, object), TensorProto.STRING)

    output_names("prediction", card.labels, graph.op("Cast", risky, to=TensorProto.INT64))
    if grades := policy.grades:
        places = graph.count_below([each.max_probability for each in grades[:-1]], risk)
        output_names("grade", [each.grade for each in grades], places)
