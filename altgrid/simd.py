"""Vector operations on many values at once, for use inside Numba functions.

They are generic LLVM vectors, which compile to whatever the processor has. Where LLVM's own choice
is slow they name x86 instructions, and always keep a portable form. No position is checked.
"""

import math
import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic as typed_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 64  # Rows that go through a tree together, one for each bit of a mask.
EVERY_LANE = ~np.uint64(0)
FEW = 16  # For arithmetic, where more would not stay in registers.

intrinsic: Any = typed_intrinsic  # Callers omit the first argument, which its hints do not allow.

_BIT, _BYTE, _SHORT, _WORD, _MASK = map(ir.IntType, (1, 8, 16, 32, LANES))
_BITS = ir.VectorType(_BIT, LANES)
_SPREAD_BITS = -(np.arange(256, dtype="i4")[:, None] >> np.arange(8, dtype="i4") & 1)
# The order in which AVX2 leaves lanes that it packs from words to bytes, and wants them to unpack.
_BY_HALVES = np.arange(LANES).reshape(2, 4, 2, 4).transpose(0, 2, 1, 3).ravel()


@njit(inline="always")
def aligned(size: int, dtype: Any) -> NDArray:
    """An empty array that starts on a cache line. A vector that straddles two loads twice."""
    room = np.empty(size + 64, dtype)
    skip = (-np.intp(room.ctypes.data) % 64) // room.itemsize
    return room[skip : skip + size]


def empty_lanes(*shape: int, dtype: Any = np.int32) -> NDArray:
    """An aligned array of (*shape, 64). It is made outside kernels, which then compile sooner."""
    return aligned.py_func(math.prod(shape) * LANES, dtype).reshape(*shape, LANES)


class _Lanes(types.Type):
    def __init__(self, element: types.Number, width: int = LANES) -> None:
        self.element, self.width = element, width
        super().__init__(f"lanes({element} x {width})")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _pointer(
    context: Any, builder: Any, array_type: Any, array: Any, start: Any, width: int
) -> Any:
    if array_type.layout != "C":
        raise TypeError("Lanes need a contiguous array.")
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), width)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_WORD, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, order)


def _repeat(builder: Any, value: Any, width: int = LANES) -> Any:
    single = ir.Constant(ir.VectorType(value.type, 1), None)
    return _pick(builder, builder.insert_element(single, value, _WORD(0)), [0] * width)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _split(builder: Any, vector: Any, width: int) -> list:
    starts = range(0, vector.type.count, width)
    return [_pick(builder, vector, range(first, first + width)) for first in starts]


def _join(builder: Any, parts: list) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_pick(builder, a, both, b) for a, b in _pairs(parts)]
    return parts[0]


def _pairs(parts: list) -> Iterator[tuple]:
    return zip(parts[::2], parts[1::2], strict=True)


def _widest(context: Any) -> str | None:
    """The best of the instruction sets that have forms of their own here."""
    features = context.codegen().magic_tuple()[2].split(",")
    return next((name for name in ("avx512f", "avx2") if f"+{name}" in features), None)


def floats_in_a_register() -> int:
    """On the processor that Numba compiles for. Two of ARM's narrower ones count as one."""
    return 16 if _widest(cpu_target.target_context) == "avx512f" else 8


def _common(*operands: Any) -> Any:
    """The type of the lanes among some operands, if the others are the same or single values."""
    lanes = next((each for each in operands if isinstance(each, _Lanes)), None)
    return lanes if lanes and all(each in (lanes, lanes.element) for each in operands) else None


def _spread(builder: Any, lanes: _Lanes, args: Any) -> list:
    """The operands, with single values repeated in every lane."""
    return [
        arg if isinstance(arg.type, ir.VectorType) else _repeat(builder, arg, lanes.width)
        for arg in args
    ]


