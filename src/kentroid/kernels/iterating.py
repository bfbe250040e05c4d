"""Labeling dense rows and, while nothing happens that needs Python, iterating on."""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.compiling import by_kind, inline, kernel, step
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.directions import make_unit
from kentroid.kernels.memory import array_at, borrow, give_back
from kentroid.kernels.norms import Norm
from kentroid.kernels.table import Table, bare_table, strip_at
from kentroid.kernels.team import Team, cancelled, job_of, share, span_of, tasks_for
from kentroid.kernels.totals import COUNT, WEIGHT, Ledger, Sums, keep_up
from kentroid.kernels.vectors import (
    Vector,
    at,
    lane_sum,
    load_strip,
    lowest_bit,
    store_part,
    strip_of,
)

# Below this share of the terms it is the difference of, a cost has too few good digits.
CANCELLED = 1e-6
MEAN_CYCLES = 2  # for a cell


class Pace(NamedTuple):
    """How Lloyd's algorithm steps, and when it stops. Python and kernels both go by this."""

    max_iter: int
    least_movement: float = 0.0  # the centers' total squared movement
    least_gain: float = -np.inf  # as a share of the cost
    goal: float = np.inf  # a cost that must stay within reach, at the latest gain
    # Under 2, moving centers past their means still lowers a Euclidean cost, and in fewer steps.
    stretch: float = 1.0

    def goes_on(
        self, iteration: int, moved: int, cost: float, gain: float, movement: float
    ) -> bool:
        left = self.max_iter - iteration
        return (
            left > 0
            and cost > 0
            and (moved > 0 or self.stretch != 1)
            and movement > self.least_movement
            and gain > self.least_gain * cost
            and cost - gain * left <= self.goal
        )


class Course(NamedTuple):
    """The iterations that may follow a pass: as many as `log` has room for."""

    pace: Pace
    iteration: int  # the latest before them, and
    cost: float  # its cost
    log: Floats  # (iterations, 2): rows moved, and the cost
    centers: Floats  # which they move
    squares: float  # of all the rows, weighted, about the sums' origin
    cost_factor: float  # these three as in the metric
    unit_length: bool
    centered: bool


NO_COURSE = Course(Pace(0), 0, 0.0, np.empty((0, 2)), np.empty((0, 0)), 0.0, 1.0, False, False)
NO_COPIES = np.empty(0, np.int64)


@by_kind
def label_rows(scan: Any, team: Team, norm: Norm, table: Table, centers: Floats) -> Any:
    """Give each row its nearest center, or -1 if no score is finite. Counts moves, and those."""


@by_kind
def goes_on(pace: Pace, iteration: int, moved: int, cost: float, gain: float, shift: float) -> Any:
    """Whether another iteration should follow this one."""


@kernel
def iterate(
    team: Team,
    norm: Norm,
    table: Table,
    scan: Any,
    prepared: Floats,
    ledger: Ledger,
    copies: Array,
    course: Course,
) -> tuple[int, int, int, int]:
    """Label the rows by the `prepared` centers, keep up any sums, and follow the course.

    It ends just after a pass. Returns that pass's moves, counted in `copies` of each row if there
    are any; its unlabeled rows; the iterations logged; and 1 or 0 for whether the sums are fresh,
    or -1 if they are unchanged.
    """
    logged, last_cost, fresh = 0, course.cost, -1
    while True:
        moved, unlabeled = label_rows(scan, team, norm, table, prepared)
        if cancelled(team):
            return 0, 0, 0, 0
        if moved and len(ledger.peaks):
            fresh = int(keep_up(team, ledger, moved))
        if len(copies):
            moved = _copies_moved(ledger.marks.moved, copies)
        if unlabeled or logged == len(course.log):
            return moved, unlabeled, logged, fresh
        cost = _move_on(team, ledger.sums, prepared, course, logged, moved, last_cost)
        if cost < 0:
            return moved, unlabeled, logged, fresh
        course.log[logged, 0], course.log[logged, 1] = moved, cost
        logged, last_cost = logged + 1, cost


