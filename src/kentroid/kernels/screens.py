"""Screens: quick estimates of distance, each with a proven limit on its error.

A screen moves rows and centers into a frame (minus an origin, times a power of two) and rounds
them, to float32 or to bytes. The estimate is the distance between the rounded points, so by the
triangle inequality it is off by at most the *radius* that rounding moved each, plus a share for
the float32 sums.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels, Singles
from kentroid.kernels.compiling import by_kind, inline, kernel
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.norms import Norm, fold_quickly, length_of
from kentroid.kernels.shuffles import add_byte_dot, transpose
from kentroid.kernels.table import Table, fetch_early, padded, strip_at
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    at,
    convert,
    lane_max,
    lane_sum,
    lanes_of,
    larger,
    load,
    load_strip,
    multiply_add,
    nearest_whole,
    prefetch,
    reinterpret,
    smaller,
    square_root,
    store,
    strip_of,
)

CENTERS_AT_ONCE = 4
TYPICAL = 2.0**10  # a frame brings the data to about this size
# Coordinates are clipped to here, so squares stay finite. Clipping brings no two points further
# apart, so lower bounds survive it; upper bounds are trusted only well inside.
EDGE = 2.0**50
INSIDE = EDGE / 4
UNDERFLOW = 2.0**-55  # more than the distance lost to float32 squares too small to hold
FLOAT_RADIUS = 2.0**-21  # of a row's length: its own rounding, and that of a center near it
# Of a point's length: the root of the error in |x|^2 + |c|^2 - 2 x.c, which is under
# 16 * 2^-24 (|x| + |c|)^2.
DOT_RADIUS = 2.0**-10
MOST_BYTE_COLUMNS = 2**16  # their dot product fits in 32 bits

# A row of bytes ends in these float32 facts, so that they reach the lanes along with it.
SCALE, SQUARE, RADIUS = -3, -2, -1
BYTE_ZERO = 128  # rows are unsigned and centers signed, as the instruction wants


class Frame(NamedTuple):
    origin: Floats  # (columns,), padded to whole strips
    unit: float


class Batch(NamedTuple):
    """Scratch space for the rows being scanned."""

    staged: Singles  # (LANES, columns), padded: the rows in the frame
    in_order: Labels  # 0 to LANES - 1
    tile: Singles  # (columns, LANES): one row in each lane


def frame_around(sample: Floats) -> Frame:
    """A frame that suits the sample. Any frame gives the right labels; a good one, sooner."""
    sample = np.where(np.isfinite(sample), sample, 0.0)
    origin = np.zeros(padded(sample.shape[1], STRIP))
    middle = origin[: sample.shape[1]] = np.sort(sample, axis=0)[len(sample) // 2]
    size = np.abs(sample / 2 - middle / 2).max() or np.abs(middle).max()
    return Frame(origin, TYPICAL * 2.0 ** -min(max(math.frexp(size)[1], -400), 500))


@inline
def stage(table: Table, row: int, frame: Frame, staged: Singles, position: int) -> None:
    for column in range(0, len(frame.origin), STRIP):
        store(staged, (position, column), _framed(table, row, column, frame))


@inline
def _framed(table: Table, row: int, column: int, frame: Frame) -> Vector:
    """A strip of a row in the frame. A NaN lands on the edge, where no estimate is trusted."""
    moved = (strip_at(table, row, column) - load_strip(frame.origin, column)) * frame.unit
    return larger(smaller(convert(moved, np.float32), EDGE), -EDGE)


class FloatScreen(NamedTuple):
    """Float32 direct differences, for any norm. Reads the rows where they are."""

    frame: Frame
    centers: Singles  # (slots, columns) in the frame; spare slots are infinitely far

    def fill_tile(
        self, norm: Norm, table: Table, rows: Labels, start: int, batch: Batch
    ) -> tuple[Vector, Vector]:
        if len(self.frame.origin) == STRIP:  # a loop of its own, as there is so little in it
            for lane in range(LANES):
                prefetch(table.cells, (at(rows, start + lane + LANES), 0))
                store(batch.staged, (lane, 0), _framed(table, at(rows, start + lane), 0, self.frame))
        else:
            for lane in range(LANES):
                fetch_early(table.cells, at(rows, start + lane + LANES))
                stage(table, at(rows, start + lane), self.frame, batch.staged, lane)
        for column in range(0, len(self.frame.origin), STRIP):
            transpose(batch.staged, batch.in_order, 0, column, batch.tile)
        score = lanes_of(np.float32(0))
        for column in range(table.cells.shape[1]):
            score = fold_quickly(norm, score, load(batch.tile, (column, 0)))
        length = length_of(norm, score)
        return length, length * FLOAT_RADIUS + UNDERFLOW

    def estimate(self, norm: Norm, tile: Singles, columns: int, slot: int) -> tuple[Vector, ...]:
        return estimate_floats(norm, tile, 0, columns, self.centers, slot)


@inline
def estimate_floats(
    norm: Norm, tiles: Singles, start: int, columns: int, centers: Singles, slot: int
) -> tuple[Vector, ...]:
    """Scores of the tile at `tiles[start:]` against four centers."""
    first = second = third = fourth = lanes_of(np.float32(0))
    for column in range(larger(columns, 1)):  # saying that it runs spares the code for when not
        values = load(tiles, (start + column, 0))
        first = fold_quickly(norm, first, values - at(centers, (slot, column)))
        second = fold_quickly(norm, second, values - at(centers, (slot + 1, column)))
        third = fold_quickly(norm, third, values - at(centers, (slot + 2, column)))
        fourth = fold_quickly(norm, fourth, values - at(centers, (slot + 3, column)))
    return first, second, third, fourth


class ByteScreen(NamedTuple):
    """Dot products of one byte a cell, for the Euclidean norm. Keeps a copy of the rows."""

    rows: Array  # (rows, words) int32: four cells a word, then the facts
    centers: Array  # (slots, words) int32
    center_facts: Singles  # the same memory as `centers`
    center_sums: Labels  # (slots,): undoes the rows' offset

    def fill_tile(
        self, norm: Norm, table: Table, rows: Labels, start: int, batch: Batch
    ) -> tuple[Vector, Vector]:
        words = self.rows.shape[1]
        for word in range(0, words, STRIP):
            transpose(self.rows, rows, start, word, batch.tile)
        for lane in range(LANES):
            fetch_early(self.rows, at(rows, start + lane + LANES))
        length = square_root(load(batch.tile, (words + SQUARE, 0)))
        return length, load(batch.tile, (words + RADIUS, 0))

    def estimate(self, norm: Norm, tile: Singles, columns: int, slot: int) -> tuple[Vector, ...]:
        centers = self.centers
        first = lanes_of(at(self.center_sums, slot))
        second = lanes_of(at(self.center_sums, slot + 1))
        third = lanes_of(at(self.center_sums, slot + 2))
        fourth = lanes_of(at(self.center_sums, slot + 3))
        for word in range(larger((columns + 3) >> 2, 1)):
            values = reinterpret(load(tile, (word, 0)), np.int32)
            first = add_byte_dot(first, values, lanes_of(at(centers, (slot, word))))
            second = add_byte_dot(second, values, lanes_of(at(centers, (slot + 1, word))))
            third = add_byte_dot(third, values, lanes_of(at(centers, (slot + 2, word))))
            fourth = add_byte_dot(fourth, values, lanes_of(at(centers, (slot + 3, word))))
        return (
            _score_from_dot(first, tile, self.center_facts, slot),
            _score_from_dot(second, tile, self.center_facts, slot + 1),
            _score_from_dot(third, tile, self.center_facts, slot + 2),
            _score_from_dot(fourth, tile, self.center_facts, slot + 3),
        )


@inline
def _score_from_dot(dot: Vector, tile: Singles, facts: Singles, slot: int) -> Vector:
    words = facts.shape[1]
    scale = load(tile, (words + SCALE, 0)) * -2.0 * at(facts, (slot, words + SCALE))
    squares = load(tile, (words + SQUARE, 0)) + at(facts, (slot, words + SQUARE))
    return multiply_add(convert(dot, np.float32), scale, squares)


Screen: TypeAlias = FloatScreen | ByteScreen


@by_kind
def fill_tile(
    screen: Screen, norm: Norm, table: Table, rows: Labels, start: int, batch: Batch
) -> Vector:
    """Load the rows listed from `start`, one to a lane. Returns their lengths and radii.

    The list must go on for a batch more, which is fetched ahead.
    """


@by_kind
def estimate(screen: Screen, norm: Norm, tile: Singles, columns: int, slot: int) -> Vector:
    """The tile's estimated scores against the four centers from `slot`."""


