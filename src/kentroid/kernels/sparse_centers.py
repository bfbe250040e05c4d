"""Dense centers for sparse rows: they lie side by side in the lanes of each column.

A stored cell then costs one run of whole vectors, in place of a scattered load for each center.
Their squares are summed with what rounding took, so the order of the columns changes no label.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.compiling import Code, inline, kernel, primitive
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.sparse_matrix import Matrix, factor_of, value_at
from kentroid.kernels.vectors import (
    Vector,
    at,
    convert,
    lane,
    load_part,
    load_strip,
    prefetch,
    store,
    strip_of,
)

TOTAL, LOST, MOVEMENT = 0, 1, 2  # measures of a lane: squares, their rounding, and squared shifts
WEIGHT, COUNT, SQUARES = 0, 1, 2  # tallies of a cluster
SAME_DIRECTION = 2.0**-92  # a score between unit vectors that is only their rounding
TURNED_AT_ONCE = 128  # columns
ROWS_AHEAD = 2


class Lanes(NamedTuple):
    """Centers, padded to whole strips."""

    cells: Floats  # (columns, width)
    measures: Floats  # (3, width): of the cells, with any columns that are left out
    factors: Floats  # (width,): as a row's
    squares: Floats  # (width,): likewise. Infinite in spare lanes.
    least_score: float  # anything lower counts as zero


@primitive(lambda dividend, divisor: dividend)
def _divide(code: Code) -> Any:
    return code.builder.fdiv(*code.values)


@inline
def add_exactly(total: Vector, lost: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Knuth's two-sum: the new total, and all that rounding has taken from it so far."""
    new = total + term
    added = new - total
    return new, lost + ((total - (new - added)) + (term - added))


@kernel
def measure_centers(centers: Array, first: int, last: int, stripes: Floats) -> None:
    """The squares of a range of centers that are rows, as STRIP stripes of measures."""
    columns = centers.shape[1]
    whole = columns & -STRIP
    for center in range(first, last):
        total = lost = strip_of(0.0)
        for column in range(0, whole, STRIP):
            cells = convert(load_strip(centers, (center, column)), np.float64)
            total, lost = add_exactly(total, lost, cells * cells)
        if whole < columns:
            cells = convert(load_part(centers, (center, whole), columns - whole), np.float64)
            total, lost = add_exactly(total, lost, cells * cells)
        for stripe in range(STRIP):
            stripes[stripe, TOTAL, center] = lane(total, stripe)
            stripes[stripe, LOST, center] = lane(lost, stripe)


@kernel
def turn_centers(centers: Array, columns: Indices, first: int, last: int, cells: Floats) -> None:
    """For a range of places, `cells[place]` gets the centers' `columns[place]`, then zeros."""
    for start in range(first, last, TURNED_AT_ONCE):
        stop = min(start + TURNED_AT_ONCE, last)
        for place in range(start, stop):
            store(cells, (place, cells.shape[1] - STRIP), strip_of(0.0))
        for center in range(len(centers)):
            for place in range(start, stop):
                cells[np.uint64(place), center] = at(centers, (center, at(columns, place)))


@kernel
def divide_lanes(
    sums: Floats,
    divisors: Floats,
    old: Floats,
    new: Floats,
    span: tuple[int, int],
    measures: Floats,
) -> None:
    """For a range of columns, set `new` to the sums over their divisors, and add its measures."""
    for column in range(span[0], span[1]):
        for first in range(0, len(divisors), STRIP):
            cells = _divide(load_strip(sums, (column, first)), load_strip(divisors, first))
            shift = cells - load_strip(old, (column, first))
            store(new, (column, first), cells)
            total, lost = load_strip(measures, (TOTAL, first)), load_strip(measures, (LOST, first))
            total, lost = add_exactly(total, lost, cells * cells)
            movement = load_strip(measures, (MOVEMENT, first)) + shift * shift
            store(measures, (TOTAL, first), total)
            store(measures, (LOST, first), lost)
            store(measures, (MOVEMENT, first), movement)


@kernel
def finish_lanes(stripes: Floats, divisors: Floats, unit_length: bool, lanes: Lanes) -> float:
    """Fill in all but the cells, for centers that are the cells over their (k,) divisors.

    Returns the sum of the cells' squares.
    """
    everything = 0.0
    for center in range(len(lanes.squares)):
        total = lost = movement = 0.0
        for stripe in range(len(stripes)):
            total, lost = add_exactly(total, lost, stripes[stripe, TOTAL, center])
            lost += stripes[stripe, LOST, center]
            movement += stripes[stripe, MOVEMENT, center]
        total, lost = add_exactly(total, 0.0, lost)
        lanes.measures[TOTAL, center], lanes.measures[LOST, center] = total, lost
        lanes.measures[MOVEMENT, center] = movement
        everything += total
        if center >= len(divisors):
            factor, squares = 0.0, np.inf
        elif unit_length:
            factor, squares = (1 / np.sqrt(total), 1.0) if total > 0 else (0.0, 0.0)
        else:
            factor = 1 / divisors[center]
            squares = total * factor * factor
        lanes.factors[center], lanes.squares[center] = factor, squares
    return everything


@kernel
def add_to_sums(
    matrix: Matrix,
    weights: Floats,
    rows: Indices,
    labels: Labels,
    sign: float,
    totals: tuple[Floats, Floats],
) -> None:
    """Add rows to the sums of the clusters that they are labeled with, or take them away."""
    sums, tallies = totals
    for place in range(len(rows)):
        coming = rows[min(place + ROWS_AHEAD, len(rows) - 1)]
        _fetch_early(matrix, coming, sums, at(labels, coming))
        row = rows[place]
        cluster, factor = np.uint32(at(labels, row)), factor_of(matrix, row)
        weight = sign * at(weights, row)
        tallies[cluster, WEIGHT] += weight
        tallies[cluster, COUNT] += sign if weight else 0.0
        tallies[cluster, SQUARES] += weight * at(matrix.squares, row)
        for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
            column = np.uint32(at(matrix.columns, entry))
            sums[column, cluster] += weight * (value_at(matrix, entry) * factor)


@kernel
def add_to_lanes(
    matrix: Matrix, rows: Indices, centers: Labels, gains: Floats, lanes: Lanes
) -> None:
    """Add each row, times its gain, to the cells of its center, and keep their squares."""
    for place in range(len(rows)):
        coming = min(place + ROWS_AHEAD, len(rows) - 1)
        _fetch_early(matrix, rows[coming], lanes.cells, centers[coming])
        row, center = rows[place], np.uint32(centers[place])
        gain = gains[place] * factor_of(matrix, row)
        gained = gained_lost = dropped = dropped_lost = 0.0
        for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
            column = np.uint32(at(matrix.columns, entry))
            old = lanes.cells[column, center]
            new = lanes.cells[column, center] = old + gain * value_at(matrix, entry)
            gained, gained_lost = add_exactly(gained, gained_lost, new * new)
            dropped, dropped_lost = add_exactly(dropped, dropped_lost, old * old)
        total, lost = lanes.measures[TOTAL, center], lanes.measures[LOST, center]
        total, lost = add_exactly(total, lost - dropped_lost, -dropped)
        total, lost = add_exactly(total, lost + gained_lost, gained)
        lanes.measures[TOTAL, center], lanes.measures[LOST, center] = total, lost


@inline
def _fetch_early(matrix: Matrix, row: int, cells: Floats, center: int) -> None:
    for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
        prefetch(cells, (at(matrix.columns, entry), center))
