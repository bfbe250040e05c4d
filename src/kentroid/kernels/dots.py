"""Dot products of small whole numbers: the one piece of arithmetic chosen for each CPU."""

from typing import Any

from llvmlite import ir

from kentroid.kernels.compiling import Code, primitive
from kentroid.kernels.cpu import FUSED_DOT, REGISTER
from kentroid.kernels.shuffles import joined, pieces_of
from kentroid.kernels.vectors import I32, call, shuffled

# The unfused x86 instruction adds pairs of products in 16 bits: 2 * 255 * 63 is the most that fits.
SIGNED_BYTE_LIMIT = 127 if FUSED_DOT else 63
_UNFUSED = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}


def _register_dot(builder: Any, width: int, total: Any, rows: Any, centers: Any) -> Any:
    cells = ir.VectorType(ir.IntType(width), 32 // width * REGISTER)
    rows, centers = builder.bitcast(rows, cells), builder.bitcast(centers, cells)
    if FUSED_DOT:
        name = f"llvm.x86.avx512.{'vpdpbusd' if width == 8 else 'vpdpwssd'}.{32 * REGISTER}"
        return call(builder, name, total.type, total, rows, centers)
    if REGISTER in _UNFUSED:
        add_byte_pairs, add_short_pairs = _UNFUSED[REGISTER]
        if width == 8:
            shorts = ir.VectorType(ir.IntType(16), 2 * REGISTER)
            rows = call(builder, add_byte_pairs, shorts, rows, centers)
            centers = shorts([1] * shorts.count)
        return builder.add(total, call(builder, add_short_pairs, total.type, rows, centers))
    wide, widen = ir.VectorType(I32, cells.count), builder.zext if width == 8 else builder.sext
    products = builder.mul(widen(rows, wide), builder.sext(centers, wide))
    for cell in range(32 // width):
        share = shuffled(builder, products, products, range(cell, wide.count, 32 // width))
        total = builder.add(total, share)
    return total


@primitive(lambda like, total, rows, centers: total)
def add_dot(code: Code) -> Any:
    """(like, total, rows, centers): adds to each lane the products of the cells packed in it.

    Cells are as wide as those of the array `like`: signed shorts, or bytes, unsigned in `rows`.
    """
    builder, width = code.builder, code.types[0].dtype.bitwidth
    registers = zip(
        *(pieces_of(builder, value, REGISTER) for value in code.values[1:]), strict=True
    )
    return joined(builder, [_register_dot(builder, width, *each) for each in registers])