def words_for(columns: int) -> int:
    return padded(padded(columns, STRIP) // 4 + 3, STRIP)


@kernel
def stage_rows(table: Table, rows: Labels, frame: Frame, staged: Singles) -> None:
    for position in range(len(rows)):
        stage(table, rows[position], frame, staged, position)


@kernel
def round_to_bytes(
    table: Table,
    frame: Frame,
    first: int,
    last: int,
    limit: int,
    zero: int,
    staged: Singles,
    cells: Array,
    facts: Singles,
) -> None:
    """Round rows to whole numbers within `limit` of `zero`. `cells` and `facts` share memory."""
    columns, words = len(frame.origin), facts.shape[1]
    for row in range(first, last):
        stage(table, row, frame, staged, 0)
        peak = strip_of(np.float32(UNDERFLOW))
        for column in range(0, columns, STRIP):
            peak = larger(absolute(load_strip(staged, (0, column))), peak)
        scale = np.float32(lane_max(peak) / limit)
        inverse = np.float32(1) / scale
        squares = errors = strip_of(0.0)
        for column in range(0, columns, STRIP):
            scaled = load_strip(staged, (0, column)) * inverse
            whole = nearest_whole(scaled)
            store(cells, (row, column), convert(convert(whole, np.int32) + zero, np.int8))
            squares += convert(whole * whole, np.float64)
            errors += convert((scaled - whole) * (scaled - whole), np.float64)
        length = scale * np.sqrt(lane_sum(squares))
        radius = scale * np.sqrt(lane_sum(errors)) + length * (DOT_RADIUS + FLOAT_RADIUS)
        facts[row, words + SCALE] = scale
        facts[row, words + SQUARE] = length * length
        facts[row, words + RADIUS] = radius * (1 + FLOAT_RADIUS) + UNDERFLOW
