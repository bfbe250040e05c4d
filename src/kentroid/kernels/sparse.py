"""Sparse rows against dense centers, which lie side by side in the lanes of each column.

A stored cell then costs one run of whole vectors, in place of a scattered load for each center.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.compiling import Code, inline, kernel, primitive, step
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.vectors import (
    Vector,
    at,
    bits,
    count_bits,
    lane_max,
    load_strip,
    lowest_bit,
    prefetch,
    smaller,
    store,
    strip_of,
)

# A score under this share of its row's squares has lost six digits to the dot-product form.
CANCELLED = 1e-6
SAME_DIRECTION = 2.0**-92  # a score between unit vectors that is only their rounding
LOOK_AHEAD = 32  # cells
ROWS_AHEAD = 2
WEIGHT, COUNT, SQUARES = 0, 1, 2


class Matrix(NamedTuple):
    """Compressed rows, each with ascending columns."""

    starts: Array  # (rows + 1,) int64
    columns: Labels
    values: Floats
    factors: Floats  # (rows,): what a row is multiplied by before it is compared
    squares: Floats  # (rows,): of the row so multiplied
    weights: Floats  # (rows,)


class Lanes(NamedTuple):
    """Centers, padded to whole strips."""

    cells: Floats  # (columns, width)
    raw_squares: Floats  # (2, width): of the cells, and what rounding took from that sum
    factors: Floats  # (width,): as a row's
    squares: Floats  # (width,): likewise. Infinite in spare lanes.
    least_score: float  # anything lower counts as zero


@primitive(lambda dividend, divisor: dividend)
def _divide(code: Code) -> Any:
    return code.builder.fdiv(*code.values)


@inline
def _add_exactly(total: Vector, lost: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Knuth's two-sum: the new total, and all that rounding has taken from it so far."""
    new = total + term
    added = new - total
    return new, lost + ((total - (new - added)) + (term - added))


@kernel
def measure_rows(starts: Array, values: Floats, first: int, last: int, squares: Floats) -> None:
    for row in range(first, last):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += at(values, entry) * at(values, entry)
        squares[row] = total


@kernel
def place_centers(
    sums: Floats,
    divisors: Floats,
    old: Floats,
    new: Floats,
    first: int,
    last: int,
    measures: Floats,
) -> None:
    """For a range of lanes, set `new` to the sums over their divisors.

    `measures` (3, last - first) gets their `Lanes.raw_squares`, then their squared distances from
    `old`. Columns are added in order, so that a column of zeros changes no bit.
    """
    for column in range(len(sums)):
        for lane in range(first, last, STRIP):
            cells = _divide(load_strip(sums, (column, lane)), load_strip(divisors, lane))
            shift = cells - load_strip(old, (column, lane))
            store(new, (column, lane), cells)
            own = lane - first
            total, lost = load_strip(measures, (0, own)), load_strip(measures, (1, own))
            total, lost = _add_exactly(total, lost, cells * cells)
            store(measures, (0, own), total)
            store(measures, (1, own), lost)
            store(measures, (2, own), load_strip(measures, (2, own)) + shift * shift)


@kernel
def assign_sparse(
    matrix: Matrix,
    lanes: Lanes,
    first: int,
    last: int,
    labels: Labels,
    nearest: Floats,
    tied: Array,
    scores: Floats,
) -> None:
    """Each row's nearest center, its score, and whether it ties. `scores` is (1, width) scratch."""
    for row in range(first, last):
        best = _score_row(matrix, row, lanes, scores, 0)
        label, count = -1, 0
        for lane in range(scores.shape[1] - STRIP, -1, -STRIP):
            equal = bits(load_strip(scores, (0, lane)) == best)
            label = lane + lowest_bit(equal | 1 << STRIP) if equal else label
            count += count_bits(equal)
        labels[row], nearest[row], tied[row] = label, best, count > 1


@kernel
def score_sparse_pairs(matrix: Matrix, lanes: Lanes, first: int, last: int, scores: Floats) -> None:
    """scores[row - first, lane], for each row in the range."""
    for row in range(first, last):
        _score_row(matrix, row, lanes, scores, row - first)


