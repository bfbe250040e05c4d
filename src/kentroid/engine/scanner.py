"""Keeping each dense row labeled with its nearest center as the centers move."""

import numpy as np

from kentroid.engine import screening
from kentroid.engine.screening import BYTES, FLOATS, SHORTS
from kentroid.engine.threads import Workers, ranges
from kentroid.engine.tuned import TunedScan
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.cpu import LANES
from kentroid.kernels.marks import Marks
from kentroid.kernels.norms import Norm, Squares
from kentroid.kernels.plain import assign_plainly
from kentroid.kernels.rounded import MOST_COLUMNS, Rounded, words_for
from kentroid.kernels.screens import CENTERS_AT_ONCE, Frame
from kentroid.kernels.table import Table, padded

PLAIN_CYCLES = 100_000  # below this, setting up the tuned scan costs more than it saves
USUAL_PASSES = 10
TRIAL_ROWS = 256
WORTH_A_TRIAL = 2_000_000  # cycles
FEWEST_BYTE_COLUMNS = 40
MOST_GROUPS = 128
PREPARING_CYCLES = 5  # a row, on each pass; rounded rows are prepared once
SLAB_BYTES = 2**23
BYTES_A_ROW = 12  # two labels and an upper bound


class Scanner:
    """Picks the way to scan from the data's shape and the CPU, within about `memory` bytes."""

    def __init__(self, norm: Norm, table: Table, frame: Frame, workers: Workers, memory: float):
        self.norm, self.table, self.frame, self.workers = norm, table, frame, workers
        self.n_rows, self.n_columns = table.cells.shape
        self.marks = Marks.blank(self.n_rows)
        self._memory = memory
        self._k = 0
        self._rounded: Rounded | None = None
        self._scan: TunedScan | None = None

    def assign(self, centers: Floats, once: bool) -> tuple[int, int]:
        """Returns how many rows moved, and how many have no finite distance to any center."""
        if len(centers) < self._k:
            self.marks.labels.fill(-1)
        if len(centers) != self._k:
            self._scan = None
        self._k = len(centers)
        if self.n_rows * self._k * screening.reference_cycles(self.n_columns) < PLAIN_CYCLES:
            return assign_plainly(self.norm, self.table, centers, self.marks)
        if self._scan is None and once:
            return self._assign_once(centers)
        if self._scan is None:
            self._scan = self._plan(centers)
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

    def _assign_once(self, centers: Floats) -> tuple[int, int]:
        """One group, as no bound is kept, and rows rounded a slab at a time while in the cache."""
        width = self._best_screen(centers, 1)
        if width in (FLOATS, self._rounded_width):
            rounded = None if width == FLOATS else self._rounded
            return self._simple_scan(self.table, self.marks, centers, rounded).assign(centers)
        slabs = self.n_rows * 4 * words_for(self.n_columns, width) // SLAB_BYTES + 1
        counts = np.zeros(2, int)
        for first, last in ranges(self.n_rows, slabs, LANES):
            slab = self.table.part(slice(first, last))
            rounded = screening.rounded_rows(slab, self.frame, width, self.workers)
            scan = self._simple_scan(slab, self.marks.part(first, last), centers, rounded)
            counts += scan.assign(centers)
        return int(counts[0]), int(counts[1])

    def _simple_scan(
        self, table: Table, marks: Marks, centers: Floats, rounded: Rounded | None
    ) -> TunedScan:
        size = padded(len(centers), CENTERS_AT_ONCE)
        return TunedScan(self.norm, table, self.frame, self.workers, marks, centers, size, rounded)

    def _plan(self, centers: Floats) -> TunedScan:
        k, width = len(centers), self._best_screen(centers, USUAL_PASSES)
        if width != FLOATS and width != self._rounded_width:
            self._rounded = None  # frees the other width first
            self._rounded = screening.rounded_rows(self.table, self.frame, width, self.workers)
        room = self._spare_bytes_a_row - (self._rounded.words[0].nbytes if self._rounded else 0)
        groups = min(round(k / self._best_group_size(width)), MOST_GROUPS)
        size = padded(-(-k // max(min(groups, int(room // 4)), 1)), CENTERS_AT_ONCE)
        rounded = None if width == FLOATS else self._rounded
        return TunedScan(
            self.norm, self.table, self.frame, self.workers, self.marks, centers, size, rounded
        )

    @property
    def _spare_bytes_a_row(self) -> float:
        return (self._memory - 8 * self._k * self.n_columns) / self.n_rows - BYTES_A_ROW

    @property
    def _rounded_width(self) -> int | None:
        return self._rounded.cells.itemsize if self._rounded else None

    def _best_group_size(self, width: int) -> float:
        """Smaller groups prune more, but each one that a row needs has a cost of its own."""
        return 26 + 4 / screening.estimate_cycles(width, self.n_columns)

    def _best_screen(self, centers: Floats, passes: float) -> int:
        """The bytes a cell of the screen that is quickest over this many whole passes."""
        columns, k = self.n_columns, len(centers)
        if not isinstance(self.norm, Squares) or columns > MOST_COLUMNS or self.n_rows < 1000:
            return FLOATS

        def total(width: int, cycles_a_pass: float) -> float:
            ready = width in (FLOATS, self._rounded_width)
            return passes * cycles_a_pass + (0 if ready else screening.rounding_cycles(columns))

        preparing = PREPARING_CYCLES if len(self.table.preparation) else 0
        best, least = (
            FLOATS,
            total(FLOATS, screening.pass_cycles(FLOATS, columns, 1, k) + preparing),
        )
        for width in (BYTES, SHORTS) if columns >= FEWEST_BYTE_COLUMNS else (SHORTS,):
            fits = passes == 1 or 4 * words_for(columns, width) + 4 <= self._spare_bytes_a_row
            at_best = total(width, screening.pass_cycles(width, columns, 1, k))
            if fits and (least - at_best) * self.n_rows > WORTH_A_TRIAL:
                tried = total(width, self._trial(width, centers))
                best, least = (width, tried) if tried < least else (best, least)
        return best

    def _trial(self, width: int, centers: Floats) -> float:
        """Cycles a row on a sample. Rounding blurs tight clusters, and only a trial can tell."""
        sample = self.table.part(slice(None, None, max(self.n_rows // TRIAL_ROWS, 48)))
        rounded = screening.rounded_rows(sample, self.frame, width, self.workers)
        trial = self._simple_scan(sample, Marks.blank(len(sample.cells)), centers, rounded)
        trial.assign(centers)
        return trial.cycles / len(sample.cells)
