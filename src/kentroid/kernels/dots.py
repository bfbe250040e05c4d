"""Dot products of small whole numbers: the one piece of arithmetic chosen for each CPU.

Cells are as wide as those of the array `like`: signed shorts, or bytes, unsigned in the rows.
Without a fused instruction, x86 is quickest if it sums products of bytes in 16-bit *halves* of a
lane, two cells of each word to a half, and joins the halves only after a *run* of words. A half may
wrap around on the way, as long as its sum over the run fits.
"""

from typing import Any

from llvmlite import ir

from kentroid.kernels.compiling import Code, primitive
from kentroid.kernels.cpu import FUSED_DOT, REGISTER, STRIP
from kentroid.kernels.shuffles import joined, pieces_of
from kentroid.kernels.vectors import I32, call, shuffled

_UNFUSED = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}
IN_HALVES = not FUSED_DOT and REGISTER in _UNFUSED
RUN_WORDS = 8
# The most that the cells of one half of a run may measure. Rounding its 16 cells adds up to 2 to
# each length, and the product of the two lengths still fits in a half.
ROW_HALF_LENGTH, CENTER_HALF_LENGTH = 212, 151

_SHORTS = ir.VectorType(ir.IntType(16), 2 * REGISTER)


def _register_dot(builder: Any, width: int, total: Any, rows: Any, centers: Any) -> Any:
    cells = ir.VectorType(ir.IntType(width), 32 // width * REGISTER)
    rows, centers = builder.bitcast(rows, cells), builder.bitcast(centers, cells)
    if FUSED_DOT:
        name = f"llvm.x86.avx512.{'vpdpbusd' if width == 8 else 'vpdpwssd'}.{32 * REGISTER}"
        return call(builder, name, total.type, total, rows, centers)
    if IN_HALVES:
        name, sums = _UNFUSED[REGISTER][width == 16], _SHORTS if width == 8 else total.type
        added = builder.add(builder.bitcast(total, sums), call(builder, name, sums, rows, centers))
        return builder.bitcast(added, total.type)
    wide, widen = ir.VectorType(I32, cells.count), builder.zext if width == 8 else builder.sext
    products = builder.mul(widen(rows, wide), builder.sext(centers, wide))
    for cell in range(32 // width):
        share = shuffled(builder, products, products, range(cell, wide.count, 32 // width))
        total = builder.add(total, share)
    return total


@primitive(lambda like, total, rows, centers: total)
def add_dot(code: Code) -> Any:
    """(like, total, rows, centers): adds to each lane the products of the cells packed in it."""
    builder, width = code.builder, code.types[0].dtype.bitwidth
    registers = zip(
        *(pieces_of(builder, value, REGISTER) for value in code.values[1:]), strict=True
    )
    return joined(builder, [_register_dot(builder, width, *each) for each in registers])


def _halves(code: Code) -> list[Any]:
    """For arguments (like, total): the total's registers as halves, if that is what it holds."""
    if not (IN_HALVES and code.types[0].dtype.bitwidth == 8):
        return []
    registers = pieces_of(code.builder, code.values[1], REGISTER)
    return [code.builder.bitcast(register, _SHORTS) for register in registers]


@primitive(lambda like, total: total)
def negated(code: Code) -> Any:
    """(like, total): the total to start from, for these products to add up to nothing."""
    builder, halves = code.builder, _halves(code)
    sums = joined(builder, halves) if halves else code.values[1]
    return builder.bitcast(builder.sub(sums.type(None), sums), code.result)


@primitive(lambda like, total: total)
def whole_total(code: Code) -> Any:
    """(like, total): a run's total as one number in each lane."""
    builder, ones, words = code.builder, _SHORTS([1] * _SHORTS.count), ir.VectorType(I32, REGISTER)
    sums = [call(builder, _UNFUSED[REGISTER][1], words, each, ones) for each in _halves(code)]
    return joined(builder, sums) if sums else code.values[1]


def _partner_adder(distance: int) -> Any:
    @primitive(lambda strip: strip)
    def add_partners(code: Code) -> Any:
        builder, strip = code.builder, code.values[0]
        partners = (column ^ distance for column in range(STRIP))
        return builder.fadd(strip, shuffled(builder, strip, strip, partners))

    return add_partners


# For a strip of columns: each plus the one that shares its half of a word, or of the other word.
sums_by_pair, sums_across_words = _partner_adder(1), _partner_adder(4)
