"""Points as one or two bytes a cell, with what is needed to bound the loss.

A point x is kept as x' = scale * whole numbers, with the scale that makes the rest, e = x - x',
perpendicular to x'.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Labels, Singles
from kentroid.kernels.compiling import inline
from kentroid.kernels.cpu import CACHE_LINE, STRIP
from kentroid.kernels.dots import (
    CENTER_HALF_LENGTH,
    IN_HALVES,
    ROW_HALF_LENGTH,
    RUN_WORDS,
    sums_across_words,
    sums_by_pair,
)
from kentroid.kernels.screens import UNDERFLOW
from kentroid.kernels.table import padded
from kentroid.kernels.vectors import (
    absolute,
    at,
    cells_a_line,
    convert,
    lane_max,
    lane_sum,
    larger,
    load_strip,
    multiply_add,
    nearest_whole,
    square_root,
    store,
    strip_of,
)

# With no more columns than this, and no longer than this, two points' dot product fits in 32 bits.
MOST_COLUMNS = 2**16
LONGEST = 32000
LARGEST_BYTE = 127
BYTE_OFFSET = 128  # makes a row's bytes unsigned, as the instruction wants; twice is no offset
OFFSET_WORD = np.full(4, BYTE_OFFSET, np.uint8).view(np.int32)[0]

# A point's words end in these float32 facts, so that they reach the lanes along with it.
SCALE, SQUARE, RADIUS = -3, -2, -1


class Rounded(NamedTuple):
    """Three views of the same points."""

    words: Labels
    cells: Array  # int8 or int16
    facts: Singles


@inline
def in_bytes(points: Rounded) -> bool:
    return cells_a_line(points.cells) == CACHE_LINE


@inline
def in_runs(points: Rounded) -> bool:
    return IN_HALVES and in_bytes(points)


@inline
def fact(points: Rounded, point: int, which: int) -> float:
    return at(points.facts, (point, points.facts.shape[1] + which))


def words_for(columns: int, cell_bytes: int) -> int:
    facts_start = -(-columns * cell_bytes // 4)
    return padded(max(facts_start + 3, padded(columns, STRIP) * cell_bytes // 4), STRIP)


def runs_for(columns: int, cell_bytes: int) -> int:
    return -(-columns // (4 * RUN_WORDS)) if IN_HALVES and cell_bytes == 1 else 1


@inline
def _step(staged: Singles, place: int, columns: int, is_row: bool, points: Rounded) -> float:
    """The least value of one unit that keeps a point's cells and dot products within their bits."""
    peaks = squares = halves = strip_of(np.float32(0))
    for column in range(0, columns, STRIP):
        values = load_strip(staged, (place, column))
        sizes, squares = absolute(values), multiply_add(values, values, squares)
        if in_runs(points):
            # A pair of products is clipped to 16 bits, so a center's pair shares one byte's range.
            sizes = sizes if is_row else sums_by_pair(sizes)
            halves = larger(sums_across_words(sums_by_pair(squares)), halves)
            squares = squares if (column + STRIP) % (4 * RUN_WORDS) else strip_of(np.float32(0))
        peaks = larger(sizes, peaks)
    least = np.float32(UNDERFLOW)
    if not in_bytes(points):
        return larger(square_root(lane_sum(squares)), least) * np.float32(1 / LONGEST)
    step = larger(lane_max(peaks), least) * np.float32(1 / LARGEST_BYTE)
    half_length = ROW_HALF_LENGTH if is_row else CENTER_HALF_LENGTH
    return larger(square_root(lane_max(halves)) * np.float32(1 / half_length), step)


@inline
def round_point(
    staged: Singles, place: int, columns: int, is_row: bool, points: Rounded, point: int
) -> None:
    """Round a staged row or center to whole numbers."""
    step = _step(staged, place, columns, is_row, points)
    offset = BYTE_OFFSET if is_row and in_bytes(points) else 0
    inverse = np.float32(1) / step
    whole_squares = strip_of(np.int32(0))
    rest_squares, along = strip_of(np.float32(0)), strip_of(0.0)
    for column in range(0, columns, STRIP):
        scaled = load_strip(staged, (place, column)) * inverse
        rest = scaled - nearest_whole(scaled)
        whole = convert(scaled - rest, np.int32)
        store(points.cells, (point, column), convert(whole + offset, points.cells.dtype))
        whole_squares += whole * whole
        rest_squares = multiply_add(rest, rest, rest_squares)
        along += convert(rest * (scaled - rest), np.float64)
    square, words = np.float64(lane_sum(whole_squares)), points.facts.shape[1]
    scale = (1 + lane_sum(along) / larger(square, 1.0)) * step
    rest = square_root(lane_sum(rest_squares))
    points.facts[point, words + SCALE] = scale
    points.facts[point, words + SQUARE] = square * scale * scale
    points.facts[point, words + RADIUS] = 1.002 * rest * step + UNDERFLOW
