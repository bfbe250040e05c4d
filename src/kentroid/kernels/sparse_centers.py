"""Dense centers for sparse rows: they lie side by side in the lanes of each column.

A stored cell then costs one run of whole vectors, in place of a scattered load for each center.
Their squares are summed with what rounding took, so the order of the columns changes no label.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.sparse_matrix import Matrix, factor_of, value_at
from kentroid.kernels.team import span_of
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


@inline
def add_exactly(total: Vector, lost: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Knuth's two-sum: the new total, and all that rounding has taken from it so far."""
    new = total + term
    added = new - total
    return new, lost + ((total - (new - added)) + (term - added))


class Laying(NamedTuple):
    """Puts some columns of the centers in lanes, and measures them all."""

    tasks: int
    centers: Array  # (k, columns)
    columns: Indices
    cells: Floats  # (len(columns), width)
    stripes: Floats  # (STRIP, 3, width): measures of every STRIPth column

    def run(self, worker: int, task: int) -> None:
        tasks, centers, columns, cells, stripes = self
        first, last = span_of(task, tasks, len(centers))
        for center in range(first, last):
            _measure_center(centers, center, stripes)
        first, last = span_of(task, tasks, len(columns))
        for start in range(first, last, TURNED_AT_ONCE):
            stop = min(start + TURNED_AT_ONCE, last)
            for place in range(start, stop):
                store(cells, (place, cells.shape[1] - STRIP), strip_of(0.0))
            for center in range(len(centers)):
                for place in range(start, stop):
                    cells[np.uint64(place), center] = at(centers, (center, at(columns, place)))


@inline
def _measure_center(centers: Array, center: int, stripes: Floats) -> None:
    columns = centers.shape[1]
    whole = columns & -STRIP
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


class Dividing(NamedTuple):
    """Sets the `new` cells to the sums over their divisors, and measures them."""

    tasks: int
    sums: Floats
    divisors: Floats  # (width,)
    old: Floats
    new: Floats
    stripes: Floats  # (tasks, 3 or more, width): zeros

    def run(self, worker: int, task: int) -> None:
        tasks, sums, divisors, old, new, stripes = self
        (first, last), measures = span_of(task, tasks, len(sums)), stripes[task]
        for column in range(first, last):
            for start in range(0, len(divisors), STRIP):
                cells = load_strip(sums, (column, start)) / load_strip(divisors, start)
                shift = cells - load_strip(old, (column, start))
                store(new, (column, start), cells)
                total = load_strip(measures, (TOTAL, start))
                total, lost = add_exactly(total, load_strip(measures, (LOST, start)), cells * cells)
                movement = load_strip(measures, (MOVEMENT, start)) + shift * shift
                store(measures, (TOTAL, start), total)
                store(measures, (LOST, start), lost)
                store(measures, (MOVEMENT, start), movement)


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


class Summing(NamedTuple):
    """Adds rows to the sums of the clusters that they are labeled with, or takes them away.

    Each task takes the rows of some strips of clusters.
    """

    tasks: int
    matrix: Matrix
    weights: Floats
    rows: Indices
    labels: Labels
    sign: float
    sums: Floats  # (columns, width)
    tallies: Floats  # (k, 3)

    def run(self, worker: int, task: int) -> None:
        tasks, matrix, weights, rows, labels, sign, sums, tallies = self
        first, last = span_of(task, tasks, sums.shape[1] // STRIP)
        for place in range(len(rows)):
            row, coming = rows[place], rows[min(place + ROWS_AHEAD, len(rows) - 1)]
            if first <= at(labels, coming) // STRIP < last:
                _fetch_early(matrix, coming, sums, at(labels, coming))
            if not first <= at(labels, row) // STRIP < last:
                continue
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
