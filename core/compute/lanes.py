"""SIMD vectors for compiled code, as a Numba type with its operations.

A `Lanes` holds LANES numbers in registers. Arithmetic acts on each lane alone, and a scalar operand stands
for itself in every lane. The operations are generic LLVM, which picks the instructions for the CPU at hand.
Nothing is reassociated, so a result never depends on which lane computed it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model
from numpy.polynomial import Chebyshev, Polynomial

Lanes: TypeAlias = Any

# A float32 vector fills two registers, so four vectors give eight independent sums, which hides latency.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 32 if "+avx512f" in _FEATURES else 16
SQUARE = 4

_INT32 = ir.IntType(32)


def padded(count: int) -> int:
    """Round `count` up to a whole number of vectors."""
    return -(-count // LANES) * LANES


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


class _Emitter:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.signature = context, builder, signature

    def vector(self, dtype: Any) -> Any:
        return self.context.get_value_type(_LanesType(dtype))

    def spread(self, value: Any, kind: Any, dtype: Any) -> Any:
        """Convert `value`, a scalar or a vector of Numba type `kind`, to a vector of `dtype`."""
        if isinstance(kind, _LanesType):
            return value if kind.dtype == dtype else self.builder.fpext(value, self.vector(dtype))
        blank = ir.Constant(self.vector(dtype), ir.Undefined)
        scalar = self.context.cast(self.builder, value, kind, dtype)
        first = self.builder.insert_element(blank, scalar, _INT32(0))
        return self.builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, LANES), None))

    def operands(self, values: Any) -> list[Any]:
        dtype = _widest(*self.signature.args).dtype
        return [self.spread(*operand, dtype) for operand in zip(values, self.signature.args, strict=True)]

    def compare(self, symbol: str, a: Any, b: Any) -> Any:
        return (self.builder.icmp_unsigned if _is_whole(a) else self.builder.fcmp_ordered)(symbol, a, b)

    def intrinsic(self, name: str, *vectors: Any, returns: Any = None) -> Any:
        element = vectors[0].type.element
        function_type = ir.FunctionType(returns or vectors[0].type, [vector.type for vector in vectors])
        full_name = f"llvm.{name}.v{vectors[0].type.count}{element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, function_type, full_name)
        return self.builder.call(function, vectors)

    def address(self, array: Any, index: Any, argument: int = 0) -> Any:
        """Return a pointer to `array[index]`. `argument` is the position of `array` in the signature.

        No index may be negative.
        """
        array_type, index_type = self.signature.args[argument : argument + 2]
        if isinstance(index_type, types.BaseTuple):
            parts = list(zip(cgutils.unpack_tuple(self.builder, index), index_type, strict=True))
        else:
            parts = [(index, index_type)]
        indices = [self.context.cast(self.builder, *part, types.intp) for part in parts]
        view = self.context.make_array(array_type)(self.context, self.builder, array)
        return cgutils.get_item_pointer(self.context, self.builder, array_type, view, indices)

    def vector_address(self, array: Any, index: Any) -> Any:
        vector = self.vector(self.signature.args[0].dtype)
        return self.builder.bitcast(self.address(array, index), vector.as_pointer())


def _is_whole(vector: Any) -> bool:
    """Say whether a vector holds integers. Those are unsigned, and their arithmetic wraps around."""
    return isinstance(vector.type.element, ir.IntType)


def _widest(*kinds: Any) -> Any:
    vectors = [kind for kind in kinds if isinstance(kind, _LanesType)]
    return max(vectors, key=lambda vector: vector.dtype.bitwidth, default=None)


def _like_first(first: Any, *_: Any) -> Any:
    return _LanesType(first.dtype)


def _define(name: Any, returns: Callable[..., Any], emit: Callable[..., Any], *forms: Any) -> None:
    """Register `name(...)` with Numba: its return type, and its code for each tuple of argument types."""

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = name

        def generic(self, kinds: Any, _keywords: Any) -> Any:
            result = returns(*kinds)
            return None if result is None else templates.signature(result, *kinds)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(_Emitter(context, builder, signature), *values)

    templates.infer_global(name, types.Function(Typing))
    for form in forms:
        lower_builtin(name, *form)(lower)


def _operation(returns: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(emitter, *arguments)` into a function that compiled code calls with those arguments."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        _define(emit, returns, emit, [types.VarArg(types.Any)])
        return emit

    return define


@_operation(_like_first)
def load(emit: _Emitter, array: Any, index: Any) -> Any:
    """Load the LANES elements from `array[index]` on."""
    return emit.builder.load(emit.vector_address(array, index), align=1)


@_operation(lambda *_: types.none)
def store(emit: _Emitter, array: Any, index: Any, lanes: Any) -> Any:
    emit.builder.store(lanes, emit.vector_address(array, index), align=1)
    return emit.context.get_dummy_value()


@_operation(lambda *_: types.none)
def transpose_square(emit: _Emitter, array: Any, index: Any, out: Any, out_index: Any) -> Any:
    """Copy the square of side SQUARE at `array[index]` to `out[out_index]`, with rows and columns swapped."""
    builder, vector = emit.builder, ir.VectorType(emit.vector(emit.signature.args[0].dtype).element, SQUARE)

    def rows(matrix: Any, corner: Any, argument: int) -> list[Any]:
        row, column = cgutils.unpack_tuple(builder, corner)
        corners = [
            cgutils.pack_array(builder, [builder.add(row, row.type(k)), column]) for k in range(SQUARE)
        ]
        return [builder.bitcast(emit.address(matrix, at, argument), vector.as_pointer()) for at in corners]

    lines = [builder.load(row, align=1) for row in rows(array, index, 0)]
    halves = [ir.Constant(ir.VectorType(_INT32, SQUARE), half) for half in ([0, 4, 1, 5], [2, 6, 3, 7])]
    for _ in range(2):
        lines = [builder.shuffle_vector(lines[k], lines[k + 2], half) for k in range(2) for half in halves]
    for line, row in zip(lines, rows(out, out_index, 2), strict=True):
        builder.store(line, row, align=1)
    return emit.context.get_dummy_value()


@_operation(lambda array, _: array.dtype)
def item(emit: _Emitter, array: Any, index: Any) -> Any:
    """Return `array[index]`, without the test for a negative index."""
    return emit.builder.load(emit.address(array, index))


@_operation(lambda: types.none)
def stay_rolled(emit: _Emitter) -> Any:
    """Keep LLVM from unrolling a loop that already fills the registers. It has no other effect."""
    emit.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    return emit.context.get_dummy_value()


@_operation(lambda _: types.boolean)
def is_float32(emit: _Emitter, _array: Any) -> Any:
    return ir.IntType(1)(emit.signature.args[0].dtype == types.float32)


@_operation(_like_first)
def full_like(emit: _Emitter, example: Any, value: Any) -> Any:
    """Return `value` in every vector lane, with the element type of an array or a vector."""
    return emit.spread(value, emit.signature.args[1], emit.signature.return_type.dtype)


@_operation(_like_first)
def lane_numbers(emit: _Emitter, example: Any) -> Any:
    """Return the vector 0, 1, 2, ..., with the element type of an array or a vector."""
    return ir.Constant(emit.vector(emit.signature.return_type.dtype), list(range(LANES)))


@_operation(_widest)
def multiply_add(emit: _Emitter, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, in one instruction where the CPU has it."""
    return emit.intrinsic("fmuladd", *emit.operands((a, b, c)))


