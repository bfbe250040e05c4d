"""Choosing the tuned scan's screen and groups from the data's shape, the CPU and a trial."""

from kentroid.engine import screening
from kentroid.engine.screening import BYTES, FLOATS, SHORTS
from kentroid.engine.threads import Workers
from kentroid.engine.totals import no_ledger
from kentroid.engine.tuned import TunedScan
from kentroid.kernels.arrays import Floats
from kentroid.kernels.frames import Frame
from kentroid.kernels.iterating import NO_COPIES, NO_COURSE, iterate
from kentroid.kernels.marks import Marks
from kentroid.kernels.norms import Norm, Squares
from kentroid.kernels.rounding import MOST_COLUMNS, Rounded, words_for
from kentroid.kernels.screens import CENTERS_AT_ONCE
from kentroid.kernels.table import Table, padded

USUAL_PASSES = 10
FEWEST_ROUNDED_ROWS = 1000  # or else rounding the centers on each pass outweighs the gain
FEWEST_BYTE_COLUMNS = 40
TRIAL_ROWS = 256
TRIAL_SPACING = 48  # rows, at least, so that a trial is a small share of a pass
WORTH_A_TRIAL = 2_000_000  # cycles
MOST_GROUPS = 128
# Smaller groups prune more, but a row is loaded and merged for each one that it needs. The best
# size is about this many times the root of that cost, counted in estimates.
GROUP_SCALE = 6
MERGING_CYCLES = 4 * screening.SLOWDOWN
PREPARING_CYCLES = 5  # a row, on each pass; rounded rows are prepared once
BYTES_A_ROW = 12  # two labels and an upper bound


class Planner:
    """Plans scans within about `memory` bytes, and keeps their rounded rows for the next.

    A scan's second pass overwrites the centers that it was planned for.
    """

    def __init__(self, norm: Norm, table: Table, frame: Frame, workers: Workers, memory: float):
        self.norm, self.table, self.frame, self.workers = norm, table, frame, workers
        self.rounded: Rounded | None = None
        self._n_rows, self._columns = table.cells.shape
        self._memory = memory
        self._choice = 0, FLOATS  # a k, and the best screen for it

    def for_one_pass(self, marks: Marks, centers: Floats) -> TunedScan:
        """One group, as no bound is kept, and no more rounded rows than there are already."""
        width = self._best_screen(centers, 1)
        ready = width == self._rounded_width
        rounded = self.rounded if ready else self._room_to_round(0, width)
        return self._scan(self.table, marks, centers, 1, rounded, ready)

    def for_many_passes(self, marks: Marks, centers: Floats) -> TunedScan:
        k, (chosen_for, width) = len(centers), self._choice
        if not chosen_for / 2 <= k <= 2 * chosen_for:  # the search changes k all the time
            self._choice = k, (width := self._best_screen(centers, USUAL_PASSES))
        ready = width == self._rounded_width
        if width != FLOATS and not ready:
            self.rounded = None  # frees the other width first
        rounded = self.rounded if ready else self._room_to_round(self._n_rows, width)
        held = rounded or self.rounded
        room = self._spare_bytes_a_row(k) - (held.words[0].nbytes if held else 0)
        overhead = screening.load_cycles(width, self._columns) + MERGING_CYCLES
        size = GROUP_SCALE * (overhead / screening.estimate_cycles(width, self._columns)) ** 0.5
        groups = max(min(round(k / size), MOST_GROUPS, int(room // 4)), 1)
        return self._scan(self.table, marks, centers, groups, rounded, ready)

    def review(self, scan: TunedScan) -> None:
        """To be called after each run of passes of a scan that goes on."""
        if scan.width != FLOATS:
            if len(scan.state.screen.rows.words):
                self.rounded = scan.state.screen.rows
            scan.review()
            if scan.width == FLOATS:  # they have stopped paying, so the next plan needs a trial
                self._choice = 0, FLOATS

    def _scan(
        self,
        table: Table,
        marks: Marks,
        centers: Floats,
        groups: int,
        rounded: Rounded | None,
        ready: bool,
    ) -> TunedScan:
        size = padded(-(-len(centers) // groups), CENTERS_AT_ONCE)
        return TunedScan(table, self.frame, self.workers, marks, centers, size, rounded, ready)

    def _room_to_round(self, count: int, width: int) -> Rounded | None:
        return None if width == FLOATS else screening.room_to_round(count, self._columns, width)

    def _spare_bytes_a_row(self, k: int) -> float:
        return (self._memory - 8 * k * self._columns) / self._n_rows - BYTES_A_ROW

    @property
    def _rounded_width(self) -> int | None:
        return self.rounded.cells.itemsize if self.rounded else None

    def _best_screen(self, centers: Floats, passes: float) -> int:
        """The bytes a cell of the screen that is quickest over this many whole passes."""
        columns, k = self._columns, len(centers)
        roundable = isinstance(self.norm, Squares) and columns <= MOST_COLUMNS
        if not roundable or self._n_rows < FEWEST_ROUNDED_ROWS:
            return FLOATS

        def total(width: int, cycles_a_pass: float) -> float:
            ready = width in (FLOATS, self._rounded_width)
            return passes * cycles_a_pass + (0 if ready else screening.rounding_cycles(columns))

        preparing = PREPARING_CYCLES if len(self.table.preparation) else 0
        best = FLOATS
        least = total(FLOATS, screening.pass_cycles(FLOATS, columns, 1, k) + preparing)
        for width in (BYTES, SHORTS) if columns >= FEWEST_BYTE_COLUMNS else (SHORTS,):
            fits = passes == 1 or 4 * words_for(columns, width) + 4 <= self._spare_bytes_a_row(k)
            at_best = total(width, screening.pass_cycles(width, columns, 1, k))
            if fits and (least - at_best) * self._n_rows > WORTH_A_TRIAL:
                tried = total(width, self._trial(width, centers))
                best, least = (width, tried) if tried < least else (best, least)
        return best

    def _trial(self, width: int, centers: Floats) -> float:
        """Cycles a row on a sample. Rounding blurs tight clusters, and only a trial can tell."""
        sample = self.table.part(slice(None, None, max(self._n_rows // TRIAL_ROWS, TRIAL_SPACING)))
        marks = Marks.blank(len(sample.cells))
        trial = self._scan(sample, marks, centers, 1, self._room_to_round(0, width), False)
        job = trial.state, centers, no_ledger(sample, marks), NO_COPIES, NO_COURSE
        self.workers.run(iterate, trial.most_work, self.norm, sample, *job)
        trial.review()
        return trial.cycles / len(sample.cells)
