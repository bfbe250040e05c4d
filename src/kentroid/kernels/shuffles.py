"""Primitives that move values between lanes, and the dot product of bytes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kentroid.kernels import cpu
from kentroid.kernels.compiling import Code, primitive
from kentroid.kernels.cpu import LANES, REGISTER, STRIP
from kentroid.kernels.vectors import I32, I64, VectorType, address, call, read, shuffled, write

I8 = ir.IntType(8)
I16 = ir.IntType(16)


def _pieces(builder: Any, value: Any, size: int) -> list[Any]:
    starts = range(0, value.type.count, size)
    return [shuffled(builder, value, value, range(start, start + size)) for start in starts]


def _joined(builder: Any, pieces: list[Any]) -> Any:
    while len(pieces) > 1:
        both = range(2 * pieces[0].type.count)
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffled(builder, first, second, both) for first, second in pairs]
    return pieces[0]


def _permuted(builder: Any, strip: Any, chosen: Any, packing: bool) -> Any:
    """A strip with the chosen lanes packed to the front, or the front spread over them."""
    orders = bytearray()
    for mask in range(1 << STRIP):
        if packing:
            orders += bytes(sorted(range(STRIP), key=lambda lane: not mask >> lane & 1))
        else:
            orders += bytes((mask & ((1 << lane) - 1)).bit_count() for lane in range(STRIP))
    name = "packing_orders" if packing else "spreading_orders"
    table = builder.module.globals.get(name) or cgutils.global_constant(
        builder.module, name, cgutils.make_bytearray(orders)
    )
    entry = builder.gep(table, [I64(0), builder.mul(chosen, I64(STRIP))])
    order = builder.zext(read(builder, entry, STRIP), ir.VectorType(I32, STRIP))
    if REGISTER >= STRIP and strip.type.element.intrinsic_name in ("i32", "f32"):
        words = builder.bitcast(strip, order.type)
        return builder.bitcast(call(builder, "llvm.x86.avx2.permd", order.type, words, order), strip.type)
    if REGISTER == 2 * STRIP:
        wide_order = builder.zext(order, ir.VectorType(I64, STRIP))
        return call(builder, "llvm.x86.avx512.permvar.df.512", strip.type, strip, wide_order)
    result = strip.type(ir.Undefined)
    for lane in map(I32, range(STRIP)):
        source = builder.extract_element(order, lane)
        result = builder.insert_element(result, builder.extract_element(strip, source), lane)
    return result


def _chosen_strips(code: Code, count: int) -> Any:
    """For arguments (array, index, bits, ...): each strip's bits, and its packed place."""
    builder, chosen = code.builder, code.cast(2, types.int64)
    pointer = address(code, 0, code.index(1), I64(count))
    for start in range(0, count, STRIP):
        part = builder.and_(builder.lshr(chosen, I64(start)), I64((1 << STRIP) - 1))
        yield part, pointer
        pointer = builder.gep(pointer, [builder.ctpop(part)])


@primitive(lambda array, index, chosen, vector: types.none)
def store_packed(code: Code) -> None:
    """(array, index, bits, vector): the chosen lanes side by side. Overwrites a whole vector."""
    builder, strips = code.builder, _pieces(code.builder, code.values[3], STRIP)
    for strip, (part, pointer) in zip(
        strips, _chosen_strips(code, code.types[3].count), strict=True
    ):
        write(builder, pointer, _permuted(builder, strip, part, packing=True))


@primitive(lambda array, index, chosen: VectorType(array.dtype, LANES))
def load_spread(code: Code) -> Any:
    """(array, index, bits): the reverse of `store_packed`. The other lanes hold anything."""
    builder = code.builder
    strips = [
        _permuted(builder, read(builder, pointer, STRIP), part, packing=False)
        for part, pointer in _chosen_strips(code, LANES)
    ]
    return _joined(builder, strips)