@inline
def _copies_moved(moved: Array, copies: Array) -> int:
    total = 0
    for batch in range(len(moved)):
        lanes = at(moved, batch)
        while lanes:
            total += at(copies, batch * LANES + lowest_bit(lanes))
            lanes &= lanes - 1
    return total


@step
def _move_on(
    team: Team, sums: Sums, prepared: Floats, course: Course, logged: int, moved: int, last: float
) -> float:
    """Move the centers and return the cost that they had, or -1 to leave this one to Python."""
    k, tasks = len(prepared), tasks_for(team, prepared.size * MEAN_CYCLES)
    address, loan = borrow(16 * k)
    terms = array_at(address, (k, 2), np.float64)[0]
    share(team, job_of(_Measuring(sums, course.centers, prepared, terms, tasks)), tasks)
    score, movement = course.squares, 0.0
    for cluster in range(k):
        score += terms[cluster, 0] if sums.tallies[cluster, COUNT] else np.nan
        movement += terms[cluster, 1]
    give_back(loan)
    cost, iteration = score * course.cost_factor, course.iteration + logged + 1
    known = CANCELLED * course.squares < score < np.inf
    if not (known and goes_on(course.pace, iteration, moved, cost, last - cost, movement)):
        return -1.0
    share(team, job_of(_Moving(sums, course, prepared, tasks)), tasks)
    return cost


class _Measuring(NamedTuple):
    sums: Sums
    centers: Floats
    prepared: Floats
    terms: Floats  # (k, 2): what a cluster adds to the rows' squares, and its center's movement
    tasks: int

    def run(self, worker: int, task: int) -> None:
        sums, terms = self.sums, self.terms
        centers, prepared = bare_table(self.centers), bare_table(self.prepared)
        first, last = span_of(task, self.tasks, len(terms))
        for cluster in range(first, last):
            scores = shifts = strip_of(0.0)
            for column in range(0, len(sums.origin), STRIP):
                offset = strip_at(prepared, cluster, column) - load_strip(sums.origin, column)
                total = load_strip(sums.cells, (cluster, column))
                scores += offset * (offset * sums.tallies[cluster, WEIGHT] - total * 2.0)
                shift = _mean(sums, cluster, column) - strip_at(centers, cluster, column)
                shifts += shift * shift
            terms[cluster, 0], terms[cluster, 1] = lane_sum(scores), lane_sum(shifts)


class _Moving(NamedTuple):
    sums: Sums
    course: Course
    prepared: Floats  # the course's centers themselves, unless they are scaled to unit length
    tasks: int

    def run(self, worker: int, task: int) -> None:
        sums, course, prepared, tasks = self
        first, last = span_of(task, tasks, len(prepared))
        for cluster in range(first, last):
            _write_next(sums, course, cluster, prepared)
            if course.unit_length:
                if make_unit(prepared, cluster, course.centered, prepared):
                    _write_next(sums, course, cluster, course.centers)
                else:  # its rows cancel out, so it stays
                    make_unit(course.centers, cluster, course.centered, prepared)


@step
def _write_next(sums: Sums, course: Course, cluster: int, out: Floats) -> None:
    centers, columns, stretch = bare_table(course.centers), out.shape[1], course.pace.stretch
    for column in range(0, columns, STRIP):
        values = _mean(sums, cluster, column)
        if stretch != 1:
            current = strip_at(centers, cluster, column)
            values = current + (values - current) * stretch
        store_part(out, (cluster, column), columns - column, values)


@inline
def _mean(sums: Sums, cluster: int, column: int) -> Vector:
    total = load_strip(sums.cells, (cluster, column))
    return total / sums.tallies[cluster, WEIGHT] + load_strip(sums.origin, column)
