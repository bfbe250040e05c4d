"""Each cluster's sums, kept up to date from the rows that moved."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.atomics import announce
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.marks import ROWS_AHEAD, Marks, fetch_batch
from kentroid.kernels.memory import SPACING, array_at, borrow, give_back
from kentroid.kernels.shuffles import store_packed
from kentroid.kernels.table import Table, fetch_early, strip_at, weight_of
from kentroid.kernels.team import (
    LONGEST_TASK,
    WORTH_A_TASK,
    Team,
    job_of,
    share,
    span_of,
    tasks_for,
)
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
    smaller,
    store,
    strip_of,
    where,
)

BLOCK = 8192
LINES_AHEAD = 64
WEIGHT, COUNT = 0, 1
MOST_STRIPES = 16
STRIPE_CELLS = 2**21  # in all of them together
ROWS_A_CLUSTER = 16  # at least, in a stripe, for it to be worth clearing and merging
# A sum that falls this far below its peak has lost as much of its precision.
WORN = 2.0**-16
LISTED_BYTES = 4 * (BLOCK + 2 * SPACING)


class Sums(NamedTuple):
    origin: Floats  # (columns,), padded to whole strips: subtracted from every row
    cells: Floats  # (k, columns), padded
    present: Floats  # like `cells`: the weight behind each sum. No columns when there are no gaps.
    squares: Floats  # (k, STRIP): partial sums of the cells' weighted squares
    tallies: Floats  # (k, STRIP): WEIGHT, and the COUNT of rows that have any


class Ledger(NamedTuple):
    table: Table  # the rows as the center rule sees them
    marks: Marks
    sums: Sums
    peaks: Floats  # (k, 2): the most that a cluster's largest sum, and its weight, have been


@kernel
def sum_afresh(team: Team, ledger: Ledger) -> None:
    _add(team, ledger, len(ledger.table.cells), True)


@inline
def keep_up(team: Team, ledger: Ledger, moved: int) -> bool:
    """Take in the latest pass's moves. Returns whether that meant summing every row afresh."""
    # A move costs two updates, so past this many a fresh sum is quicker.
    afresh = 3 * moved >= len(ledger.table.cells)
    while _add(team, ledger, len(ledger.table.cells) if afresh else moved, afresh):
        afresh = True
    return afresh