@primitive(lambda array, indices, start: VectorType(array.dtype, LANES))
def look_up(code: Code) -> Any:
    """(array, indices, start): array[indices[start + lane] + 1], so that index -1 has an entry."""
    builder, result = code.builder, code.result(ir.Undefined)
    indices = address(code, 1, code.index(2), I64(LANES))
    for lane in range(LANES):
        index = builder.sext(builder.load(builder.gep(indices, [I64(lane)])), I64)
        value = builder.load(address(code, 0, [builder.add(index, I64(1))], I64(1)))
        result = builder.insert_element(result, value, I32(lane))
    return result


# Three rounds of these interleavings transpose eight strips; each is one instruction on x86.
_INTERLEAVINGS = [
    (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
    (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
    (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
]
_COLUMN_OF_RESULT = (0, 2, 1, 3, 4, 6, 5, 7)


@primitive(lambda source, rows, start, column, tile: types.none)
def transpose(code: Code) -> None:
    """(source, rows, start, column, tile): a strip of columns from a batch of rows.

    Sets tile[column + j, lane] to the 32 bits of source[rows[start + lane], column + j].
    """
    builder, column = code.builder, code.cast(3, types.intp)
    rows = address(code, 1, code.index(2), I64(LANES))
    width = max(REGISTER, STRIP)

    def strip(lane: int) -> Any:
        row = builder.sext(builder.load(builder.gep(rows, [I64(lane)])), I64)
        return read(builder, address(code, 0, [row, column], I64(STRIP)), STRIP)

    def each_strip(order: tuple[int, ...]) -> list[int]:
        starts = range(0, width, STRIP)
        return [start + i % STRIP + i // STRIP * width for start in starts for i in order]

    for first in range(0, LANES, width):
        lines = [
            _joined(builder, [strip(lane) for lane in range(first + i, first + width, STRIP)])
            for i in range(STRIP)
        ]
        for gap, low, high in _INTERLEAVINGS:
            lines = [
                shuffled(
                    builder, lines[i & ~gap], lines[i | gap], each_strip(high if i & gap else low)
                )
                for i in range(STRIP)
            ]
        for offset, line in zip(_COLUMN_OF_RESULT, lines, strict=True):
            target = [builder.add(column, I64(offset)), I64(first)]
            write(builder, address(code, 4, target, I64(width)), line)


# The unfused x86 instruction adds pairs of products in 16 bits: 2 * 255 * 63 is the most that fits.
SIGNED_LIMIT = 127 if cpu.FUSED_BYTE_DOT else 63


def _register_dot(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    as_bytes = ir.VectorType(I8, 4 * REGISTER)
    unsigned, signed = builder.bitcast(unsigned, as_bytes), builder.bitcast(signed, as_bytes)
    if cpu.FUSED_BYTE_DOT:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER}"
        return call(builder, name, total.type, total, unsigned, signed)
    if cpu.FAST_BYTE_DOT:
        byte_pairs, word_pairs = {
            8: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
            16: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
        }[REGISTER]
        words = ir.VectorType(I16, 2 * REGISTER)
        pairs = call(builder, f"llvm.x86.{byte_pairs}", words, unsigned, signed)
        ones = words([1] * words.count)
        return builder.add(total, call(builder, f"llvm.x86.{word_pairs}", total.type, pairs, ones))
    wide = ir.VectorType(I32, as_bytes.count)
    products = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
    for byte in range(4):
        total = builder.add(
            total, shuffled(builder, products, products, range(byte, wide.count, 4))
        )
    return total


@primitive(lambda total, unsigned, signed: total)
def add_byte_dot(code: Code) -> Any:
    """(total, unsigned, signed): adds to each lane the products of its four pairs of bytes."""
    registers = zip(*(_pieces(code.builder, value, REGISTER) for value in code.values), strict=True)
    return _joined(code.builder, [_register_dot(code.builder, *each) for each in registers])