@kernel
def score_sparse_own(
    matrix: Matrix, lanes: Lanes, labels: Labels, first: int, last: int, scores: Floats
) -> None:
    for row in range(first, last):
        scores[row] = _direct_score(matrix, row, lanes, labels[row])


@kernel
def add_sparse_rows(
    matrix: Matrix, rows: Indices, labels: Labels, sign: float, sums: Floats, tallies: Floats
) -> None:
    """Add rows to the sums of the clusters that they are labeled with, or take them away."""
    for place in range(len(rows)):
        coming = rows[min(place + ROWS_AHEAD, len(rows) - 1)]
        for entry in range(at(matrix.starts, coming), at(matrix.starts, coming + 1)):
            prefetch(sums, (at(matrix.columns, entry), at(labels, coming)))
        row = rows[place]
        cluster, factor = at(labels, row), at(matrix.factors, row)
        weight = sign * at(matrix.weights, row)
        tallies[cluster, WEIGHT] += weight
        tallies[cluster, COUNT] += sign if weight else 0.0
        tallies[cluster, SQUARES] += weight * at(matrix.squares, row)
        for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
            sums[at(matrix.columns, entry), cluster] += weight * (at(matrix.values, entry) * factor)


@inline
def _score_row(matrix: Matrix, row: int, lanes: Lanes, scores: Floats, place: int) -> float:
    """Put the row's score against each center in `scores[place]`, and return the least."""
    width, final = scores.shape[1], len(matrix.columns) - 1
    for lane in range(0, width, 3 * STRIP):  # three sums in registers; the last strip may repeat
        middle, last = min(lane + STRIP, width - STRIP), min(lane + 2 * STRIP, width - STRIP)
        first_dots = middle_dots = last_dots = strip_of(0.0)
        for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
            coming = at(matrix.columns, min(entry + LOOK_AHEAD, final))
            prefetch(lanes.cells, (coming, lane))
            prefetch(lanes.cells, (coming, middle))
            prefetch(lanes.cells, (coming, last))
            column, value = at(matrix.columns, entry), at(matrix.values, entry)
            first_dots += load_strip(lanes.cells, (column, lane)) * value
            middle_dots += load_strip(lanes.cells, (column, middle)) * value
            last_dots += load_strip(lanes.cells, (column, last)) * value
        store(scores, (place, lane), first_dots)
        store(scores, (place, middle), middle_dots)
        store(scores, (place, last), last_dots)

    squares, twice = at(matrix.squares, row), 2 * at(matrix.factors, row)
    least = strip_of(np.inf)
    for lane in range(0, width, STRIP):
        dots = load_strip(scores, (place, lane)) * load_strip(lanes.factors, lane)
        strip = (load_strip(lanes.squares, lane) - dots * twice) + squares
        store(scores, (place, lane), strip)
        least = smaller(strip, least)
    best = -lane_max(0.0 - least)
    return best if best >= CANCELLED * squares else _rescore(matrix, row, lanes, scores, place)


@step
def _rescore(matrix: Matrix, row: int, lanes: Lanes, scores: Floats, place: int) -> float:
    best = np.inf
    for lane in range(scores.shape[1]):
        if scores[place, lane] < CANCELLED * matrix.squares[row]:
            scores[place, lane] = _direct_score(matrix, row, lanes, lane)
        best = smaller(scores[place, lane], best)
    return best


@step
def _direct_score(matrix: Matrix, row: int, lanes: Lanes, lane: int) -> float:
    """Differences on the row's cells, plus the squares of the center's other cells."""
    row_factor, factor = matrix.factors[row], lanes.factors[lane]
    score = covered = lost = 0.0
    for entry in range(matrix.starts[row], matrix.starts[row + 1]):
        cell = at(lanes.cells, (at(matrix.columns, entry), lane))
        difference = at(matrix.values, entry) * row_factor - cell * factor
        score += difference * difference
        covered, lost = _add_exactly(covered, lost, cell * cell)
    others = (lanes.raw_squares[0, lane] - covered) + (lanes.raw_squares[1, lane] - lost)
    score += max(others, 0.0) * factor * factor
    return score if score > lanes.least_score else 0.0
