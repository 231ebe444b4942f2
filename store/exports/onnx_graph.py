"""A model as an ONNX graph, with one input for each column: doubles with NaN for a gap, or strings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from svmq.store.exports.formula import Formula, Line, Names, Ranges

PRODUCER = "svmq"
_OPSETS = {"": 17, "ai.onnx.ml": 2}
_IR_VERSION = 8


class _Graph:
    """Every value is known by its name, and none may share an input's."""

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
        """A plain number among the inputs is a constant of its own type."""
        names = [each if isinstance(each, str) else self.constant(each, type(each)) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [self.name(f"v{len(self.nodes)}")], **attributes))
        return str(self.nodes[-1].output[0])

    def pick(self, values: Any, places: str, dtype: Any = np.float64) -> str:
        return self.op("Gather", self.constant(values, dtype), places)

    def count_below(self, edges: Any, values: str) -> str:
        last = self.constant([1], np.int64)
        # An edge that nothing passes keeps the list from being empty.
        passed = self.op("Greater", self.op("Unsqueeze", values, last), self.constant([*edges, np.inf]))
        return self.op("ReduceSum", self.op("Cast", passed, to=TensorProto.INT64), last, keepdims=0)

    def output(self, name: str, value: str, kind: int = TensorProto.DOUBLE) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name := self.name(name)]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))


def as_onnx(formula: Formula, name: str) -> bytes:
    columns, scheme = formula.card.columns, formula.tables.scheme
    graph = _Graph(list(columns))
    cells = [_cell(graph, each, formula.markers) for each in formula.cut]
    axes = [graph.pick(axis.merged, cells[axis.column], np.int64) for axis in scheme.axes]
    terms = [_line(graph, each, formula.markers) for each in formula.lines]
    for table, term in enumerate(scheme.terms):
        values, place = scheme.table(formula.tables.values, table), axes[term[0]]
        for size, axis in zip(values.shape[1:], term[1:], strict=True):
            place = graph.op("Add", graph.op("Mul", place, int(size)), axes[axis])
        terms.append(graph.pick(values.ravel(), place))
    _add_policy(graph, formula, graph.op("Add", graph.op("Sum", *terms), formula.tables.bias))
    inputs = [
        helper.make_tensor_value_info(
            column, TensorProto.DOUBLE if kind == "number" else TensorProto.STRING, ["rows"]
        )
        for column, kind in columns.items()
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, graph.outputs, graph.constants),
        producer_name=PRODUCER,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
    )
    return bytes(model.SerializeToString())


def _gaps(graph: _Graph, column: str, markers: Sequence[float]) -> str:
    gaps = graph.op("IsNaN", column)
    for marker in markers:
        gaps = graph.op("Or", gaps, graph.op("Equal", column, marker))
    return gaps


def _cell(graph: _Graph, column: Ranges | Names, markers: Sequence[float]) -> str:
    if isinstance(column, Names):
        known = {
            padded: cell
            for text, cell in column.spellings().items()
            for padded in (f" {text}", f"{text} ", text)
        }
        lookup = {"keys_strings": list(known), "values_int64s": list(known.values())}
        return graph.op(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            default_int64=column.feature.unseen_code,
            **lookup,
        )
    cell = graph.count_below(column.cuts.edges, column.name)
    for at, code in enumerate(column.cuts.special, column.cuts.shape.ordered):
        cell = graph.op("Where", graph.op("Equal", column.name, code), at, cell)
    return graph.op("Where", _gaps(graph, column.name, markers), column.gap, cell)


def _line(graph: _Graph, line: Line, markers: Sequence[float]) -> str:
    piece = graph.count_below(line.knots, line.name)
    start, slope, height = (graph.pick(each, piece) for each in (line.starts, line.slopes, line.heights))
    value = graph.op("Add", graph.op("Mul", graph.op("Sub", line.name, start), slope), height)
    return graph.op("Where", _gaps(graph, line.name, markers), line.of_a_gap, value)


def _add_policy(graph: _Graph, formula: Formula, margin: str) -> None:
    card, policy = formula.card, formula.card.policy
    graph.output("margin", margin)
    risky = graph.op("Greater", margin, 0.0)
    if policy.calibration is not None:
        (offset, slope, bends), (base, per_unit) = formula.log_odds(), formula.points()
        bent = [
            graph.op("Mul", graph.op("Max", graph.op("Sub", margin, at), 0.0), more) for at, more in bends
        ]
        odds = graph.op("Add", graph.op("Sum", graph.op("Mul", margin, slope), *bent), offset)
        risk = graph.op("Div", 1.0, graph.op("Add", graph.op("Exp", graph.op("Neg", odds)), 1.0))
        graph.output(f"p_{card.positive}", risk)
        graph.output("points", graph.op("Add", graph.op("Mul", odds, per_unit), base))
        risky = graph.op("GreaterOrEqual", risk, policy.cutoff)
    predicted = graph.pick(card.labels, graph.op("Cast", risky, to=TensorProto.INT64), object)
    graph.output("prediction", predicted, TensorProto.STRING)
    if grades := policy.grades:
        places = graph.count_below([each.max_probability for each in grades[:-1]], risk)
        graph.output("grade", graph.pick([each.grade for each in grades], places, object), TensorProto.STRING)
