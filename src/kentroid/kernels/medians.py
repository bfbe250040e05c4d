"""Weighted medians of each cluster's columns."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.shuffles import load_column, store_packed
from kentroid.kernels.table import Table, weight_of
from kentroid.kernels.vectors import (
    absolute,
    at,
    bits,
    convert,
    count_bits,
    lane_numbers,
    lane_sum,
    larger,
    load,
    load_strip,
    prefetch,
    smaller,
    store,
    strip_of,
    where,
)

LOOK_AHEAD = 24
FEW_CLUSTERS = 16  # up to here, a vector pass for each beats one plain pass for all


class Members(NamedTuple):
    rows: Labels  # row numbers, cluster after cluster, then a strip of any
    starts: Array  # (k + 1,) int64


@kernel
def list_members(weights: Floats, labels: Labels, rows: Labels, next_free: Array) -> None:
    """Write each row of some weight at its cluster's `next_free` place, unless that is negative.

    Labels are padded to whole batches with -1, and `rows` has a batch to spare.
    """
    if len(weights) == 0 and len(next_free) <= FEW_CLUSTERS:
        for cluster in range(len(next_free)):
            place = next_free[cluster]
            for row in range(0, len(labels) if place >= 0 else 0, LANES):
                batch = load(labels, row)
                store_packed(rows, place, bits(batch == cluster), lane_numbers(batch) + row)
                place += count_bits(bits(batch == cluster))
        return
    for row in range(len(labels)):
        label = at(labels, row)
        if label >= 0 and at(next_free, label) >= 0 and (len(weights) == 0 or weights[row] > 0):
            place = np.uint64(at(next_free, label))
            rows[place], next_free[np.uint32(label)] = row, place + np.uint64(1)


@kernel
def find_medians(
    table: Table,
    members: Members,
    jobs: Array,
    values: Floats,
    weights: Floats,
    guesses: Floats,
    centers: Floats,
    scores: Floats,
) -> None:
    """Do each job, a (cluster, first column). A column with no cells keeps its center's value.

    Each job's score is its cells' weighted distance from the guesses.
    `values` is scratch with a line for each column of a job, and `weights` one more such line.
    """
    cells, rows = table.cells, members.rows
    for job in range(len(jobs)):
        cluster, first = jobs[job, 0], jobs[job, 1]
        width = min(len(values), cells.shape[1] - first)
        start, stop = members.starts[cluster], members.starts[cluster + 1]
        # A strip of rows at a time, so that each line is written a whole cache line at once.
        for member in range(start, stop, STRIP):
            for ahead in range(member + LOOK_AHEAD, min(member + LOOK_AHEAD + STRIP, stop)):
                for column in range(first, first + width - 1, STRIP):
                    prefetch(cells, (at(rows, ahead), column))
                prefetch(cells, (at(rows, ahead), first + width - 1))
            for line in range(width):
                strip = convert(load_column(cells, rows, member, first + line), np.float64)
                store(values, (line, member - start), strip)
        for line in range(width):
            if len(weights):
                for member in range(start, stop):
                    weights[member - start] = weight_of(table, at(rows, member))
            count = stop - start
            if table.gaps:
                count = _keep_between(values[line], weights, count, -np.inf, np.inf)
            scores[job] += _distance(values[line], weights, count, guesses[cluster, first + line])
            if count:
                centers[cluster, first + line] = _median(
                    values[line], weights, count, guesses[cluster, first + line]
                )


@step
def _median(values: Floats, weights: Floats, count: int, guess: float) -> float:
    """Quickselect by weight, which uses up its arrays. An even split gives the midpoint.

    The guess is the first pivot: a median seldom moves far, and on whole numbers seldom at all.
    """
    left = _weigh(values, weights, count, np.inf)[0] if len(weights) else np.float64(count)
    half, passed, ceiling, pivot, guessing = left / 2, 0.0, np.inf, guess, True
    while True:
        below, up_to = _weigh(values, weights, count, pivot)
        if guessing and below == half:
            pass  # the midpoint needs the next value up, which a guess need not be
        elif below > 0 and passed + below >= half:
            ceiling, left = pivot, below
            count = _keep_between(values, weights, count, -np.inf, pivot)
        elif passed + up_to > half:
            return pivot
        else:
            passed, left = passed + up_to, left - up_to
            count = _keep_between(values, weights, count, pivot, np.inf)
            if passed == half or count == 0:
                for position in range(count):
                    ceiling = smaller(values[position], ceiling)
                return pivot / 2 + ceiling / 2 if ceiling < np.inf else pivot
        pivot, guessing = _pivot(values, count, (half - passed) / left), False


@inline
def _pivot(values: Floats, count: int, share: float) -> float:
    """A value likely to be close to the one with this share of the weight below it."""
    # Scattered picks, so that sorted or periodic columns are no slower.
    state, picks = count, 3 if 0.25 < share < 0.75 else 8
    low, high, middle = np.inf, -np.inf, 0.0
    for _ in range(picks):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        value = at(values, state * count >> 31)
        middle = larger(low, smaller(high, value))
        low, high = smaller(value, low), larger(value, high)
    return middle if picks == 3 else low if share < 0.5 else high


@inline
def _distance(values: Floats, weights: Floats, count: int, point: float) -> float:
    total = strip_of(0.0)
    for position in range(0, count, STRIP):
        gaps = absolute(load_strip(values, position) - point)
        gaps = gaps * load_strip(weights, position) if len(weights) else gaps
        total += where(lane_numbers(gaps) < count - position, gaps, 0.0)
    return lane_sum(total)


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
