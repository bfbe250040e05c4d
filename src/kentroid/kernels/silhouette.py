"""Sums of the distances between rows, cluster by cluster. Each pair is measured once."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import LANES
from kentroid.kernels.norms import Norm, fold_quickly, length_of
from kentroid.kernels.table import Table, cell_of, weight_of
from kentroid.kernels.vectors import Vector, at, convert, lane, lane_sum, lanes_of, load

ROWS_AT_ONCE = 4


class Clusters(NamedTuple):
    order: Indices  # row numbers, sorted by cluster; a *place* is a position in this
    ends: Indices  # the place after each cluster's last
    weights: Floats  # each cluster's total


class Scratch(NamedTuple):
    """One task's memory. A block is some places of one cluster, and a tile a vector of others.

    Both hold (cell - origin) * scale, in float32 or float64.
    """

    origin: Floats  # (columns,)
    scale: float
    block: Array  # (a multiple of ROWS_AT_ONCE, columns)
    block_weights: Floats
    tile: Array  # (columns, LANES)
    tile_weights: Floats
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
    _, _, block, block_weights, tile, tile_weights, sums, totals = scratch
    order = clusters.order
    for row in range(len(block)):
        block_weights[row] = _gather(table, order, first + row, last, scratch, block[row])

    begin = first
    for other in range(cluster, len(clusters.ends)):
        end = clusters.ends[other]
        for row in range(len(sums)):
            sums[row] = 0.0
        for start in range(begin, end, LANES):
            for slot in range(LANES):
                cells = tile[:, slot]
                tile_weights[slot] = _gather(table, order, start + slot, end, scratch, cells)
            tile_totals = lanes_of(0.0)
            for row in range(0, len(block), ROWS_AT_ONCE):
                a, b, c, d = _scores(norm, block, row, tile)
                tile_totals += _add(norm, as_length, a, scratch, row)
                tile_totals += _add(norm, as_length, b, scratch, row + 1)
                tile_totals += _add(norm, as_length, c, scratch, row + 2)
                tile_totals += _add(norm, as_length, d, scratch, row + 3)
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
def _gather(
    table: Table, order: Indices, place: int, end: int, scratch: Scratch, out: Array
) -> float:
    """Copy a place's row and return its weight. One past the end is the last again, with none."""
    row = at(order, min(place, end - 1))
    for column in range(len(out)):
        out[column] = (cell_of(table, row, column) - at(scratch.origin, column)) * scratch.scale
    return weight_of(table, row) if place < end else 0.0


@inline
def _scores(norm: Norm, block: Array, row: int, tile: Array) -> tuple[Vector, ...]:
    """Four rows at once, which share each load and keep enough sums in flight."""
    a = b = c = d = convert(lanes_of(0.0), tile.dtype)
    for column in range(len(tile)):
        cells = load(tile, (column, 0))
        a = fold_quickly(norm, a, cells - at(block, (row, column)))
        b = fold_quickly(norm, b, cells - at(block, (row + 1, column)))
        c = fold_quickly(norm, c, cells - at(block, (row + 2, column)))
        d = fold_quickly(norm, d, cells - at(block, (row + 3, column)))
    return a, b, c, d


@inline
def _add(norm: Norm, as_length: bool, scores: Vector, scratch: Scratch, row: int) -> Vector:
    """Add a row's distances from the tile to its sum, and return what the tile gets from it."""
    distances = convert(scores, np.float64)
    if as_length:
        distances = length_of(norm, distances)
    weighted = lane_sum(distances * load(scratch.tile_weights, 0))
    scratch.sums[row] = at(scratch.sums, row) + weighted
    return distances * at(scratch.block_weights, row)
