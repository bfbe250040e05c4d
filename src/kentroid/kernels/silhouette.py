"""Sums of the distances between rows, cluster by cluster. Each pair is measured once."""

from typing import NamedTuple

from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import LANES
from kentroid.kernels.norms import Norm, fold_quickly, length_of
from kentroid.kernels.table import Table, cell_of, weight_of
from kentroid.kernels.vectors import Vector, at, lane, lane_sum, lanes_of, load


class Clusters(NamedTuple):
    order: Indices  # row numbers, sorted by cluster; a *place* is a position in this
    ends: Indices  # the place after each cluster's last
    weights: Floats  # each cluster's total


class Scratch(NamedTuple):
    """One task's memory. Both tables hold a row's cells and then its weight."""

    block: Floats  # (an even number of rows, columns + 1)
    tile: Floats  # (columns + 1, LANES)
    sums: Floats  # (rows of the block,)
    totals: Floats  # (places,)


@kernel
def sum_distances(
    norm: Norm,
    as_length: bool,
    table: Table,
    clusters: Clusters,
    cluster: int,
    first: int,
    last: int,
    scratch: Scratch,
    nearest: Floats,
) -> None:
    """Measure the block of one cluster's places `first:last` against every place from `first` on.

    A later place's total is its weighted distance to the block. The block's own totals are to the
    rest of their cluster, and its `nearest` is lowered to the mean distance to each later cluster.
    """
    block, tile, sums, totals = scratch
    columns = table.cells.shape[1]
    for row in range(len(block)):
        _gather(table, clusters.order, first + row, last, block[row])

    begin = first
    for other in range(cluster, len(clusters.ends)):
        end = clusters.ends[other]
        for row in range(len(sums)):
            sums[row] = 0.0
        for start in range(begin, end, LANES):
            for slot in range(LANES):
                _gather(table, clusters.order, start + slot, end, tile[:, slot])
            tile_weights, tile_totals = load(tile, (columns, 0)), lanes_of(0.0)
            for row in range(0, last - first, 2):
                upper, lower = _scores(norm, block, row, tile)
                if as_length:
                    upper, lower = length_of(norm, upper), length_of(norm, lower)
                sums[row] = at(sums, row) + lane_sum(upper * tile_weights)
                sums[row + 1] = at(sums, row + 1) + lane_sum(lower * tile_weights)
                tile_totals += upper * at(block, (row, columns))
                tile_totals += lower * at(block, (row + 1, columns))
            for slot in range(min(LANES, end - start)):
                totals[start + slot] = lane(tile_totals, slot)
        for row in range(last - first):
            if other == cluster:
                totals[first + row] = sums[row]
            else:
                nearest[first + row] = min(
                    nearest[first + row], sums[row] / clusters.weights[other]
                )
        begin = end


@inline
def _gather(table: Table, order: Indices, place: int, end: int, out: Floats) -> None:
    """A place past the end gets the last row again, with no weight."""
    row, columns = at(order, min(place, end - 1)), table.cells.shape[1]
    for column in range(columns):
        out[column] = cell_of(table, row, column)
    out[columns] = weight_of(table, row) if place < end else 0.0


@inline
def _scores(norm: Norm, block: Floats, row: int, tile: Floats) -> tuple[Vector, Vector]:
    """Two rows at once, which share each load and keep eight sums in flight."""
    upper = lower = lanes_of(0.0)
    for column in range(len(tile) - 1):
        cells = load(tile, (column, 0))
        upper = fold_quickly(norm, upper, cells - at(block, (row, column)))
        lower = fold_quickly(norm, lower, cells - at(block, (row + 1, column)))
    return upper, lower
