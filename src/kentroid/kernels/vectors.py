"""An explicit vector type, so that kernels are plain Python that compiles to SIMD.

Vectors take `+ - * / & |` and comparisons, with a number on either side standing for all lanes.
LLVM splits them into the processor's registers. Array indices here never count from the end, and
are checked only under NUMBA_BOUNDSCHECK.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from kentroid.kernels.compiling import Code, primitive
from kentroid.kernels.cpu import CACHE_LINE, LANES, REGISTER, STRIP

Vector: TypeAlias = Any
I32 = ir.IntType(32)
I64 = ir.IntType(64)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"vector({dtype} x {count})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


register_model(VectorType)(_VectorModel)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to an LLVM intrinsic."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def mangled(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def shuffled(builder: Any, first: Any, second: Any, order: Any) -> Any:
    lanes = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))


def repeated(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, I32(0))
    return shuffled(builder, single, single, [0] * count)


def _as(code: Code, position: int, kind: Any) -> Any:
    """An argument as the given type, spreading a number over all lanes."""
    value, given = code.values[position], code.types[position]
    if isinstance(given, VectorType):
        return value
    if not isinstance(kind, VectorType):
        return code.cast(position, kind)
    return repeated(code.builder, code.cast(position, kind.dtype), kind.count)


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), kinds[0])


def address(code: Code, position: int, indices: list[Any], count: Any) -> Any:
    """A pointer to `count` cells of the array at `position` among the arguments."""
    context, builder, kind = code.context, code.builder, code.types[position]
    array = context.make_array(kind)(context, builder, code.values[position])
    if len(indices) != kind.ndim or kind.layout != "C":
        raise TypeError("vectors need a C-ordered array and an index for each of its axes")
    if config.BOUNDSCHECK and count is not None:
        shape = cgutils.unpack_tuple(builder, array.shape)
        last = builder.add(indices[-1], builder.sub(count, I64(1)))
        for index, size in zip([*indices, last], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, index, size)
    return cgutils.get_item_pointer(context, builder, kind, array, indices, wraparound=False)


def read(builder: Any, pointer: Any, count: int) -> Any:
    vector = ir.VectorType(pointer.type.pointee, count)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


def write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def _loader(count: int) -> Any:
    @primitive(lambda array, index: VectorType(array.dtype, count))
    def load(code: Code) -> Any:
        return read(code.builder, address(code, 0, code.index(1), I64(count)), count)

    return load


load = _loader(LANES)
load_strip = _loader(STRIP)


def _part(code: Code, lanes: int) -> tuple[Any, Any]:
    """For arguments (array, index, count, ...): the address, and a mask of the first lanes."""
    builder, count = code.builder, code.cast(2, types.intp)
    count = builder.select(builder.icmp_signed("<", count, I64(lanes)), count, I64(lanes))
    limit = repeated(builder, builder.trunc(count, I32), lanes)
    wanted = builder.icmp_signed("<", limit.type(list(range(lanes))), limit)
    return address(code, 0, code.index(1), count), wanted


@primitive(lambda array, index, count: VectorType(array.dtype, STRIP))
def load_part(code: Code) -> Any:
    """(array, index, count): up to a strip of cells, then zeros. Reads nothing past them."""
    pointer, wanted = _part(code, STRIP)
    name = f"llvm.masked.load.{mangled(code.result)}.p0"
    return call(code.builder, name, code.result, pointer, I32(1), wanted, code.result(None))


@primitive(lambda array, index, count, vector: types.none)
def store_part(code: Code) -> None:
    """(array, index, count, vector): no more than `count` of the lanes."""
    vector = code.values[3]
    pointer, wanted = _part(code, vector.type.count)
    name = f"llvm.masked.store.{mangled(vector.type)}.p0"
    call(code.builder, name, ir.VoidType(), vector, pointer, I32(1), wanted)


@primitive(lambda array, index, vector: types.none)
def store(code: Code) -> None:
    """(array, index, vector): the lanes must be as wide as the array's cells."""
    if code.types[0].dtype.bitwidth != code.types[2].dtype.bitwidth:
        raise TypeError(f"cannot store {code.types[2]} in {code.types[0]}")
    write(code.builder, address(code, 0, code.index(1), I64(code.types[2].count)), code.values[2])


