"""Keeping each dense row labeled with its nearest center as the centers move."""

from typing import NamedTuple

import numpy as np

from kentroid.engine import screening
from kentroid.engine.screening import BYTES, FLOATS, SHORTS
from kentroid.engine.threads import Workers, ranges
from kentroid.engine.totals import no_ledger
from kentroid.engine.tuned import TunedScan
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.cpu import LANES
from kentroid.kernels.frames import Frame
from kentroid.kernels.iterating import Course, Pace, iterate
from kentroid.kernels.marks import Marks
from kentroid.kernels.norms import Norm, Squares
from kentroid.kernels.plain import Plain
from kentroid.kernels.rounded import MOST_COLUMNS, Rounded, words_for
from kentroid.kernels.screens import CENTERS_AT_ONCE
from kentroid.kernels.table import Table, padded
from kentroid.kernels.totals import Ledger

PLAIN_CYCLES = 50_000  # below this, setting up the tuned scan costs more than it saves
USUAL_PASSES = 10
FEWEST_ROUNDED_ROWS = 1000  # or else rounding the centers on each pass outweighs the gain
TRIAL_ROWS = 256
TRIAL_SPACING = 48  # rows, at least, so that a trial is a small share of a pass
WORTH_A_TRIAL = 2_000_000  # cycles
FEWEST_BYTE_COLUMNS = 40
MOST_GROUPS = 128
# A group holds this many centers, and as many more as can be estimated in this many cycles.
GROUP_CENTERS, GROUP_CYCLES = 26, 4
PREPARING_CYCLES = 5  # a row, on each pass; rounded rows are prepared once
RENUMBERED_ROWS = 2**16  # at once
BYTES_A_ROW = 12  # two labels and an upper bound

NO_COPIES = np.empty(0, np.int64)
NO_COURSE = Course(Pace(0), 0, 0.0, np.empty((0, 2)), np.empty((0, 0)), 0.0, 1.0, False, False)


class Outcome(NamedTuple):
    """As `kernels.iterating.iterate` returns it."""

    moved: int
    unlabeled: int
    logged: int
    fresh: int


class Scanner:
    """Picks the way to scan from the data's shape and the CPU, within about `memory` bytes."""

    def __init__(self, norm: Norm, table: Table, frame: Frame, workers: Workers, memory: float):
        self.norm, self.table, self.frame, self.workers = norm, table, frame, workers
        self.n_rows, self.n_columns = table.cells.shape
        self.marks = Marks.blank(self.n_rows)
        self._memory = memory
        self._k = 0
        self._choice = 0, FLOATS  # a k, and the best screen for it
        self._rounded: Rounded | None = None
        self._scan: TunedScan | None = None
        self._reloaded = False

    def assign(
        self,
        centers: Floats,
        once: bool,
        ledger: Ledger | None,
        copies: Array = NO_COPIES,
        course: Course = NO_COURSE,
    ) -> Outcome:
        k = len(centers)
        if k < self._k:
            self.marks.labels.fill(-1)
        # Taken out while they are in use, since an interrupted pass leaves them half updated.
        scan, self._scan, self._k = self._scan if k == self._k else None, None, k
        job = centers, ledger or no_ledger(self.table, self.marks), copies, course
        if self._suits_plain(k):
            plain = Plain(self.marks)
            return Outcome(*self.workers.run(iterate, 0, self.norm, self.table, plain, *job))
        kept = scan is not None or not once
        scan = scan or (self._plan(centers) if kept else self._plan_once(centers))
        screen, work = scan.state.screen, scan.most_work * (len(course.log) + 1)
        outcome = self.workers.run(iterate, work, self.norm, self.table, scan.state, *job)
        if kept or self._reloaded:
            if scan.width != FLOATS and len(screen.rows.words):
                self._rounded = screen.rows
            scan.review()
            self._scan = scan
        return Outcome(*outcome)

    def reload(self, table: Table, workers: Workers) -> None:
        """Take other rows of the same shape and type. From now on, every plan is kept."""
        if self._rounded is not None:
            self._rounded = self._scan = None
        self.table, self.workers, self._reloaded = table, workers, True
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

    def _plan_once(self, centers: Floats) -> TunedScan:
        """One group, as no bound is kept, and no more rounded rows than there are already."""
        width = self._best_screen(centers, 1)
        ready = width == self._rounded_width
        rounded = self._rounded if ready else self._room_to_round(0, width)
        size = padded(len(centers), CENTERS_AT_ONCE)
        own = centers.copy() if self._reloaded else centers  # a second pass overwrites them
        return self._new_scan(self.table, self.marks, own, size, rounded, ready)

    def _plan(self, centers: Floats) -> TunedScan:
        k, (chosen_for, width) = len(centers), self._choice
        if not chosen_for / 2 <= k <= 2 * chosen_for:  # the search changes k all the time
            self._choice = k, (width := self._best_screen(centers, USUAL_PASSES))
        ready = width == self._rounded_width
        if width != FLOATS and not ready:
            self._rounded = None  # frees the other width first
        rounded = self._rounded if ready else self._room_to_round(self.n_rows, width)
        held = rounded or self._rounded
        room = self._spare_bytes_a_row - (held.words[0].nbytes if held else 0)
        groups = min(round(k / self._best_group_size(width)), MOST_GROUPS)
        size = padded(-(-k // max(min(groups, int(room // 4)), 1)), CENTERS_AT_ONCE)
        return self._new_scan(self.table, self.marks, centers.copy(), size, rounded, ready)

    def _new_scan(
        self,
        table: Table,
        marks: Marks,
        centers: Floats,
        size: int,
        rounded: Rounded | None,
        ready: bool,
    ) -> TunedScan:
        return TunedScan(table, self.frame, self.workers, marks, centers, size, rounded, ready)

    def _room_to_round(self, count: int, width: int) -> Rounded | None:
        return None if width == FLOATS else screening.room_to_round(count, self.n_columns, width)

    @property
    def _spare_bytes_a_row(self) -> float:
        return (self._memory - 8 * self._k * self.n_columns) / self.n_rows - BYTES_A_ROW

    @property
    def _rounded_width(self) -> int | None:
        return self._rounded.cells.itemsize if self._rounded else None

    def _best_group_size(self, width: int) -> float:
        """Smaller groups prune more, but each one that a row needs has a cost of its own."""
        return GROUP_CENTERS + GROUP_CYCLES / screening.estimate_cycles(width, self.n_columns)

    def _best_screen(self, centers: Floats, passes: float) -> int:
        """The bytes a cell of the screen that is quickest over this many whole passes."""
        columns, k = self.n_columns, len(centers)
        if (
            not isinstance(self.norm, Squares)
            or columns > MOST_COLUMNS
            or self.n_rows < FEWEST_ROUNDED_ROWS
        ):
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
        sample = self.table.part(slice(None, None, max(self.n_rows // TRIAL_ROWS, TRIAL_SPACING)))
        marks, size = Marks.blank(len(sample.cells)), padded(len(centers), CENTERS_AT_ONCE)
        trial = self._new_scan(sample, marks, centers, size, self._room_to_round(0, width), False)
        job = trial.state, centers, no_ledger(sample, marks), NO_COPIES, NO_COURSE
        self.workers.run(iterate, trial.most_work, self.norm, sample, *job)
        trial.review()
        return trial.cycles / len(sample.cells)
