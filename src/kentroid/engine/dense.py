"""Rows held as one C-ordered float32 or float64 matrix."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from kentroid.engine.distances import quick_table, reference_table
from kentroid.engine.errors import InputError
from kentroid.engine.medians import Medians
from kentroid.engine.metrics import Metric, Rule, require_finite
from kentroid.engine.rows import Record, Rows, Ties
from kentroid.engine.scanner import Outcome, Scanner
from kentroid.engine.screening import reference_cycles
from kentroid.engine.threads import Workers, kernel_tasks
from kentroid.engine.totals import RunningTotals, Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.frames import Frame, frame_of
from kentroid.kernels.iterating import NO_COPIES, NO_COURSE, Course, Pace
from kentroid.kernels.norms import Norm, Squares
from kentroid.kernels.plain import OwnScores, score_own_centers
from kentroid.kernels.table import Table, table_of
from kentroid.kernels.team import LONGEST_TASK

COST_STRIPES = 64
LONGEST_COURSE = 10 * LONGEST_TASK  # so that progress is reported every second or so
MOST_LOGGED = 1024
FEW_CELLS = 2**14  # rows times centers times columns
NO_LABELS = np.empty(0, np.int32)
SMALLEST_SCORE = 1e-280  # squares below this are close to vanishing in float64


class DenseRows(Rows):
    """`memory` caps the bytes spent on labels, bounds and a screen; they get coarser to fit."""

    def __init__(
        self,
        cells: Array,
        metric: Metric,
        weights: Floats | None,
        workers: Workers,
        gaps: bool = False,
        dtype: Any = None,
        memory: float | None = None,
    ) -> None:
        super().__init__(cells.shape, metric, weights, workers, dtype or cells.dtype)
        self.gaps = gaps
        self.table = table_of(cells, weights, metric.preparation(cells, workers), gaps)
        self._memory = 0.7 * cells.nbytes + 12 * len(cells) + 2**24 if memory is None else memory
        self._k = 0
        self._copies = NO_COPIES  # that each row stands for, when counting those that moved
        self._known_cost: tuple[Floats | None, float | None] = None, None  # a by-product of medians
        self._running: RunningTotals | None = None

    def assign(self, centers: Array, once: bool = False) -> int:
        return self._iterate(centers, once, NO_COURSE).moved

    def hurry(self, centers: Floats, pace: Pace, last: Record) -> tuple[list[Record], int]:
        metric = self.metric
        if not self.descends or metric.rule is Rule.MEDIAN or self._running is None:
            return super().hurry(centers, pace, last)
        steps = min(pace.max_iter - last.iteration, LONGEST_COURSE / self._scanner.pass_cycles())
        log = np.empty((min(int(steps), MOST_LOGGED), 2))
        rules = metric.cost_factor(self.n_columns), metric.unit_length, metric.centered
        course = Course(pace, last.iteration, last.cost, log, centers, self.check(), *rules)
        outcome = self._iterate(centers, False, course)
        entries = enumerate(log[: outcome.logged].tolist(), last.iteration + 1)
        records = [Record(number, int(moved), cost) for number, (moved, cost) in entries]
        return records, outcome.moved

    def _iterate(self, centers: Array, once: bool, course: Course) -> Outcome:
        running = self._running if len(centers) == self._k else None
        self._k, self._running, self._known_cost = len(centers), None, (None, None)
        prepared = self.metric.prepared_centers(centers)
        ledger = running.ledger if running else None
        outcome = self._scanner.assign(prepared, once, ledger, self._copies, course)
        if outcome.unlabeled and outcome.unlabeled > self._blank_rows:
            self._refuse_values()
        if running and outcome.fresh >= 0:
            running.fresh = bool(outcome.fresh)
        self._running = running
        return outcome

    @property
    def labels(self) -> Labels:
        return self._scanner.marks.labels[: self.n_rows].copy()

    def relabel(self, labels: Array, k: int) -> None:
        """Take labels that were chosen elsewhere, and need not be the nearest."""
        self._scanner.relabel(labels, k)
        self._k, self._running, self._known_cost = k, None, (None, None)

    def follow(self, earlier: "DenseRows") -> None:
        """Take over what a stream's last batch set up, which takes longer than a small scan."""
        self.frame, ours, theirs = earlier.frame, self.table.cells, earlier.table.cells
        if (ours.shape, ours.dtype, self.metric) != (theirs.shape, theirs.dtype, earlier.metric):
            return
        self._scanner, running, earlier._running = earlier._scanner, earlier._running, None
        del earlier._scanner
        self._scanner.reload(self.table, self.workers)
        if running and not np.count_nonzero(earlier._origin):  # another may not suit these rows
            # Every row will move, so the scan sums them afresh.
            running.ledger = running.ledger._replace(table=self._averaged)
            self._running, self._k, self._origin = running, earlier._k, earlier._origin

    def totals(self, fresh: bool = False) -> Totals:
        if self._running is None or (fresh and not self._running.fresh):
            self._running = None
            marks = self._scanner.marks
            self._running = RunningTotals(
                self._averaged, self._origin, self._k, marks, self.workers
            )
        return self._running.totals

    def medians(self, fallback: Floats) -> Floats:
        medians = self._medians.of(self._scanner.marks.labels, self.totals().counts, fallback)
        self._known_cost = fallback, None if self.gaps else self._medians.score
        return medians

    def cost(self, centers: Floats) -> float:
        known_for, known = self._known_cost
        return known if known is not None and centers is known_for else super().cost(centers)

    def costs(self, centers: Array) -> Floats:
        return self._own_costs(centers, np.empty(0))

    def row_costs(self, centers: Array) -> Floats:
        costs = np.zeros(self.n_rows)
        self._own_costs(centers, costs)
        factor = self.metric.cost_factor(self.n_columns)
        return costs if factor == 1 else np.multiply(costs, factor, out=costs)

    def distances(self, centers: Array, dtype: Any = np.float64, as_costs: bool = True) -> Array:
        out = np.empty((self.n_rows, len(centers)), dtype)
        job = self.metric, self.table, self.metric.prepared_centers(centers), self.workers, out
        # Costs decide ties, so they come from the reference, as do tables too small to matter.
        exact = as_costs or self.gaps or out.size * self.n_columns < FEW_CELLS
        if not exact and quick_table(*job):
            return out
        if not reference_table(*job, as_costs) and not self._blank_rows:
            self._refuse_values()
        return out

    def take(self, indices: Indices) -> Floats:
        rows = _prepared(self._averaged, indices)
        if self.gaps:  # a center has every cell
            rows = np.where(np.isnan(rows), self.frame.origin[: self.n_columns], rows)
        return rows

    def subset(self, indices: Indices, weights: Floats | None) -> "DenseRows":
        cells = np.empty((len(indices), self.n_columns), self.table.cells.dtype)

        def copy(_: int, span: tuple[int, int]) -> None:
            some = slice(*span)  # "clip" only spares `take` a buffer
            self.table.cells.take(indices[some], axis=0, out=cells[some], mode="clip")

        self.workers.map(copy, self.workers.split(len(cells), cells.size))
        return DenseRows(cells, self.metric, weights, self.workers, self.gaps, self.dtype)

    def tied_rows(self) -> Indices:
        """Those that the last assignment found equally near to several centers."""
        return self._scanner.marks.tied_rows()

    def ties(self, centers: Floats) -> Ties:
        return self._ties_of(self.tied_rows(), centers)

    def renumber(self, order: Indices) -> None:
        self._scanner.renumber(order)
        self._known_cost = None, None
        if self._running is not None:
            self._running.renumber(order)

    @cached_property
    def frame(self) -> Frame:
        return self._bearings[0]

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.metric.norm, self.table, self.frame, self.workers, self._memory)

    @cached_property
    def _medians(self) -> Medians:
        return Medians(self.table, self.workers)

    @cached_property
    def _averaged(self) -> Table:
        """The rows as the center rule sees them."""
        if self.metric.unit_length and self.metric.rule is not Rule.DIRECTION:
            return table_of(self.table.cells, self.weights)
        return self.table

    @cached_property
    def _origin(self) -> Floats:
        origin = self._bearings[1]
        return origin if self._averaged is self.table else np.zeros_like(origin)

    @cached_property
    def _blank_rows(self) -> int:
        return int(blank_rows(self.table.cells).sum()) if self.gaps else 0

    @cached_property
    def _bearings(self) -> tuple[Frame, Floats]:
        return frame_of(self.table)

    def _own_costs(self, centers: Array, row_scores: Floats) -> Floats:
        labels = NO_LABELS if len(centers) == 1 else self._scanner.marks.labels
        prepared = self.metric.prepared_centers(centers)
        scores = self._score(self.metric.norm, self.table, prepared, labels, row_scores)
        if not np.isfinite(scores).all():
            self._refuse_values()
        return scores * self.metric.cost_factor(self.n_columns)

    def _score(
        self, norm: Norm, table: Table, centers: Floats, labels: Labels, row_scores: Floats
    ) -> Floats:
        # Stripes that do not depend on the thread count, so that neither does their sum.
        work, width = self.n_rows * reference_cycles(self.n_columns), len(centers) + 2 * STRIP
        stripes = np.zeros((kernel_tasks(work, COST_STRIPES), width))
        scores = OwnScores(norm, table, centers, labels, stripes, row_scores)
        self.workers.run(score_own_centers, work, scores)
        return stripes[0, : len(centers)]

    def _measure_squares(self) -> float:
        if self._running is not None and self._running.fresh:
            squares = self._running.squares
        else:
            origin = self._origin[None, : self.n_columns].copy()
            squares = self._score(Squares(), self._averaged, origin, NO_LABELS, np.empty(0))[0]
        if not squares < np.finfo(np.float64).max / 16:
            self._refuse_values()
        if squares < SMALLEST_SCORE:
            cells = self.table.cells
            spread = np.fmax.reduce(np.fmax.reduce(cells) - np.fmin.reduce(cells))
            if 0 < spread < np.sqrt(SMALLEST_SCORE):
                raise InputError("the values are so small that their squares vanish; scale them up")
        return squares

    def _refuse_values(self) -> NoReturn:
        require_finite(self.table.cells, gaps=self.gaps)
        raise InputError("the values are so large that their squares overflow; scale them down")


def blank_rows(cells: Array) -> Array:
    """Which rows have no cell at all."""
    blank = np.isnan(cells[:, 0])
    for column in range(1, cells.shape[1]):
        rows = np.flatnonzero(blank)
        blank[rows] = np.isnan(cells[rows, column])
    return blank


def _prepared(table: Table, rows: Indices) -> Floats:
    cells = table.cells[rows].astype(np.float64)
    if len(table.preparation):
        cells -= table.preparation[rows, :1]
        cells *= table.preparation[rows, 1:]
    return cells
