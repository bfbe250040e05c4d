"""Keeping each dense row labeled with its nearest center as the centers move."""

import numpy as np

from kentroid.engine import screening
from kentroid.engine.threads import Workers
from kentroid.engine.tuned import TunedScan
from kentroid.kernels.marks import Marks
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.norms import Norm
from kentroid.kernels.plain import assign_plainly
from kentroid.kernels.screens import CENTERS_AT_ONCE, Frame, words_for
from kentroid.kernels.table import Table, padded, table_of

PLAIN_CYCLES = 100_000  # below this, setting up the tuned scan costs more than it saves
USUAL_PASSES = 10
PROBE_ROWS = 256
MOST_GROUPS = 128
BYTES_A_ROW = 12  # two labels and an upper bound


class Scanner:
    """Picks the way to scan from the data's shape and the CPU, within about `memory` bytes."""

    def __init__(self, norm: Norm, table: Table, frame: Frame, workers: Workers, memory: float):
        self.norm, self.table, self.frame, self.workers = norm, table, frame, workers
        self.n_rows, self.n_columns = table.cells.shape
        self.marks = Marks.blank(self.n_rows)
        self._spare_bytes_a_row = memory / self.n_rows - BYTES_A_ROW
        self._k = 0
        self._byte_rows: Array | None = None
        self._scan: TunedScan | None = None
        self._planned_for_once = False

    def assign(self, centers: Floats, once: bool) -> tuple[int, int]:
        """Returns how many rows moved, and how many have no finite distance to any center."""
        if len(centers) < self._k:
            self.marks.labels.fill(-1)
        if len(centers) != self._k or (self._planned_for_once and not once):
            self._scan = None
        self._k = len(centers)
        if self.n_rows * self._k * screening.reference_cycles(self.n_columns) < PLAIN_CYCLES:
            return assign_plainly(self.norm, self.table, centers, self.marks)
        if self._scan is None:
            self._scan = self._plan(centers, once)
            self._planned_for_once = once
        return self._scan.assign(centers)

    def relabel(self, labels: Array, k: int) -> None:
        self.marks.labels[: self.n_rows] = labels
        self._k, self._scan = k, None

    def renumber(self, order: Indices) -> None:
        """Give the center that was `order[i]` the label i, keeping the bounds."""
        new_label = np.append(np.argsort(order), -1).astype(np.int32)
        for block in np.array_split(self.marks.labels, self.n_rows // 2**16 + 1):
            block[:] = new_label.take(block)
        if self._scan is not None:
            self._scan.renumber(order, new_label)

    def _plan(self, centers: Floats, once: bool) -> TunedScan:
        k, byte_row = len(centers), 4 * words_for(self.n_columns)
        passes = 1 if once and self._byte_rows is None else USUAL_PASSES
        use_bytes = (
            self.n_rows >= 8 * PROBE_ROWS
            and byte_row + 4 <= self._spare_bytes_a_row
            and screening.bytes_can_pay(self.norm, self.n_columns, k, passes)
            and self._bytes_pay_on_a_sample(centers)
        )
        if use_bytes and self._byte_rows is None:
            self._byte_rows = screening.rows_as_bytes(self.table, self.frame, self.workers)
        room = self._spare_bytes_a_row - (0 if self._byte_rows is None else byte_row)
        groups = 1 if once else min(round(k / self._best_group_size(use_bytes)), MOST_GROUPS)
        size = padded(-(-k // max(min(groups, int(room // 4)), 1)), CENTERS_AT_ONCE)
        byte_rows = self._byte_rows if use_bytes else None
        return TunedScan(
            self.norm, self.table, self.frame, self.workers, self.marks, centers, size, byte_rows
        )

    def _best_group_size(self, use_bytes: bool) -> float:
        """Smaller groups prune more, but each one that a row needs has a cost of its own."""
        if use_bytes:
            return 32
        return 24 + 8 / screening.float_cycles(self.n_columns)

    def _bytes_pay_on_a_sample(self, centers: Floats) -> bool:
        """Bytes blur tight clusters, and one wide column blurs the rest. Only a trial can tell."""
        rows = slice(None, None, self.n_rows // PROBE_ROWS)
        cells, _, preparation, gaps = self.table
        sample, alone = table_of(cells[rows], None, preparation[rows], gaps), Workers(1)
        byte_rows = screening.rows_as_bytes(sample, self.frame, alone)
        marks, size = Marks.blank(len(byte_rows)), padded(len(centers), CENTERS_AT_ONCE)
        trial = TunedScan(self.norm, sample, self.frame, alone, marks, centers, size, byte_rows)
        trial.assign(centers)
        return trial.byte_rows is not None
