"""The rounded screen: Euclidean estimates from rows kept as one or two bytes a cell.

A row x is rounded to x' and a center c to c', leaving rests e and f that are perpendicular to them.
So the squared distance differs from |x' - c'|^2 by |e - f|^2 - 2 c'.e - 2 x'.f, and c' counts there
only for its part across x', which is no longer than c' or than x' - c'. Likewise x'.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Labels, Singles, Span
from kentroid.kernels.compiling import inline
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.dots import RUN_WORDS, add_dot, negated, whole_total
from kentroid.kernels.frames import Frame
from kentroid.kernels.memory import array_at
from kentroid.kernels.norms import Norm
from kentroid.kernels.rounding import (
    BYTE_OFFSET,
    OFFSET_WORD,
    RADIUS,
    SCALE,
    SQUARE,
    Rounded,
    fact,
    in_bytes,
    in_runs,
    round_point,
)
from kentroid.kernels.screens import UNDERFLOW, Batch, bytes_a_row, stage
from kentroid.kernels.shuffles import transpose
from kentroid.kernels.table import Table
from kentroid.kernels.vectors import (
    Vector,
    at,
    cells_a_line,
    convert,
    lane,
    lane_sum,
    lanes_of,
    larger,
    load,
    multiply_add,
    prefetch,
    reinterpret,
    smaller,
    square_root,
)

# Times (|x| + |c|)^2: more than the float32 rounding in the frame, the scales and the estimate.
DOT_ERROR = 2.0**-20

# Of the centers in a group, the greatest of each of these. The last is radius over length.
GROUP_LENGTH, GROUP_RADIUS, GROUP_RELATIVE_RADIUS = 0, 1, 2


class Slots(NamedTuple):
    """The centers by slot. Spare slots are infinitely far."""

    rounded: Rounded
    staged: Singles  # before rounding, padded to whole batches of columns
    offsets: Labels  # (runs, slots): undoes the offset that makes rows of bytes unsigned
    factors: Singles  # (slots,): -2 times the scale, and
    squares: Singles  # the squared length, where the scan reads them quickest
    groups: Singles  # (groups, 3)


class RoundedScreen(NamedTuple):
    frame: Frame
    rows: Rounded  # or none, if they are not to be kept
    rows_ready: bool  # or else the first pass rounds each block just before it scans it
    slots: Slots
    cell_words: int  # that hold any cell

    def place_center(self, centers: Table, label: int, slot: int) -> None:
        points, staged, offsets, factors, squares, _ = self.slots
        stage(centers, label, self.frame, staged, slot)
        round_point(staged, slot, len(self.frame.origin), False, points, slot)
        for run in range(len(offsets) if in_bytes(points) else 0):
            total = lanes_of(np.int32(0))
            for word in range(_words_in_run(self, run)):
                center = lanes_of(at(points.words, (slot, run * RUN_WORDS + word)))
                total = add_dot(points.cells, total, lanes_of(OFFSET_WORD), center)
            offsets[run, slot] = lane(negated(points.cells, total), 0)
        factors[slot], squares[slot] = -2 * fact(points, slot, SCALE), fact(points, slot, SQUARE)

    def sum_up_groups(self, k: int, size: int) -> None:
        points, groups = self.slots.rounded, self.slots.groups
        for slot in range(k):
            length, radius = square_root(fact(points, slot, SQUARE)), fact(points, slot, RADIUS)
            relative = radius / larger(length - radius, radius * 2.0**-20)
            for which, value in enumerate((length, radius, relative)):
                most = groups[slot // size, which] if slot % size else value
                groups[slot // size, which] = larger(value, most)

    def bytes_a_row(self) -> int:
        return 0 if len(self.rows.words) else 4 * self.rows.words.shape[1]

    def for_block(self, table: Table, block: Span, passes: int, batch: Batch, spare: int) -> Any:
        rows, (start, stop) = self.rows, block
        if not len(rows.words):  # views in which only the block's rows exist
            place, words = spare - start * bytes_a_row(self), rows.words.shape[1]
            rows = Rounded(
                array_at(place, (stop, words), np.int32)[0],
                array_at(place, (stop, rows.cells.shape[1]), rows.cells.dtype)[0],
                array_at(place, (stop, words), np.float32)[0],
            )
        if not (len(self.rows.words) and (self.rows_ready or passes)):
            for row in range(start, stop):
                stage(table, row, self.frame, batch.staged, 0)
                round_point(batch.staged, 0, len(self.frame.origin), True, rows, row)
        return RoundedScreen(self.frame, rows, True, self.slots, self.cell_words)

    def fill_tile(
        self, norm: Norm, table: Table, rows: Labels, start: int, batch: Batch
    ) -> tuple[Vector, Vector]:
        words = self.rows.words.shape[1]
        for word in range(0, words, STRIP):
            if word % cells_a_line(self.rows.words) == 0:
                for ahead in range(LANES, 2 * LANES):
                    prefetch(self.rows.words, (at(rows, start + ahead), word))
            transpose(self.rows.words, rows, start, word, batch.tile)
        length = square_root(load(batch.tile, (words + SQUARE, 0)))
        return length, load(batch.tile, (words + RADIUS, 0))

    def estimate(self, norm: Norm, tile: Singles, slot: int) -> tuple[Vector, ...]:
        words, last = self.slots.rounded.words, len(self.slots.offsets) - 1
        first, second, third, fourth = _run_dots(self, tile, slot, last, _words_in_run(self, last))
        for run in range(last if in_runs(self.rows) else 0):
            more = _run_dots(self, tile, slot, run, RUN_WORDS)
            first, second = first + more[0], second + more[1]
            third, fourth = third + more[2], fourth + more[3]
        scale = load(tile, (words.shape[1] + SCALE, 0))
        square = load(tile, (words.shape[1] + SQUARE, 0))
        return (
            _score_from_dot(self.slots, first, scale, square, slot),
            _score_from_dot(self.slots, second, scale, square, slot + 1),
            _score_from_dot(self.slots, third, scale, square, slot + 2),
            _score_from_dot(self.slots, fourth, scale, square, slot + 3),
        )

    def interval(
        self, norm: Norm, group: int, length: Vector, radius: Vector, score: Vector, share: float
    ) -> tuple[Vector, Vector]:
        # The center is no longer than the row and the distance together, which keeps one outlying
        # center from blurring its whole group.
        reach = square_root(score) * (1.002 + share) + length * 0.002
        groups = self.slots.groups
        center_length = smaller(length + reach, at(groups, (group, GROUP_LENGTH)))
        center_radius = smaller(
            (length + reach + radius) * at(groups, (group, GROUP_RELATIVE_RADIUS)),
            at(groups, (group, GROUP_RADIUS)),
        )
        across = radius * smaller(center_length, reach) + center_radius * smaller(length, reach)
        rest, span = radius + center_radius, length + center_length
        error = across * 2.0 + rest * rest * 3.0 + span * span * DOT_ERROR + score * share
        return square_root(larger(score - error, 0.0)), square_root(score + error)

    def compare(self, row: int, slot: int, other: int) -> float:
        """Against unrounded centers c and d, the row's rest e shifts the lead by only 2 e.(c - d).

        That settles most close calls without going to memory for the row itself.
        """
        rows, centers, staged = self.rows, self.slots.rounded, self.slots.staged
        if not in_bytes(rows):  # shorts leave few close calls, and none it can settle
            return 0.0
        dots = gaps = lanes_of(np.float32(0))
        for column in range(0, staged.shape[1], LANES):
            whole = convert(load(rows.cells, (row, column)) + BYTE_OFFSET, np.float32)
            gap = load(staged, (slot, column)) - load(staged, (other, column))
            dots, gaps = multiply_add(gap, whole, dots), multiply_add(gap, gap, gaps)
        first, second = fact(centers, slot, SQUARE), fact(centers, other, SQUARE)
        lead = first - second - 2 * fact(rows, row, SCALE) * lane_sum(dots)
        # A center's squared length is that of its rounded form and of its rest together.
        rest = larger(fact(centers, slot, RADIUS), fact(centers, other, RADIUS))
        span = fact(rows, row, SQUARE) + 2 * (first + second)
        rounding = (staged.shape[1] // LANES + 32) * DOT_ERROR / 4 * span + UNDERFLOW**2
        error = 2.01 * fact(rows, row, RADIUS) * square_root(lane_sum(gaps)) + rest**2 + rounding
        return lead if abs(lead) > error else 0.0


@inline
def _words_in_run(screen: RoundedScreen, run: int) -> int:
    left = larger(screen.cell_words - run * RUN_WORDS, 1)  # saying so spares the code for none
    return smaller(left, RUN_WORDS) if in_runs(screen.rows) else left


@inline
def _run_dots(
    screen: RoundedScreen, tile: Singles, slot: int, run: int, count: int
) -> tuple[Vector, ...]:
    """The tile's dot products with four centers, over one run of words."""
    (words, cells, _), offsets = screen.slots.rounded, screen.slots.offsets
    first = second = third = fourth = lanes_of(np.int32(0))
    if in_bytes(screen.rows):
        first, second = lanes_of(at(offsets, (run, slot))), lanes_of(at(offsets, (run, slot + 1)))
        third = lanes_of(at(offsets, (run, slot + 2)))
        fourth = lanes_of(at(offsets, (run, slot + 3)))
    for step in range(count):
        word = run * RUN_WORDS + step
        values = reinterpret(load(tile, (word, 0)), np.int32)
        first = add_dot(cells, first, values, lanes_of(at(words, (slot, word))))
        second = add_dot(cells, second, values, lanes_of(at(words, (slot + 1, word))))
        third = add_dot(cells, third, values, lanes_of(at(words, (slot + 2, word))))
        fourth = add_dot(cells, fourth, values, lanes_of(at(words, (slot + 3, word))))
    first, second = whole_total(cells, first), whole_total(cells, second)
    return first, second, whole_total(cells, third), whole_total(cells, fourth)


@inline
def _score_from_dot(slots: Slots, dot: Vector, scale: Vector, square: Vector, slot: int) -> Vector:
    factor, squares = scale * at(slots.factors, slot), square + at(slots.squares, slot)
    return multiply_add(convert(dot, np.float32), factor, squares)