@_operation(_widest)
def if_greater(emit: _Emitter, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    a, b, then, otherwise = emit.operands((a, b, then, otherwise))
    return emit.builder.select(emit.builder.fcmp_ordered(">", a, b), then, otherwise)


@_operation(_widest)
def maximum(emit: _Emitter, a: Any, b: Any) -> Any:
    a, b = emit.operands((a, b))
    return emit.builder.select(emit.compare(">", a, b), a, b)


@_operation(_widest)
def if_equal(emit: _Emitter, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    a, b, then, otherwise = emit.operands((a, b, then, otherwise))
    return emit.builder.select(emit.compare("==", a, b), then, otherwise)


@_operation(_like_first)
def floats_like(emit: _Emitter, example: Any, whole: Any) -> Any:
    """Convert unsigned integers to the element type of an array or a vector."""
    return emit.builder.uitofp(whole, emit.vector(emit.signature.return_type.dtype))


@_operation(_widest)
def magnitude(emit: _Emitter, lanes: Any) -> Any:
    return emit.intrinsic("fabs", lanes)


@_operation(lambda lanes: lanes.dtype)
def largest(emit: _Emitter, lanes: Any) -> Any:
    """Return the greatest element of a vector, in which none may be NaN."""
    call = emit.intrinsic("vector.reduce.fmax", lanes, returns=lanes.type.element)
    call.fastmath.add("nnan")
    return call


@_operation(_widest)
def add_bits_by_byte(emit: _Emitter, counts: Any, words: Any) -> Any:
    """Add the number of set bits in each byte of `words` to that byte of `counts`."""
    builder, octets = emit.builder, ir.VectorType(ir.IntType(8), 4 * LANES)
    gained = emit.intrinsic("ctpop", builder.bitcast(words, octets))
    return builder.add(counts, builder.bitcast(gained, counts.type))


@_operation(_like_first)
def sum_of_bytes(emit: _Emitter, example: Any, counts: Any) -> Any:
    """Add up each element's four bytes, in the element type of `example`. The sum must fit in a byte."""
    builder = emit.builder
    product = builder.mul(counts, ir.Constant(counts.type, [0x01010101] * LANES))
    total = builder.lshr(product, ir.Constant(counts.type, [24] * LANES))
    return builder.sitofp(total, emit.vector(emit.signature.return_type.dtype))


@_operation(_widest)
def half_to_the(emit: _Emitter, power: Any) -> Any:
    """Return 2^-power for power >= 0, within about 2 ulp. It is floored at 2^-100 to avoid subnormals.

    The power is split into a whole number, which goes into the exponent's bits, and a remainder of at most
    a half, for which a short polynomial is enough.
    """
    builder, dtype = emit.builder, emit.signature.return_type.dtype
    mantissa_bits, degree = (23, 6) if dtype == types.float32 else (52, 11)
    integers = ir.VectorType(ir.IntType(dtype.bitwidth), LANES)

    def constant(value: float, vector: Any = power.type) -> Any:
        return ir.Constant(vector, [value] * LANES)

    power = builder.select(builder.fcmp_ordered("<", constant(100), power), constant(100), power)
    # Floats this large are all integers, so subtracting rounds the power into the mantissa's low bits.
    rounder = constant(1.5 * 2**mantissa_bits)
    rounded = builder.fsub(rounder, power)
    remainder = builder.fsub(builder.fsub(rounder, rounded), power)
    terms = [constant(term) for term in _economised_series(degree)]
    series = terms.pop()
    for term in reversed(terms):
        series = emit.intrinsic("fmuladd", series, remainder, term)
    exponent = builder.shl(builder.bitcast(rounded, integers), constant(mantissa_bits, integers))
    return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), power.type)


def _economised_series(degree: int) -> list[float]:
    """Return the coefficients of a polynomial for 2^x between -1/2 and 1/2, which is exactly 1 at 0.

    Truncating in the Chebyshev basis (economisation) spreads the error evenly, so fewer terms are needed.
    """
    # This is the Taylor series of (2^x - 1) / x.
    slope = Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 20)])
    short = slope.convert(domain=(-0.5, 0.5), kind=Chebyshev).truncate(degree)
    return [1.0, *short.convert(kind=Polynomial).coef.real.tolist()]


def _define_operator(symbol: Any, instruction: str) -> None:
    def apply(emit: _Emitter, a: Any, b: Any) -> Any:
        a, b = emit.operands((a, b))
        return getattr(emit.builder, instruction.removeprefix("f") if _is_whole(a) else instruction)(a, b)

    vector, scalar = _LanesType, types.Number
    _define(symbol, _widest, apply, (vector, vector), (vector, scalar), (scalar, vector))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
_define_operator(operator.xor, "xor")
_define_operator(operator.and_, "and_")