@step
def _add(team: Team, ledger: Ledger, count: int, every_row: bool) -> bool:
    """Returns whether a huge value or weight has passed through a sum and taken its precision.

    Rows are summed in stripes that depend on the data alone and are merged in order, so that any
    number of threads gives the same bytes.
    """
    sums, (k, width) = ledger.sums, ledger.sums.cells.shape
    work = len(ledger.table.cells) // 8 + count * (width + (12 if every_row else 60))
    most = smaller(count // (ROWS_A_CLUSTER * k), STRIPE_CELLS // (k * width))
    stripes = 1
    while 2 * stripes <= smaller(most, smaller(work // WORTH_A_TASK, MOST_STRIPES)):
        stripes *= 2
    # Where there are too few stripes to go round, threads share one by cluster.
    shares = smaller((tasks_for(team, work) + stripes - 1) // stripes, k)
    shares = larger(shares, smaller(work // (stripes * LONGEST_TASK) + 1, k))
    size = _sums_at(0, sums)[1]
    address, loan = borrow((stripes - 1) * size + team.threads * LISTED_BYTES)
    striping = _Striping(address + team.threads * LISTED_BYTES, size, stripes)
    share(team, job_of(_Adding(ledger, every_row, striping, shares, address)), stripes * shares)
    worn, tasks = array_at(address, (1,), np.int64)[0], tasks_for(team, k * width * stripes)
    worn[0] = 0
    share(team, job_of(_Merging(ledger, every_row, striping, tasks, worn)), tasks)
    is_worn = worn[0] != 0
    give_back(loan)
    return is_worn


class _Striping(NamedTuple):
    """The first stripe adds to the sums themselves, and the others to copies of this size."""

    address: int
    size: int
    stripes: int


@step
def _sums_at(address: int, like: Sums) -> tuple[Sums, int]:
    cells, end = array_at(address, like.cells.shape, np.float64)
    present, end = array_at(end, like.present.shape, np.float64)
    squares, end = array_at(end, like.squares.shape, np.float64)
    tallies, end = array_at(end, like.tallies.shape, np.float64)
    return Sums(like.origin, cells, present, squares, tallies), end


@inline
def _stripe(sums: Sums, striping: _Striping, stripe: int) -> Sums:
    return _sums_at(striping.address + (stripe - 1) * striping.size, sums)[0] if stripe else sums


class _Adding(NamedTuple):
    ledger: Ledger
    every_row: bool
    striping: _Striping
    shares: int
    listed_address: int

    def run(self, worker: int, task: int) -> None:
        (table, marks, total, _), every_row, striping, shares, address = self
        stripe, n_rows = task // shares, len(table.cells)
        first, last = span_of(stripe, striping.stripes, (n_rows + LANES - 1) // LANES)
        clusters = span_of(task % shares, shares, len(total.cells))
        sums = _stripe(total, striping, stripe)
        if stripe or every_row:
            for array in _arrays_of(sums):
                for cluster in range(clusters[0], clusters[1]):
                    for column in range(0, array.shape[1], STRIP):
                        store(array, (cluster, column), strip_of(0.0))
        listed = array_at(address + worker * LISTED_BYTES, (BLOCK + LANES,), np.int32)[0]
        rows = first * LANES, smaller(last * LANES, n_rows)
        _add_moves(table, marks, every_row, rows, clusters, sums, listed)


class _Merging(NamedTuple):
    ledger: Ledger
    every_row: bool
    striping: _Striping
    tasks: int
    worn: Array  # (1,) int64

    def run(self, worker: int, task: int) -> None:
        (_, _, total, peaks), every_row, striping, tasks, worn = self
        first, last = span_of(task, tasks, len(peaks))
        for stripe in range(1, striping.stripes):
            part = _stripe(total, striping, stripe)
            for which, array in enumerate(_arrays_of(total)):
                addition = _arrays_of(part)[which]
                for cluster in range(first, last):
                    for column in range(0, array.shape[1], STRIP):
                        index = cluster, column
                        store(array, index, load_strip(array, index) + load_strip(addition, index))
        for cluster in range(first, last):
            sizes = strip_of(0.0)
            for column in range(0, len(total.origin), STRIP):
                sizes = larger(absolute(load_strip(total.cells, (cluster, column))), sizes)
            for which, size in enumerate((lane_max(sizes), total.tallies[cluster, WEIGHT])):
                peak = size if every_row else larger(size, peaks[cluster, which])
                peaks[cluster, which] = peak
                if size < WORN * peak:
                    announce(worn, 0, 1)


@inline
def _arrays_of(sums: Sums) -> tuple[Floats, ...]:
    return sums.cells, sums.present, sums.squares, sums.tallies


@inline
def _add_moves(
    table: Table,
    marks: Marks,
    every_row: bool,
    rows: tuple[int, int],
    clusters: tuple[int, int],
    sums: Sums,
    listed: Labels,
) -> None:
    """For a range of rows and one of clusters, take moved rows from one sum and add to another.

    With `every_row`, all rows are new and come from nowhere. The rows start on a batch.
    """
    for start in range(rows[0], rows[1], BLOCK):
        stop = min(start + BLOCK, rows[1])
        count = 0
        for row in range(start, stop, LANES):
            chosen = -1 if every_row else at(marks.moved, row // LANES)
            if chosen:
                fetch_batch(marks.labels, row + ROWS_AHEAD)
                fetch_batch(marks.previous, row + ROWS_AHEAD)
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
