"""Screens: quick estimates of distance, each with a proven limit on its error.

A screen moves rows and centers into a frame (minus an origin, times a power of two) and rounds
them, which moves each by at most its *radius*. The float screen is here; it serves every norm.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Labels, Singles, Span
from kentroid.kernels.compiling import by_kind, inline, kernel
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.frames import Frame
from kentroid.kernels.norms import Norm, fold_quickly, length_of
from kentroid.kernels.shuffles import transpose
from kentroid.kernels.table import Table, fetch_early, strip_at
from kentroid.kernels.vectors import (
    Vector,
    at,
    convert,
    lanes_of,
    larger,
    load,
    load_strip,
    prefetch,
    smaller,
    store,
)

CENTERS_AT_ONCE = 4
# Coordinates are clipped to here, so squares stay finite. Clipping brings no two points further
# apart, so lower bounds survive it; upper bounds are trusted only well inside.
EDGE = 2.0**50
INSIDE = EDGE / 4
UNDERFLOW = 2.0**-55  # more than the distance lost to float32 squares too small to hold
FLOAT_RADIUS = 2.0**-21  # of a row's length: its own rounding, and that of a center near it


class Batch(NamedTuple):
    """Scratch space for the rows being scanned."""

    staged: Singles  # (LANES, columns), padded: the rows in the frame
    in_order: Labels  # 0 to LANES - 1
    tile: Singles  # (columns, LANES): one row in each lane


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
    columns: int

    def place_center(self, centers: Table, label: int, slot: int) -> None:
        stage(centers, label, self.frame, self.centers, slot)

    def sum_up_groups(self, k: int, size: int) -> None:
        pass

    def bytes_a_row(self) -> int:
        return 0

    def for_block(self, table: Table, block: Span, passes: int, batch: Batch, spare: int) -> Any:
        return self

    def fill_tile(
        self, norm: Norm, table: Table, rows: Labels, start: int, batch: Batch
    ) -> tuple[Vector, Vector]:
        if len(self.frame.origin) == STRIP:  # a loop of its own, as there is so little in it
            for lane in range(LANES):
                prefetch(table.cells, (at(rows, start + lane + 2 * LANES), 0))
                store(
                    batch.staged, (lane, 0), _framed(table, at(rows, start + lane), 0, self.frame)
                )
        else:
            for lane in range(LANES):
                fetch_early(table, at(rows, start + lane + LANES))
                stage(table, at(rows, start + lane), self.frame, batch.staged, lane)
        for column in range(0, len(self.frame.origin), STRIP):
            transpose(batch.staged, batch.in_order, 0, column, batch.tile)
        score = lanes_of(np.float32(0))
        for column in range(table.cells.shape[1]):
            score = fold_quickly(norm, score, load(batch.tile, (column, 0)))
        length = length_of(norm, score)
        return length, length * FLOAT_RADIUS + UNDERFLOW

    def estimate(self, norm: Norm, tile: Singles, slot: int) -> tuple[Vector, ...]:
        return estimate_floats(norm, tile, 0, self.columns, self.centers, slot)

    def interval(
        self, norm: Norm, group: int, length: Vector, radius: Vector, score: Vector, share: float
    ) -> tuple[Vector, Vector]:
        # The triangle inequality, and twice the float32 roundings in a sum over the columns.
        distance = length_of(norm, score)
        error = distance * (share + (self.columns + 16) * 2.0**-23) + radius
        return distance - error, distance + error

    def compare(self, row: int, slot: int, other: int) -> float:
        return 0.0


@inline
def estimate_floats(
    norm: Norm, tiles: Array, start: int, columns: int, centers: Array, slot: int
) -> tuple[Vector, ...]:
    """Scores of the tile at `tiles[start:]` against four centers."""
    first = second = third = fourth = lanes_of(tiles.dtype.type(0))
    for column in range(larger(columns, 1)):  # saying that it runs spares the code for when not
        values = load(tiles, (start + column, 0))
        first = fold_quickly(norm, first, values - at(centers, (slot, column)))
        second = fold_quickly(norm, second, values - at(centers, (slot + 1, column)))
        third = fold_quickly(norm, third, values - at(centers, (slot + 2, column)))
        fourth = fold_quickly(norm, fourth, values - at(centers, (slot + 3, column)))
    return first, second, third, fourth


@by_kind
def place_center(screen: Any, centers: Table, label: int, slot: int) -> None:
    """Put a center into a slot, in the screen's own form."""


@by_kind
def sum_up_groups(screen: Any, k: int, size: int) -> None:
    """Work out what the screen needs to know of each `size` slots, once all are filled."""


@by_kind
def bytes_a_row(screen: Any) -> Vector:
    """The scratch space that `for_block` needs."""


@by_kind
def for_block(screen: Any, table: Table, block: Span, passes: int, batch: Batch, spare: int) -> Any:
    """The screen, ready for a block after so many passes. It may keep rows at address `spare`."""


@by_kind
def fill_tile(
    screen: Any, norm: Norm, table: Table, rows: Labels, start: int, batch: Batch
) -> Vector:
    """Load the rows listed from `start`, one to a lane. Returns their lengths and radii.

    The list must go on for two batches more, which are fetched ahead.
    """


@by_kind
def estimate(screen: Any, norm: Norm, tile: Singles, slot: int) -> Vector:
    """The tile's estimated scores against the four centers from `slot`."""


@by_kind
def interval(
    screen: Any, norm: Norm, group: int, length: Vector, radius: Vector, score: Vector, share: float
) -> Vector:
    """The least and most distance to a center of the group whose estimate is near `score`.

    The estimate has lost up to `share` of itself since it was made. Both ends rise with it. A
    center within some distance has an estimate within the most for that distance's score.
    """


@by_kind
def compare(screen: Any, row: int, slot: int, other: int) -> Vector:
    """Positive if the row is surely nearer the other center, negative if the first, or else 0."""


@kernel
def stage_rows(table: Table, rows: Labels, frame: Frame, staged: Singles) -> None:
    for position in range(len(rows)):
        stage(table, rows[position], frame, staged, position)
