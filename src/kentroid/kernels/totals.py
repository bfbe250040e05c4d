"""Each cluster's sums, kept up to date from the rows that moved."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Floats, Labels
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.marks import Marks
from kentroid.kernels.shuffles import store_packed
from kentroid.kernels.table import Table, fetch_early, strip_at, weight_of
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    at,
    bits,
    count_bits,
    lane_max,
    lane_numbers,
    larger,
    load,
    load_strip,
    store,
    strip_of,
    where,
)

BLOCK = 8192
LINES_AHEAD = 64
WEIGHT, COUNT = 0, 1


class Sums(NamedTuple):
    origin: Floats  # (columns,), padded to whole strips: subtracted from every row
    cells: Floats  # (k, columns), padded
    present: Floats  # like `cells`: the weight behind each sum. Empty when there are no gaps.
    squares: Floats  # (k, STRIP): partial sums of the cells' weighted squares
    tallies: Floats  # (k, 2): WEIGHT, and the COUNT of rows that have any


@kernel
def add_moves(
    table: Table,
    marks: Marks,
    every_row: bool,
    rows: tuple[int, int],
    clusters: tuple[int, int],
    sums: Sums,
    listed: Labels,
) -> None:
    """For a range of rows and one of clusters, take moved rows from one sum and add to another.

    With `every_row`, all rows are new and come from nowhere. The rows start on a batch, and
    `listed` is scratch for a block and a batch.
    """
    for start in range(rows[0], rows[1], BLOCK):
        stop = min(start + BLOCK, rows[1])
        count = 0
        for row in range(start, stop, LANES):
            chosen = -1 if every_row else at(marks.moved, row // LANES)
            if chosen:
                labels = load(marks.labels, row)
                numbers = lane_numbers(labels) + row
                involved = _within(labels, clusters)
                if not every_row:
                    involved |= _within(load(marks.previous, row), clusters)
                chosen &= involved & bits(numbers < stop)
                store_packed(listed, count, chosen, numbers)
                count += count_bits(chosen)
        # Rows that follow one another need no fetching ahead.
        ahead = 0 if count == stop - start else LINES_AHEAD // (len(sums.origin) // STRIP + 1) + 1
        for position in range(min(ahead, count)):
            fetch_early(table, at(listed, position))
        for position in range(count):
            if ahead and position + ahead < count:
                fetch_early(table, at(listed, position + ahead))
            row = at(listed, position)
            weight = weight_of(table, row)
            if weight > 0:
                if clusters[0] <= at(marks.labels, row) < clusters[1]:
                    _add_row(table, row, weight, sums, at(marks.labels, row))
                if not every_row and clusters[0] <= at(marks.previous, row) < clusters[1]:
                    _add_row(table, row, -weight, sums, at(marks.previous, row))


@inline
def _within(labels: Vector, clusters: tuple[int, int]) -> int:
    return bits(clusters[0] <= labels) & bits(labels < clusters[1])


@kernel
def is_worn(sums: Sums, peaks: Floats, share: float) -> bool:
    """Whether a cluster's largest sum, or its weight, is under `share` of the peak it has had."""
    worn = False
    for cluster in range(len(peaks)):
        sizes = strip_of(0.0)
        for column in range(0, len(sums.origin), STRIP):
            sizes = larger(absolute(load_strip(sums.cells, (cluster, column))), sizes)
        for which, size in enumerate((lane_max(sizes), sums.tallies[cluster, WEIGHT])):
            peaks[cluster, which] = larger(size, peaks[cluster, which])
            worn |= size < share * peaks[cluster, which]
    return worn


@inline
def _add_row(table: Table, row: int, weight: float, sums: Sums, cluster: int) -> None:
    sums.tallies[np.uint32(cluster), WEIGHT] += weight
    sums.tallies[np.uint32(cluster), COUNT] += 1.0 if weight > 0 else -1.0
    squares = load_strip(sums.squares, (cluster, 0))
    for column in range(0, len(sums.origin), STRIP):
        index = (cluster, column)
        values = strip_at(table, row, column) - load_strip(sums.origin, column)
        if table.gaps:
            present = where(values == values, strip_of(weight), 0.0)
            store(sums.present, index, load_strip(sums.present, index) + present)
            values = where(values == values, values, 0.0)
        store(sums.cells, index, load_strip(sums.cells, index) + values * weight)
        squares += values * weight * values
    store(sums.squares, (cluster, 0), squares)