def _define(symbols: tuple, instruction: str) -> None:
    """Give lanes an arithmetic operator. One of its operands may be a single value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type
        name = f"f{instruction}" if isinstance(lanes.element, types.Float) else instruction
        return getattr(builder, name)(*_spread(builder, lanes, args))

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda a, b: _common(a, b))
        for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(symbol, *operands)(emit)


_define((operator.add, operator.iadd), "add")
_define((operator.sub,), "sub")
_define((operator.mul,), "mul")
_define((operator.truediv,), "div")
_define((operator.rshift,), "ashr")
type_callable(operator.neg)(lambda _: lambda a: _common(a))
lower_builtin(operator.neg, _Lanes)(lambda _, builder, __, args: builder.fneg(args[0]))


def _float_function(name: str, *operands: Any) -> tuple:
    """The signature and the code of one of LLVM's functions of float lanes."""
    lanes = _common(*operands)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        args = _spread(builder, lanes, args)
        suffix = f"v{lanes.width}f{lanes.element.bitwidth}"
        return _call(builder, f"llvm.{name}.{suffix}", args[0].type, *args)

    return lanes(*operands), emit


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return _float_function("sqrt", lanes)


@intrinsic
def absolute(_: Any, lanes: Any) -> Any:
    return _float_function("fabs", lanes)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction and with one rounding if the processor has that."""
    return _float_function("fmuladd", a, b, c)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Like `maximum`, it passes over NaN."""
    return _float_function("minnum", a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _float_function("maxnum", a, b)


@intrinsic
def align_stack(_: Any) -> Any:
    """Call this in a kernel whose lanes overflow the registers.

    Otherwise some are set aside across two cache lines, or two pages, as the stack happens to lie.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.function.attributes.alignstack = 64
        builder.function.attributes.add("nounwind")  # llvmlite writes it only beside another.

    return types.void(), emit


class _Span(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"span({width})")


@register_model(_Span)
class _AsStart(models.PrimitiveModel):
    def __init__(self, manager: Any, span: _Span) -> None:
        super().__init__(manager, span, cgutils.intp_t)


@intrinsic(prefer_literal=True)
def span(_: Any, start: Any, width: Any) -> Any:
    """An index into a contiguous array, which reads and writes `width` values as lanes.

    The width must be a constant, and is slow unless it is a power of two.
    """
    return _Span(width.literal_value)(types.intp, width), lambda _, __, ___, args: args[0]


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda array, at: _Lanes(array.dtype, at.width) if isinstance(at, _Span) else None


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    def typer(array: Any, at: Any, lanes: Any) -> Any:
        fits = isinstance(at, _Span) and lanes == _Lanes(array.dtype, at.width)
        return types.void if fits else None

    return typer


@lower_builtin(operator.getitem, types.Array, _Span)
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, at = signature.args
    return builder.load(_pointer(context, builder, array, args[0], args[1], at.width), align=1)


@lower_builtin(operator.setitem, types.Array, _Span, _Lanes)
def _write(context: Any, builder: Any, signature: Any, args: Any) -> None:
    array, at, _ = signature.args
    builder.store(args[2], _pointer(context, builder, array, args[0], args[1], at.width), align=1)


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _Lanes(value)(value), lambda context, builder, _, args: _repeat(builder, args[0])


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """64 values of a contiguous array, from a flat position."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], LANES), align=1)

    return _Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], LANES), align=1)

    return types.void(array, types.intp, _Lanes(array.dtype)), emit


@intrinsic
def above(_: Any, lanes: Any, limit: Any) -> Any:
    """One bit for each lane that is greater than `limit`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        is_float = lanes.element == types.float32
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        answers = compare(">", args[0], _repeat(builder, args[1]))
        if is_float and _widest(context) == "avx2":
            answers = _narrowed(builder, answers)
        return builder.bitcast(answers, _MASK)

    return types.uint64(lanes, lanes.element), emit


def _narrowed(builder: Any, answers: Any) -> Any:
    """The same answers by way of bytes. AVX2 packs each half of a register by itself."""
    parts = _split(builder, builder.sext(answers, ir.VectorType(_WORD, LANES)), 8)
    for name, kind in (("dw", ir.VectorType(_SHORT, 16)), ("wb", ir.VectorType(_BYTE, 32))):
        parts = [_call(builder, f"llvm.x86.avx2.packss{name}", kind, *two) for two in _pairs(parts)]
    packed = _pick(builder, _join(builder, parts), np.argsort(_BY_HALVES).tolist())
    return builder.icmp_signed("<", packed, packed.type(None))


@intrinsic
def pick_above(_: Any, lanes: Any, limit: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where float lanes are greater than `limit`, and `other` elsewhere.

    One of each pair may be a single value.
    """
    compared, picked = _common(lanes, limit), _common(chosen, other)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        args = _spread(builder, picked, args)
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return (picked(lanes, limit, chosen, other), emit) if compared and picked else None