@primitive(lambda array, index: array.dtype)
def at(code: Code) -> Any:
    """(array, index): one cell, without the test for a negative index that slows `array[i]`."""
    return code.builder.load(address(code, 0, code.index(1), I64(1)))


@primitive(lambda array, index: types.none)
def prefetch(code: Code) -> None:
    """(array, index): only a hint, so the index may be past the end."""
    pointer = code.builder.bitcast(address(code, 0, code.index(1), None), cgutils.voidptr_t)
    call(code.builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


@primitive(lambda array: types.int64)
def cells_a_line(code: Code) -> Any:
    """(array): how many of its cells a cache line holds, as a constant."""
    return I64(8 * CACHE_LINE // code.types[0].dtype.bitwidth)


def _spreader(count: int) -> Any:
    @primitive(lambda number: VectorType(number, count))
    def spread(code: Code) -> Any:
        return repeated(code.builder, code.values[0], count)

    return spread


lanes_of = _spreader(LANES)
strip_of = _spreader(STRIP)


@primitive(lambda vector: VectorType(types.int32, vector.count))
def lane_numbers(code: Code) -> Any:
    """(vector): 0, 1, 2... in as many lanes."""
    return code.result(list(range(code.result.count)))


@primitive(lambda vector, number: vector.dtype)
def lane(code: Code) -> Any:
    return code.builder.extract_element(*code.values)


@primitive(lambda vector, dtype: VectorType(dtype.dtype, vector.count))
def convert(code: Code) -> Any:
    """(vector, np.float32): the same values in another type. Integers need whole values."""
    source, target = code.types[0].dtype, code.types[1].dtype
    if source == target:
        return code.values[0]
    floats = isinstance(source, types.Float), isinstance(target, types.Float)
    if floats[0] == floats[1]:
        wider, narrower = ("fpext", "fptrunc") if floats[0] else ("sext", "trunc")
        instruction = wider if target.bitwidth > source.bitwidth else narrower
    else:
        instruction = "fptosi" if floats[0] else "sitofp"
    return getattr(code.builder, instruction)(code.values[0], code.result)


@primitive(lambda vector, dtype: VectorType(dtype.dtype, vector.count))
def reinterpret(code: Code) -> Any:
    return code.builder.bitcast(code.values[0], code.result)


@primitive(lambda mask, yes, no: _widest(yes, no))
def where(code: Code) -> Any:
    kind = _widest(*code.types[1:])
    return code.builder.select(code.values[0], _as(code, 1, kind), _as(code, 2, kind))


@primitive(lambda vector: vector)
def opaque(code: Code) -> Any:
    """(floats): the same, but LLVM cannot see how they were made."""
    if REGISTER != 8:
        return code.values[0]
    name = f"llvm.arithmetic.fence.{mangled(code.result)}"
    return call(code.builder, name, code.result, code.values[0])


@primitive(lambda mask: types.int64)
def bits(code: Code) -> Any:
    """(mask): a comparison's lanes as the bits of a number."""
    packed = code.builder.bitcast(code.values[0], ir.IntType(code.types[0].count))
    return code.builder.zext(packed, I64)


@primitive(lambda number: VectorType(types.boolean, LANES))
def mask_of(code: Code) -> Any:
    """(number): the reverse of `bits`."""
    packed = code.builder.trunc(code.cast(0, types.int64), ir.IntType(LANES))
    return code.builder.bitcast(packed, code.result)


@primitive(lambda number: types.int64)
def count_bits(code: Code) -> Any:
    return code.builder.ctpop(code.cast(0, types.int64))


@primitive(lambda number: types.int64)
def lowest_bit(code: Code) -> Any:
    return code.builder.cttz(code.cast(0, types.int64), cgutils.true_bit)


def _compare(code: Code, kind: Any, comparison: str, first: Any, second: Any) -> Any:
    floats = isinstance(getattr(kind, "dtype", kind), types.Float)
    compare = code.builder.fcmp_ordered if floats else code.builder.icmp_signed
    return compare(comparison, first, second)


def _chooser(comparison: str) -> Any:
    @primitive(lambda first, second: _widest(first, second))
    def choose(code: Code) -> Any:
        """(first, second), vectors or numbers: the second where either is NaN."""
        kind = _widest(*code.types)
        first, second = _as(code, 0, kind), _as(code, 1, kind)
        return code.builder.select(_compare(code, kind, comparison, first, second), first, second)

    return choose


smaller = _chooser("<")
larger = _chooser(">")


def _larger_size(builder: Any, first: Any, second: Any) -> Any:
    """As integers, floats that are not negative keep their order, and NaN is above them all."""
    element = getattr(first.type, "element", first.type)
    whole = I64 if isinstance(element, ir.DoubleType) else I32
    whole = whole if element is first.type else ir.VectorType(whole, first.type.count)
    wins = builder.icmp_unsigned(">", builder.bitcast(first, whole), builder.bitcast(second, whole))
    return builder.select(wins, first, second)


@primitive(lambda first, second: first)
def larger_size(code: Code) -> Any:
    """(first, second), neither negative: the larger, or NaN if either is."""
    return _larger_size(code.builder, *code.values)


def _function(name: str) -> Any:
    @primitive(lambda *operands: _widest(*operands))
    def apply(code: Code) -> Any:
        kind, result = _widest(*code.types), code.result
        suffix = mangled(result) if isinstance(kind, VectorType) else result.intrinsic_name
        operands = [_as(code, position, kind) for position in range(len(code.values))]
        return call(code.builder, f"llvm.{name}.{suffix}", result, *operands)

    return apply


absolute = _function("fabs")
square_root = _function("sqrt")
nearest_whole = _function("rint")
multiply_add = _function("fmuladd")


def _reducer(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @primitive(lambda vector: vector.dtype)
    def reduce(code: Code) -> Any:
        """(vector): neighbours first, as NumPy sums, so that both round alike."""
        builder, value = code.builder, code.values[0]
        while (count := value.type.count) > 1:
            even, odd = (shuffled(builder, value, value, range(i, count, 2)) for i in (0, 1))
            value = combine(builder, even, odd)
        return builder.extract_element(value, I32(0))

    return reduce


lane_sum = _reducer(
    lambda builder, a, b: (builder.add if a.type.element == I32 else builder.fadd)(a, b)
)
lane_max = _reducer(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
lane_largest_size = _reducer(_larger_size)


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    compares = not on_floats.isalpha()

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: Any, _: Any) -> Any:
            kind = _widest(*operands)
            if not isinstance(kind, VectorType):
                return None
            return (VectorType(types.boolean, kind.count) if compares else kind)(*operands)

    def emit(code: Code) -> Any:
        kind, builder = _widest(*code.types), code.builder
        operands = _as(code, 0, kind), _as(code, 1, kind)
        if compares:
            return _compare(code, kind, on_floats, *operands)
        floats = isinstance(kind.dtype, types.Float)
        return getattr(builder, on_floats if floats else on_integers)(*operands)

    infer_global(function)(Typing)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *kinds)(lambda *given: emit(Code(*given)))


for _operator, _in_place, _on_floats, _on_integers in [
    (operator.add, operator.iadd, "fadd", "add"),
    (operator.sub, operator.isub, "fsub", "sub"),
    (operator.mul, operator.imul, "fmul", "mul"),
    (operator.truediv, operator.itruediv, "fdiv", "sdiv"),
    (operator.and_, operator.iand, "and", "and_"),
    (operator.or_, operator.ior, "or", "or_"),
]:
    _define_operator(_operator, _on_floats, _on_integers)
    _define_operator(_in_place, _on_floats, _on_integers)
for _operator, _symbol in [(operator.lt, "<"), (operator.le, "<="), (operator.eq, "==")]:
    _define_operator(_operator, _symbol, _symbol)
