"""Weighted medians of each cluster's columns."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.shuffles import store_packed
from kentroid.kernels.table import Table, weight_of
from kentroid.kernels.vectors import (
    at,
    bits,
    count_bits,
    lane_sum,
    larger,
    load_strip,
    prefetch,
    smaller,
    store,
    strip_of,
    where,
)

LOOK_AHEAD = 12


class Members(NamedTuple):
    rows: Labels  # row numbers, cluster after cluster
    starts: Array  # (k + 1,) int64


@kernel
def list_members(weights: Floats, labels: Labels, rows: Labels, next_free: Array) -> None:
    """Write each row of some weight at its cluster's `next_free` place, unless that is negative."""
    for row in range(len(labels)):
        label = at(labels, row)
        if label >= 0 and next_free[label] >= 0 and (len(weights) == 0 or weights[row] > 0):
            rows[next_free[label]] = row
            next_free[label] += 1


@kernel
def find_medians(
    table: Table, members: Members, jobs: Array, values: Floats, weights: Floats, centers: Floats
) -> None:
    """Do each job, a (cluster, first column). A column with no cells keeps its center's value.

    `values` is scratch with a line for each column of a job, and `weights` one more such line.
    """
    cells, rows = table.cells, members.rows
    for job in range(len(jobs)):
        cluster, first = jobs[job, 0], jobs[job, 1]
        width = min(len(values), cells.shape[1] - first)
        start, stop = members.starts[cluster], members.starts[cluster + 1]
        for member in range(start, stop):
            ahead = at(rows, min(member + LOOK_AHEAD, stop - 1))
            for column in range(first, first + width, STRIP):
                prefetch(cells, (ahead, column))
            prefetch(cells, (ahead, first + width - 1))
            for line in range(width):
                values[line, np.uint64(member - start)] = at(
                    cells, (at(rows, member), first + line)
                )
        for line in range(width):
            if len(weights):
                for member in range(start, stop):
                    weights[member - start] = weight_of(table, at(rows, member))
            count = stop - start
            if table.gaps:
                count = _keep_between(values[line], weights, count, -np.inf, np.inf)
            if count:
                centers[cluster, first + line] = _median(values[line], weights, count)


@step
def _median(values: Floats, weights: Floats, count: int) -> float:
    """Quickselect by weight, which uses up its arrays. An even split gives the midpoint."""
    half = _weigh(values, weights, count, np.inf)[0] / 2 if len(weights) else count / 2
    passed, ceiling, state = 0.0, np.inf, 1
    while True:
        # Scattered picks, so that sorted or periodic columns are no slower.
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        a, b = values[(state * count) >> 31], values[((state ^ 0x2AAAAAAA) * count) >> 31]
        pivot = larger(smaller(a, b), smaller(larger(a, b), values[count >> 1]))
        below, up_to = _weigh(values, weights, count, pivot)
        if below > 0 and passed + below >= half:
            ceiling = pivot
            count = _keep_between(values, weights, count, -np.inf, pivot)
            continue
        if passed + up_to > half:
            return pivot
        passed += up_to
        count = _keep_between(values, weights, count, pivot, np.inf)
        if passed == half or count == 0:
            for position in range(count):
                ceiling = smaller(values[position], ceiling)
            return pivot / 2 + ceiling / 2 if ceiling < np.inf else pivot


@inline
def _weigh(values: Floats, weights: Floats, count: int, pivot: float) -> tuple[float, float]:
    """The weight below the pivot, and up to it."""
    store(values, count, strip_of(np.nan))
    below = up_to = strip_of(0.0)
    for position in range(0, count, STRIP):
        strip = load_strip(values, position)
        weight = load_strip(weights, position) if len(weights) else strip_of(1.0)
        below = where(strip < pivot, below + weight, below)
        up_to = where(strip <= pivot, up_to + weight, up_to)
    return lane_sum(below), lane_sum(up_to)


@step
def _keep_between(values: Floats, weights: Floats, count: int, low: float, high: float) -> int:
    store(values, count, strip_of(np.nan))
    kept = 0
    for position in range(0, count, STRIP):
        strip = load_strip(values, position)
        chosen = bits(low < strip) & bits(strip < high)
        store_packed(values, kept, chosen, strip)
        if len(weights):
            store_packed(weights, kept, chosen, load_strip(weights, position))
        kept += count_bits(chosen)
    return kept
