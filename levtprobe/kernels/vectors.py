"""Vectors of 16 floats, for numba. LLVM maps one to an AVX-512 register, to two of AVX2's, or to four of NEON's.

The functions here can be called from compiled code only. Arrays hold fp32, or bf16 as its bits in an int16. The last
axis of an array must be contiguous where a whole vector is loaded or stored. No index is checked.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16

# numba passes an intrinsic its first argument itself, which mypy does not know.
intrinsic: Any = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)


class _VectorType(types.Type):
    pass


_vector = _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _typed(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """For an intrinsic with fixed argument types: pairs its signature with `emit(builder, *arguments)`."""
    return lambda emit: (result(*arguments), lambda context, builder, signature, values: emit(builder, *values))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _repeated(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, ir.IntType(32)(0)), empty, _INTS(None))


def _address(context: Any, builder: Any, kind: Any, values: Sequence[Any]) -> Any:
    array = context.make_array(kind)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, kind, array, values[1:3])


def _widened(builder: Any, values: Any) -> Any:
    """bf16 is the upper half of fp32."""
    if values.type == _FLOATS:
        return values
    return builder.bitcast(builder.shl(builder.zext(values, _INTS), _INTS(16)), _FLOATS)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"fmuladd.v{LANES}f32", _FLOATS, a, b, c)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


def _reduced(builder: Any, values: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Halves are combined, then quarters, and so on. The order, and so the rounding, is the same on every processor."""
    for step in (8, 4, 2, 1):
        values = combine(values, builder.shuffle_vector(values, values, _INTS([lane ^ step for lane in range(LANES)])))
    return builder.extract_element(values, ir.IntType(32)(0))


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + 16]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _FLOATS if array.dtype == types.float32 else _SHORTS
        address = builder.bitcast(_address(context, builder, array, values), kind.as_pointer())
        return _widened(builder, builder.load(address, align=1))

    return _vector(array, types.intp, types.intp), emit


@intrinsic
def load_repeated(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widened(builder, _repeated(builder, builder.load(_address(context, builder, array, values))))

    return _vector(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """array[row, column : column + 16] = vector. For bf16 and for uint8, it rounds to the nearest value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[3]
        if array.dtype == types.uint8:
            whole = builder.fptosi(_call(builder, f"rint.v{LANES}f32", _FLOATS, stored), _INTS)
            stored = builder.trunc(whole, _BYTES)
        elif array.dtype == types.int16:
            bits = builder.bitcast(stored, _INTS)
            half = builder.add(builder.and_(builder.lshr(bits, _INTS(16)), _INTS(1)), _INTS(0x7FFF))  # Ties go to even.
            stored = builder.trunc(builder.lshr(builder.add(bits, half), _INTS(16)), _SHORTS)
        builder.store(stored, builder.bitcast(_address(context, builder, array, values), stored.type.as_pointer()), 1)

    return types.void(array, types.intp, types.intp, _vector), emit


@intrinsic
def repeated(typing: Any, number: Any) -> Any:
    return _typed(_vector, types.float32)(_repeated)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _typed(_vector, _vector, _vector, _vector)(_fma)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane. If either is NaN, it is b."""
    return _typed(_vector, _vector, _vector)(_maximum)


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    return _typed(types.float32, _vector)(lambda builder, x: _reduced(builder, x, builder.fadd))


@intrinsic
def lane_max(typing: Any, vector: Any) -> Any:
    return _typed(types.float32, _vector)(lambda builder, x: _reduced(builder, x, lambda *ab: _maximum(builder, *ab)))


@intrinsic
def above(typing: Any, a: Any, b: Any) -> Any:
    """An integer with one bit for each lane, set where a > b or either is NaN."""
    return _typed(types.int64, _vector, _vector)(lambda builder, *ab: _bits(builder, builder.fcmp_unordered(">", *ab)))


@intrinsic
def at_least(typing: Any, a: Any, b: Any) -> Any:
    """An integer with one bit for each lane, set where a >= b."""
    return _typed(types.int64, _vector, _vector)(lambda builder, *ab: _bits(builder, builder.fcmp_ordered(">=", *ab)))


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return _typed(types.int64, types.int64)(lambda builder, x: builder.cttz(x, cgutils.true_bit))


@intrinsic
def bit_count(typing: Any, bits: Any) -> Any:
    return _typed(types.int64, types.int64)(lambda builder, x: builder.ctpop(x))


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """e to the power of values up to 0, within a unit or two of fp32's last place. It is 0 below -60."""

    def emit(builder: Any, x: Any) -> Any:
        # With x = n ln 2 + r, the result is 2^n e^r. ln 2 is split in two, so that n times its first part is exact.
        n = _call(builder, f"rint.v{LANES}f32", _FLOATS, builder.fmul(x, _FLOATS(1 / math.log(2))))
        n = _maximum(builder, n, _FLOATS(-100.0))
        r = _fma(builder, n, _FLOATS(355 / 512 - math.log(2)), _fma(builder, n, _FLOATS(-355 / 512), x))
        series = _FLOATS(1 / math.factorial(7))
        for power in reversed(range(7)):
            series = _fma(builder, series, r, _FLOATS(1 / math.factorial(power)))
        scale = builder.bitcast(builder.shl(builder.add(builder.fptosi(n, _INTS), _INTS(127)), _INTS(23)), _FLOATS)
        return builder.select(builder.fcmp_ordered("<", x, _FLOATS(-60.0)), _FLOATS(0.0), builder.fmul(series, scale))

    return _typed(_vector, _vector)(emit)


@intrinsic
def dropout_mask(typing: Any, seed: Any, first: Any, probability: Any) -> Any:
    """For 16 elements from number `first` on: 0 with this probability, or else 1 / (1 - probability).

    The draws are hashes of the seed and the element's number, so a backward pass can make the same mask again.
    """

    def emit(builder: Any, key: Any, start: Any, p: Any) -> Any:
        bits = builder.add(_repeated(builder, start), _INTS(list(range(LANES))))
        bits = builder.add(builder.mul(bits, _INTS(0x9E3779B9)), _repeated(builder, key))
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # The last step of MurmurHash3.
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, _INTS(shift))), _INTS(factor))
        draws = builder.fmul(builder.sitofp(builder.lshr(bits, _INTS(8)), _FLOATS), _FLOATS(2.0**-24))
        p = _repeated(builder, p)
        kept = builder.fdiv(_FLOATS(1.0), builder.fsub(_FLOATS(1.0), p))
        return builder.select(builder.fcmp_ordered("<", draws, p), _FLOATS(0.0), kept)

    return _typed(_vector, types.uint32, types.uint32, types.float32)(emit)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _typed(_vector, _vector, _vector)(lambda builder, x, y: getattr(builder, instruction)(x, y))

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _vector else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