@intrinsic
def replaced(_: Any, lanes: Any, old: Any, new: Any) -> Any:
    """Integer lanes, with `new` in place of `old`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        same = builder.icmp_signed("==", args[0], _repeat(builder, args[1]))
        return builder.select(same, _repeat(builder, args[2]), args[0])

    return lanes(lanes, lanes.element, lanes.element), emit


@intrinsic
def first_set(_: Any, mask: Any) -> Any:
    """The first lane whose bit is set, and the mask without it."""
    pair = types.UniTuple(types.uint64, 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rest = builder.and_(args[0], builder.sub(args[0], _MASK(1)))
        return context.make_tuple(builder, pair, [builder.cttz(args[0], _BIT(1)), rest])

    return pair(types.uint64), emit


@intrinsic
def count_set(_: Any, mask: Any) -> Any:
    return types.intp(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def where(_: Any, mask: Any, lanes: Any) -> Any:
    """The integer lanes whose bit is set, and zero in the others."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if lanes.element != types.int32 or _widest(context) == "avx512f":
            return builder.select(builder.bitcast(args[0], _BITS), args[1], args[1].type(None))
        # Without mask registers, it is quickest to look up eight lanes for each byte of the mask.
        spread = cgutils.create_constant_array(_BYTE, bytearray(_SPREAD_BITS.tobytes()))
        table = context.insert_unique_const(builder.module, "spread_bits", spread)
        table.align = 32
        table = builder.bitcast(table, ir.VectorType(_WORD, 8).as_pointer())
        eights = (builder.lshr(args[0], _MASK(shift)) for shift in range(0, LANES, 8))
        places = (builder.gep(table, [builder.and_(eight, _MASK(255))]) for eight in eights)
        return builder.and_(args[1], _join(builder, [builder.load(at) for at in places]))

    return lanes(types.uint64, lanes), emit


