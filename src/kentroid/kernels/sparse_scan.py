"""Scoring sparse rows against centers in lanes."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.memory import array_at, borrow, give_back
from kentroid.kernels.sparse_centers import LOST, TOTAL, Lanes, add_exactly
from kentroid.kernels.sparse_matrix import Matrix, factor_of, value_at
from kentroid.kernels.team import span_of
from kentroid.kernels.vectors import (
    at,
    bits,
    convert,
    count_bits,
    lane_max,
    load_strip,
    lowest_bit,
    prefetch,
    smaller,
    square_root,
    store,
    store_part,
    strip_of,
)

# A score under this share of its row's squares has lost six digits to the dot-product form.
CANCELLED = 1e-6
LOOK_AHEAD = 32  # cells


class Pairing(NamedTuple):
    """Rows and centers on the same columns."""

    matrix: Matrix
    lanes: Lanes


class Scan(NamedTuple):
    """Each row's nearest center, its score, and whether it ties."""

    labels: Labels
    scores: Floats
    tied: Array


class Assigning(NamedTuple):
    tasks: int
    pairing: Pairing
    slack: float  # scores tie if they differ by this share of the terms that they come from
    found: Scan

    def run(self, worker: int, task: int) -> None:
        tasks, (matrix, lanes), slack, found = self
        (first, last), (scores, loan) = span_of(task, tasks, len(found.labels)), _scratch(lanes)
        for row in range(first, last):
            best = _score_row(matrix, row, lanes, scores)
            limit = best + slack * (best + at(matrix.squares, row))
            label, count = -1, 0
            for lane in range(len(scores) - STRIP, -1, -STRIP):
                equal = bits(load_strip(scores, lane) <= limit)
                label = lane + lowest_bit(equal | 1 << STRIP) if equal else label
                count += count_bits(equal)
            place = np.uint64(row)
            found.labels[place], found.scores[place], found.tied[place] = label, best, count > 1
        give_back(loan)


class ScoringPairs(NamedTuple):
    """out[row, center] is their score times the factor, or else its root."""

    tasks: int
    pairing: Pairing
    factor: float
    root: bool
    out: Array

    def run(self, worker: int, task: int) -> None:
        tasks, (matrix, lanes), factor, root, out = self
        (first, last), (scores, loan) = span_of(task, tasks, len(out)), _scratch(lanes)
        for row in range(first, last):
            _score_row(matrix, row, lanes, scores)
            for lane in range(0, out.shape[1], STRIP):
                strip = load_strip(scores, lane)
                strip = square_root(strip) if root else strip * factor
                store_part(out, (row, lane), out.shape[1] - lane, convert(strip, out.dtype))
        give_back(loan)


class ScoringOwn(NamedTuple):
    tasks: int
    pairing: Pairing
    labels: Labels
    scores: Floats

    def run(self, worker: int, task: int) -> None:
        tasks, (matrix, lanes), labels, scores = self
        first, last = span_of(task, tasks, len(labels))
        for row in range(first, last):
            scores[row] = _direct_score(matrix, row, lanes, labels[row])


@inline
def _scratch(lanes: Lanes) -> tuple[Floats, int]:
    """Room for a score in each lane, and what to give back."""
    address, loan = borrow(lanes.squares.nbytes)
    return array_at(address, lanes.squares.shape, np.float64)[0], loan


@inline
def _score_row(matrix: Matrix, row: int, lanes: Lanes, scores: Floats) -> float:
    """Fill in the row's score against each center, and return the least."""
    width = len(scores)
    whole = width - width % (3 * STRIP)
    for lane in range(0, whole, 3 * STRIP):
        _find_dots(matrix, row, lanes.cells, lane, 3, scores)
    if width - whole == 2 * STRIP:
        _find_dots(matrix, row, lanes.cells, whole, 2, scores)
    elif width > whole:
        _find_dots(matrix, row, lanes.cells, whole, 1, scores)

    squares, twice = at(matrix.squares, row), 2 * factor_of(matrix, row)
    least = strip_of(np.inf)
    for lane in range(0, width, STRIP):
        dots = load_strip(scores, lane) * load_strip(lanes.factors, lane)
        strip = (load_strip(lanes.squares, lane) - dots * twice) + squares
        store(scores, lane, strip)
        least = smaller(strip, least)
    best = -lane_max(0.0 - least)
    return best if best >= CANCELLED * squares else _rescore(matrix, row, lanes, scores)


@inline
def _find_dots(
    matrix: Matrix, row: int, cells: Floats, lane: int, strips: int, dots: Floats
) -> None:
    """The row's dot products with up to three strips of centers, whose sums stay in registers."""
    first = second = third = strip_of(0.0)
    final = len(matrix.columns) - 1
    for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
        coming = at(matrix.columns, min(entry + LOOK_AHEAD, final))
        for strip in range(strips):
            prefetch(cells, (coming, lane + strip * STRIP))
        column, value = at(matrix.columns, entry), value_at(matrix, entry)
        first += load_strip(cells, (column, lane)) * value
        if strips > 1:
            second += load_strip(cells, (column, lane + STRIP)) * value
        if strips > 2:
            third += load_strip(cells, (column, lane + 2 * STRIP)) * value
    store(dots, lane, first)
    if strips > 1:
        store(dots, lane + STRIP, second)
    if strips > 2:
        store(dots, lane + 2 * STRIP, third)


@step
def _rescore(matrix: Matrix, row: int, lanes: Lanes, scores: Floats) -> float:
    best = np.inf
    for lane in range(len(scores)):
        if scores[lane] < CANCELLED * matrix.squares[row]:
            scores[lane] = _direct_score(matrix, row, lanes, lane)
        best = smaller(scores[lane], best)
    return best


@step
def _direct_score(matrix: Matrix, row: int, lanes: Lanes, lane: int) -> float:
    """Differences on the row's cells, plus the squares of the center's other cells."""
    row_factor, factor = factor_of(matrix, row), lanes.factors[lane]
    score = covered = lost = 0.0
    for entry in range(matrix.starts[row], matrix.starts[row + 1]):
        cell = at(lanes.cells, (at(matrix.columns, entry), lane))
        difference = value_at(matrix, entry) * row_factor - cell * factor
        score += difference * difference
        covered, lost = add_exactly(covered, lost, cell * cell)
    others = (lanes.measures[TOTAL, lane] - covered) + (lanes.measures[LOST, lane] - lost)
    score += max(others, 0.0) * factor * factor
    return score if score > lanes.least_score else 0.0
