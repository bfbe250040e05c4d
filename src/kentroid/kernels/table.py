"""Rows as kernels see them, and the reference distance that decides every label."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import CACHE_LINE, STRIP
from kentroid.kernels.norms import Norm, across_lanes, fold
from kentroid.kernels.vectors import (
    Vector,
    at,
    cells_a_line,
    convert,
    lane_numbers,
    load_part,
    load_strip,
    prefetch,
    strip_of,
    where,
)

# The processor's own fetching ahead gets only half of the memory's speed out of these loops.
CELLS_AHEAD = 512


class Table(NamedTuple):
    """Rows are prepared as they are read, so that no metric needs a copy of them."""

    cells: Array  # (rows, columns), float32 or float64
    weights: Floats  # (rows,), or empty when all are 1
    preparation: Floats  # (rows, 2): subtract the first, multiply by the second; or empty
    gaps: bool  # whether NaN is a missing cell

    def part(self, rows: slice) -> "Table":
        return table_of(self.cells[rows], self.weights[rows], self.preparation[rows], self.gaps)


def table_of(
    cells: Array,
    weights: Floats | None = None,
    preparation: Floats | None = None,
    gaps: bool = False,
) -> Table:
    """A table whose arrays are all read-only, which also keeps the compiled signatures few."""
    weights = _NO_WEIGHTS if weights is None else frozen(weights)
    preparation = _NO_PREPARATION if preparation is None else frozen(preparation)
    return Table(frozen(cells), weights, preparation, gaps)


def frozen(array: Array) -> Array:
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


_NO_WEIGHTS, _NO_PREPARATION = frozen(np.empty(0)), frozen(np.empty((0, 2)))


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    return aligned_arrays([shape], dtype)[0]


def aligned_arrays(
    shapes: Sequence[tuple[int, ...]], dtype: type, make: Callable[..., Array] = np.zeros
) -> list[Array]:
    """Arrays that start on cache lines, so that no vector straddles two.

    They share no line with another array either, so one thread can write them at full speed.
    """
    cell = np.dtype(dtype).itemsize
    sizes = [(math.prod(shape) * cell + CACHE_LINE - 1) & -CACHE_LINE for shape in shapes]
    memory = make(sum(sizes) + 3 * CACHE_LINE, np.uint8)
    start = CACHE_LINE + -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % CACHE_LINE
    arrays = []
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(np.ndarray(shape, dtype, memory, start))
        start += size
    return arrays


@inline
def bare_table(cells: Array) -> Table:
    """`table_of(cells)`, for kernels."""
    return Table(cells, _NO_WEIGHTS, _NO_PREPARATION, False)


@inline
def weight_of(table: Table, row: int) -> float:
    return at(table.weights, row) if len(table.weights) else 1.0


@inline
def cell_of(table: Table, row: int, column: int) -> float:
    value = np.float64(at(table.cells, (row, column)))
    if len(table.preparation):
        return (value - at(table.preparation, (row, 0))) * at(table.preparation, (row, 1))
    return value


@inline
def strip_at(table: Table, row: int, column: int) -> Vector:
    """A strip of prepared float64 cells, with zeros past the end of the row."""
    left = table.cells.shape[1] - column
    if left >= STRIP:
        prefetch(table.cells, (row, column + CELLS_AHEAD))
        values = convert(load_strip(table.cells, (row, column)), np.float64)
    else:
        values = convert(load_part(table.cells, (row, column), left), np.float64)
    if len(table.preparation):
        values = (values - at(table.preparation, (row, 0))) * at(table.preparation, (row, 1))
        values = where(lane_numbers(values) < left, values, 0.0)
    return values


@inline
def fetch_early(table: Table, row: int) -> None:
    """Start loading a row that is needed soon, or the first page of a long one."""
    cells = table.cells
    if len(table.preparation):
        prefetch(table.preparation, (row, 0))
    # Through the end of its last strip, since a masked load waits for the lanes it ignores too.
    line = cells_a_line(cells)
    last, column = min((cells.shape[1] - 1) | (STRIP - 1), 64 * line), 0
    while column < last:
        prefetch(cells, (row, column))
        column += line
    prefetch(cells, (row, last))


@inline
def reference_score(norm: Norm, table: Table, row: int, centers: Floats, center: int) -> float:
    """Float64 direct differences, summed in NumPy's order (up to 128 columns).

    A row with gaps is scored on the cells it has, scaled up to all columns; NaN if it has none.
    """
    columns = table.cells.shape[1]
    whole = columns & -STRIP
    score = 0.0
    if whole:
        scores = strip_of(0.0)
        for column in range(0, whole, STRIP):
            difference = strip_at(table, row, column) - load_strip(centers, (center, column))
            scores = fold(norm, scores, difference)
        score = across_lanes(norm, scores)
    for column in range(whole, columns):
        score = fold(norm, score, cell_of(table, row, column) - at(centers, (center, column)))
    if table.gaps and score != score:
        return _score_with_gaps(norm, table.cells, row, centers, center)
    return score


@step
def _score_with_gaps(norm: Norm, cells: Array, row: int, centers: Floats, center: int) -> float:
    score, present = 0.0, 0
    for column in range(cells.shape[1]):
        difference = at(cells, (row, column)) - at(centers, (center, column))
        if difference == difference:
            score = fold(norm, score, difference)
            present += 1
    return score * cells.shape[1] / present