@intrinsic
def extremes(_: Any, lanes: Any) -> Any:
    """The least and the greatest of float lanes, leaving out NaN."""
    pair = types.UniTuple(lanes.element, 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        found = []
        for beats, worst in (("<", np.inf), (">", -np.inf)):
            first, second = args[0], args[0].type([worst] * lanes.width)
            for width in reversed([2**power for power in range(lanes.width.bit_length())]):
                best = builder.select(builder.fcmp_ordered(beats, first, second), first, second)
                if width > 1:
                    halves = range(width // 2), range(width // 2, width)
                    first, second = (_pick(builder, best, half) for half in halves)
            found.append(builder.extract_element(best, _WORD(0)))
        return context.make_tuple(builder, pair, found)

    return pair(lanes), emit


@intrinsic
def few(_: Any, value: Any) -> Any:
    """`value` in each of `FEW` lanes."""
    return _Lanes(value, FEW)(value), lambda _, builder, __, args: _repeat(builder, args[0], FEW)


@intrinsic
def load_few(_: Any, array: Any, start: Any, count: Any) -> Any:
    """Up to `FEW` floats of a contiguous array, and zeros in the lanes past `count`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = context.get_value_type(signature.return_type)(None)
        found = cgutils.alloca_once(builder, zeros.type)

        def move(suffix: str, at: Any, mask: Any) -> None:
            name = f"llvm.masked.load.{suffix}"
            builder.store(_call(builder, name, zeros.type, at, _WORD(1), mask, zeros), found)

        _transfer(context, builder, array, args, move)
        return builder.load(found)

    return _Lanes(array.dtype, FEW)(array, types.intp, types.intp), emit


@intrinsic
def store_few(_: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def move(suffix: str, at: Any, mask: Any) -> None:
            name = f"llvm.masked.store.{suffix}"
            _call(builder, name, ir.VoidType(), args[3], at, _WORD(1), mask)

        _transfer(context, builder, array, args, move)

    return types.void(array, types.intp, types.intp, _Lanes(array.dtype, FEW)), emit


def _transfer(context: Any, builder: Any, array: Any, args: Any, move: Any) -> None:
    """Call `move(suffix, pointer, mask)`, with a constant mask when it can: that compiles away."""
    at = _pointer(context, builder, array, args[0], args[1], FEW)
    suffix, numbers = f"v{FEW}f{array.dtype.bitwidth}.p0", ir.VectorType(_WORD, FEW)([*range(FEW)])
    with builder.if_else(builder.icmp_signed(">=", args[2], args[2].type(FEW))) as (whole, part):
        with whole:
            move(suffix, at, ir.VectorType(_BIT, FEW)([1] * FEW))
        with part:
            count = _repeat(builder, builder.trunc(args[2], _WORD), FEW)
            move(suffix, at, builder.icmp_signed("<", numbers, count))


@intrinsic
def positive(_: Any, lanes: Any) -> Any:
    """Zero in place of what is negative. NaN stays NaN."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zeros = args[0].type(None)
        return builder.select(builder.fcmp_ordered("<", args[0], zeros), zeros, args[0])

    return lanes(lanes), emit


def as_tables(values: NDArray[np.int32]) -> NDArray[np.int32]:
    """Rows of 64 values, as `look_up` reads them on any processor.

    Each row is followed by its form for AVX2, which looks up bytes in tables of 16: for each
    quarter of the row and each byte of a value, the bits that differ from the quarter before.
    """
    quarters = values.astype("<i4").view("u1").reshape(-1, 4, 16, 4).transpose(0, 1, 3, 2).copy()
    quarters[:, 1:] ^= quarters[:, :-1].copy()
    tables = empty_lanes(len(values), 2)
    tables[:, 0], tables[:, 1] = values, quarters.view("i4").reshape(values.shape)
    return tables


@intrinsic
def look_up(_: Any, tables: Any, row: Any, indices: Any) -> Any:
    """The values in one row of `as_tables`, at byte indices below 64."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = builder.mul(args[1], args[1].type(2 * LANES))
        table = _pointer(context, builder, tables, args[0], start, LANES)
        way = {"avx512f": _permute, "avx2": _shuffle, None: _gather}[_widest(context)]
        return way(builder, table, args[2])

    return _Lanes(types.int32)(tables, types.intp, indices), emit


def _gather(builder: Any, table: Any, indices: Any) -> Any:
    found = ir.Constant(ir.VectorType(_WORD, LANES), None)
    values = builder.bitcast(table, _WORD.as_pointer())
    for lane in map(_WORD, range(LANES)):
        index = builder.zext(builder.extract_element(indices, lane), _WORD)
        found = builder.insert_element(found, builder.load(builder.gep(values, [index])), lane)
    return found


def _permute(builder: Any, table: Any, indices: Any) -> Any:
    """Five bits of an index pick from a pair of registers, and the sixth picks the pair."""
    registers = _split(builder, builder.load(table, align=1), 16)
    words = _split(builder, builder.zext(indices, ir.VectorType(_WORD, LANES)), 16)
    name = "llvm.x86.avx512.vpermi2var.d.512"
    lower, upper = (
        _join(builder, [_call(builder, name, a.type, a, index, b) for index in words])
        for a, b in _pairs(registers)
    )
    return builder.select(
        builder.icmp_signed(">", indices, indices.type([31] * LANES)), upper, lower
    )


def _shuffle(builder: Any, table: Any, indices: Any) -> Any:
    """A negative index gives zero, so each index gathers the differences up to its own quarter."""
    sixteens = builder.bitcast(
        builder.gep(table, [_WORD(1)]), ir.VectorType(_BYTE, 16).as_pointer()
    )

    def differences(index: Any, quarter: int, byte: int) -> Any:
        values = builder.load(builder.gep(sixteens, [_WORD(4 * quarter + byte)]), align=1)
        within = builder.sub(index, index.type([16 * quarter] * 32))
        twice = _join(builder, [values, values])
        return _call(builder, "llvm.x86.avx2.pshuf.b", index.type, twice, within)

    def unpack(a: Any, b: Any, wider: Any) -> list:
        """Interleave within each half of the registers, as AVX2 does."""
        count = a.type.count
        orders = np.arange(2 * count).reshape(2, 2, 2, -1).transpose(2, 1, 3, 0).reshape(2, -1)
        kind = ir.VectorType(wider, count // 2)
        return [builder.bitcast(_pick(builder, a, order, b), kind) for order in orders.tolist()]

    parts = []
    for index in _split(builder, _pick(builder, indices, _BY_HALVES.tolist()), 32):
        planes = [
            reduce(builder.xor, [differences(index, quarter, byte) for quarter in range(4)])
            for byte in range(4)
        ]
        lower, upper = (unpack(a, b, _SHORT) for a, b in _pairs(planes))
        for a, b in zip(lower, upper, strict=True):
            parts += unpack(a, b, _WORD)
    return _join(builder, parts)
