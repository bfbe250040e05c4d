"""Scratch memory that a kernel borrows for the length of a call. It holds anything at first."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from kentroid.kernels.compiling import Code, inline, primitive
from kentroid.kernels.cpu import CACHE_LINE
from kentroid.kernels.vectors import I64, call

# Arrays start this far apart at least, as processors fetch cache lines in pairs.
SPACING = 2 * CACHE_LINE


@inline
def borrow(size: int) -> tuple[int, int]:
    """An address with this many bytes from it, and what to `give_back`."""
    loan = _allocate(size + SPACING)
    if not loan:
        raise MemoryError("no memory is left for scratch space")
    return (loan + SPACING - 1) & -SPACING, loan


@primitive(lambda size: types.int64)
def _allocate(code: Code) -> Any:
    pointer = call(code.builder, "malloc", cgutils.voidptr_t, code.cast(0, types.int64))
    return code.builder.ptrtoint(pointer, I64)


@primitive(lambda loan: types.none)
def give_back(code: Code) -> None:
    pointer = code.builder.inttoptr(code.values[0], cgutils.voidptr_t)
    call(code.builder, "free", ir.VoidType(), pointer)


def _array_and_end(address: Any, shape: Any, dtype: Any) -> Any:
    return types.Tuple([types.Array(dtype.dtype, len(shape), "C"), types.int64])


@primitive(_array_and_end)
def array_at(code: Code) -> Any:
    """(address, shape, np.float32): an array there, and the address for the next one."""
    context, builder, kind = code.context, code.builder, _array_and_end(*code.types)
    start, shape, cell = code.cast(0, types.int64), code.index(1), kind[0].dtype
    strides = [I64(cell.bitwidth // 8)]
    for length in reversed(shape):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind[0])(context, builder)
    data = builder.inttoptr(start, context.get_data_type(cell).as_pointer())
    populate_array(array, data, shape, strides[1:], strides[-1], meminfo=None)
    size = builder.and_(builder.add(strides[0], I64(SPACING - 1)), I64(-SPACING))
    return context.make_tuple(builder, kind, [array._getvalue(), builder.add(start, size)])
