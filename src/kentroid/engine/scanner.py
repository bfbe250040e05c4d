"""Keeping each dense row labeled with its nearest center as the centers move."""

from typing import NamedTuple

import numpy as np

from kentroid.engine import screening
from kentroid.engine.planning import Planner
from kentroid.engine.threads import Workers, ranges
from kentroid.engine.totals import no_ledger
from kentroid.engine.tuned import TunedScan
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.cpu import LANES
from kentroid.kernels.frames import Frame
from kentroid.kernels.iterating import Course, iterate
from kentroid.kernels.marks import Marks
from kentroid.kernels.nearest import Tuned
from kentroid.kernels.norms import Norm
from kentroid.kernels.plain import Plain
from kentroid.kernels.table import Table
from kentroid.kernels.totals import Ledger

PLAIN_CYCLES = 50_000  # below this, setting up the tuned scan costs more than it saves
RENUMBERED_ROWS = 2**16  # at once


class Outcome(NamedTuple):
    """As `kernels.iterating.iterate` returns it."""

    moved: int
    unlabeled: int
    logged: int
    fresh: int


class Scanner:
    """Labels the rows with the plain scan if they are very few, and otherwise the tuned one."""

    def __init__(self, norm: Norm, table: Table, frame: Frame, workers: Workers, memory: float):
        self.n_rows, self.n_columns = table.cells.shape
        self.marks = Marks.blank(self.n_rows)
        self._planner = Planner(norm, table, frame, workers, memory)
        self._k = 0
        self._scan: TunedScan | None = None
        self._reloaded = False

    def assign(
        self, centers: Floats, once: bool, ledger: Ledger | None, copies: Array, course: Course
    ) -> Outcome:
        k, planner = len(centers), self._planner
        if k < self._k:
            self.marks.labels.fill(-1)
        # Taken out while it is in use, since an interrupted pass leaves it half updated.
        scan, self._scan, self._k = self._scan if k == self._k else None, None, k
        job = centers, ledger or no_ledger(planner.table, self.marks), copies, course

        def run(work: float, state: Plain | Tuned) -> Outcome:
            return Outcome(
                *planner.workers.run(iterate, work, planner.norm, planner.table, state, *job)
            )

        if self._suits_plain(k):
            return run(0, Plain(self.marks))
        if scan is None and once and not self._reloaded:
            scan = planner.for_one_pass(self.marks, centers)
            return run(scan.most_work, scan.state)
        if scan is None:
            plan = planner.for_one_pass if once else planner.for_many_passes
            scan = plan(self.marks, centers.copy())
        outcome = run(scan.most_work * (len(course.log) + 1), scan.state)
        planner.review(scan)
        self._scan = scan
        return outcome

    def reload(self, table: Table, workers: Workers) -> None:
        """Take other rows of the same shape and type. From now on, every plan is kept."""
        planner = self._planner
        if planner.rounded is not None:
            planner.rounded = self._scan = None
        planner.table, planner.workers, self._reloaded = table, workers, True
        self.marks.labels.fill(-1)
        if self._scan is not None:
            self._scan.state.groups.centers.fill(np.inf)  # so far off that no bound holds

    def pass_cycles(self) -> float:
        """The most that another pass could take."""
        return PLAIN_CYCLES if self._scan is None else self._scan.most_work

    def relabel(self, labels: Array, k: int) -> None:
        self.marks.labels[: self.n_rows] = labels
        self._k, self._scan = k, None

    def renumber(self, order: Indices) -> None:
        """Give the center that was `order[i]` the label i, keeping the bounds."""
        new_label = np.append(np.argsort(order), -1).astype(np.int32)
        for first, last in ranges(self.n_rows, self.n_rows // RENUMBERED_ROWS + 1):
            self.marks.labels[first:last] = new_label.take(self.marks.labels[first:last])
        if self._scan is not None:
            self._scan.renumber(order, new_label)

    def _suits_plain(self, k: int) -> bool:
        """The tuned scan has to stage the centers, and takes a whole batch for even one row."""
        columns = self.n_columns
        one_batch = k * (columns + LANES * screening.float_cycles(columns))
        return self.n_rows * k * screening.reference_cycles(columns) < max(PLAIN_CYCLES, one_batch)
