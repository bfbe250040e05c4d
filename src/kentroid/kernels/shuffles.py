"""Primitives that move values between lanes."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from kentroid.kernels.arrays import Array
from kentroid.kernels.compiling import Code, inline, primitive
from kentroid.kernels.cpu import LANES, REGISTER, STRIP
from kentroid.kernels.vectors import (
    I32,
    I64,
    Vector,
    VectorType,
    address,
    call,
    larger,
    load,
    mangled,
    mask_of,
    opaque,
    read,
    reinterpret,
    shuffled,
    store,
    where,
    write,
)

PIECE = max(REGISTER, STRIP)  # lanes that one instruction can shuffle
MOST_PICKED = 256 if REGISTER == 16 else 32  # past so many entries, single loads are quicker


def pieces_of(builder: Any, value: Any, size: int) -> list[Any]:
    starts = range(0, value.type.count, size)
    return [shuffled(builder, value, value, range(start, start + size)) for start in starts]


def joined(builder: Any, pieces: list[Any]) -> Any:
    while len(pieces) > 1:
        both = range(2 * pieces[0].type.count)
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffled(builder, first, second, both) for first, second in pairs]
    return pieces[0]


def _permuted(builder: Any, values: Any, order: Any) -> Any:
    """values[order], for a strip or a register. Only the low bits of `order` count."""
    count = values.type.count
    if REGISTER >= 8 and values.type.element.intrinsic_name != "f64":
        name = "llvm.x86." + {8: "avx2.permd", 16: "avx512.permvar.si.512"}[count]
        words = call(builder, name, order.type, builder.bitcast(values, order.type), order)
        return builder.bitcast(words, values.type)
    result = values.type(ir.Undefined)
    for lane in map(I32, range(count)):
        source = builder.and_(builder.extract_element(order, lane), I32(count - 1))
        result = builder.insert_element(result, builder.extract_element(values, source), lane)
    return result


def _repacked(builder: Any, piece: Any, chosen: Any, packing: bool) -> Any:
    """A piece with the chosen lanes packed to the front, or the front spread over them."""
    if REGISTER == 16:
        count, name = piece.type.count, "compress" if packing else "expand"
        bits = builder.trunc(chosen, ir.IntType(count))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), count))
        name = f"llvm.x86.avx512.mask.{name}.{mangled(piece.type)}"
        return call(builder, name, piece.type, piece, piece, mask)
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
    return _permuted(builder, piece, order)


def _chosen_pieces(code: Code, count: int, size: int) -> Any:
    """For arguments (array, index, bits, ...): each piece's bits, and its packed place."""
    builder, chosen = code.builder, code.cast(2, types.int64)
    pointer = address(code, 0, code.index(1), I64(count))
    for start in range(0, count, size):
        part = builder.and_(builder.lshr(chosen, I64(start)), I64((1 << size) - 1))
        yield part, pointer
        pointer = builder.gep(pointer, [builder.ctpop(part)])


@primitive(lambda array, index, chosen, vector: types.none)
def store_packed(code: Code) -> None:
    """(array, index, bits, vector): the chosen lanes side by side. Overwrites a whole vector."""
    builder, count = code.builder, code.types[3].count
    size = min(count, PIECE)
    pieces = pieces_of(builder, code.values[3], size)
    for piece, (part, pointer) in zip(pieces, _chosen_pieces(code, count, size), strict=True):
        write(builder, pointer, _repacked(builder, piece, part, packing=True))


@primitive(lambda array, index, chosen: VectorType(array.dtype, LANES))
def load_spread(code: Code) -> Any:
    """(array, index, bits): the reverse of `store_packed`. The other lanes hold anything."""
    builder = code.builder
    pieces = [
        _repacked(builder, read(builder, pointer, PIECE), part, packing=False)
        for part, pointer in _chosen_pieces(code, LANES, PIECE)
    ]
    return joined(builder, pieces)


@inline
def store_chosen(array: Array, index: Any, chosen: int, vector: Vector) -> None:
    """Change only the lanes whose bits are set.

    LLVM would make this a masked store, which takes AMD's AVX2 processors tens of cycles.
    """
    blend = where(mask_of(chosen), vector, load(array, index))
    store(array, index, opaque(reinterpret(blend, np.float32)))


@primitive(lambda array, start, indices: VectorType(array.dtype, LANES))
def _pick(code: Code) -> Any:
    """(array, start, indices): array[index], for the indices in the register from `start`."""
    builder = code.builder
    entries = read(builder, address(code, 0, code.index(1), I64(REGISTER)), REGISTER)
    orders = pieces_of(builder, code.values[2], REGISTER)
    return joined(builder, [_permuted(builder, entries, order) for order in orders])


@primitive(lambda array, indices: VectorType(array.dtype, LANES))
def _gather(code: Code) -> Any:
    builder, result = code.builder, code.result(ir.Undefined)
    for lane in map(I32, range(LANES)):
        index = builder.zext(builder.extract_element(code.values[1], lane), I64)
        result = builder.insert_element(
            result, builder.load(address(code, 0, [index], I64(1))), lane
        )
    return result


@inline
def look_up(array: Array, indices: Vector) -> Vector:
    """array[indices], or some entry for a negative index. The array is padded to a whole batch."""
    if REGISTER < STRIP or len(array) > MOST_PICKED:
        return _gather(array, larger(indices, 0))
    found = _pick(array, 0, indices)
    for start in range(REGISTER, len(array), REGISTER):
        found = where(indices < start, found, _pick(array, start, indices))
    return found


@primitive(lambda array, rows, start, column: VectorType(array.dtype, STRIP))
def load_column(code: Code) -> Any:
    """(array, rows, start, column): that column of a strip of the listed rows."""
    builder, column, result = code.builder, code.cast(3, types.intp), code.result(ir.Undefined)
    rows = address(code, 1, code.index(2), I64(STRIP))
    for lane in range(STRIP):
        row = builder.sext(builder.load(builder.gep(rows, [I64(lane)])), I64)
        cell = builder.load(address(code, 0, [row, column], I64(1)))
        result = builder.insert_element(result, cell, I32(lane))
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

    def strip(lane: int) -> Any:
        row = builder.sext(builder.load(builder.gep(rows, [I64(lane)])), I64)
        return read(builder, address(code, 0, [row, column], I64(STRIP)), STRIP)

    def each_strip(order: tuple[int, ...]) -> list[int]:
        starts = range(0, PIECE, STRIP)
        return [start + i % STRIP + i // STRIP * PIECE for start in starts for i in order]

    for first in range(0, LANES, PIECE):
        lines = [
            joined(builder, [strip(lane) for lane in range(first + i, first + PIECE, STRIP)])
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
            write(builder, address(code, 4, target, I64(PIECE)), line)
