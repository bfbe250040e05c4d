"""The state of the tuned scan for one k: groups of centers, bounds and a screen."""

import math
from typing import Any

import numpy as np

from kentroid.engine import screening
from kentroid.engine.grouping import similar_order
from kentroid.engine.screening import FLOATS
from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Floats, Indices, Labels
from kentroid.kernels.cpu import LANES
from kentroid.kernels.frames import Frame
from kentroid.kernels.marks import Marks
from kentroid.kernels.nearest import ESTIMATED, PASSES, RECHECKED, Tuned
from kentroid.kernels.rounded import RoundedScreen
from kentroid.kernels.rounding import Rounded
from kentroid.kernels.scan_state import Bounds, Groups
from kentroid.kernels.screens import stage_rows
from kentroid.kernels.table import Table, aligned_arrays, padded, table_of
from kentroid.kernels.team import LONGEST_TASK, WORTH_A_TASK

BLOCK_BYTES = 700_000  # a block's rows stay in the second-level cache while each group is scanned
FEWEST_BLOCK_ROWS = 1024  # even if they do not
MOST_QUEUED = 2**16  # rows times groups
QUEUE_ROWS = 256  # of a block for each group, so that its queue fills its batches
BLOCKS_A_THREAD = 4  # to even out their loads


class TunedScan:
    """Screens with the `rounded` rows for as long as they pay, and otherwise with floats.

    Unless they are `ready`, the first pass fills them in. If they have no room, every pass does.
    The first pass must be by these `centers`, and later ones overwrite them.
    """

    def __init__(
        self,
        table: Table,
        frame: Frame,
        workers: Workers,
        marks: Marks,
        centers: Floats,
        group_size: int,
        rounded: Rounded | None = None,
        ready: bool = False,
    ) -> None:
        (self._n_rows, columns), k = table.cells.shape, len(centers)
        groups = _groups_of(centers, frame, group_size)
        group_count = len(groups.group_drift)
        shapes = marks.labels.shape, (len(marks.tied), group_count, LANES)
        bounds = Bounds(marks, *aligned_arrays(shapes, np.float32, np.empty))
        screen: Any
        if rounded is None:
            screen, row_bytes = screening.float_screen(frame, k, columns), table.cells.strides[0]
        else:
            screen = screening.rounded_screen(frame, k, columns, group_count, rounded, ready)
            row_bytes = 4 * rounded.words.shape[1]
        self.width = FLOATS if rounded is None else rounded.cells.itemsize
        self.cycles = 0.0  # roughly what the latest passes with rounded rows cost
        self._saved = 0.0  # by them so far
        row_cycles = screening.pass_cycles(self.width, columns, 1, k)
        block = _block_rows(self._n_rows, row_bytes, group_count, row_cycles, workers)
        self.state = Tuned(screen, groups, bounds, block, np.zeros(RECHECKED + 1, np.int64))

    @property
    def most_work(self) -> float:
        """For one pass."""
        screen, (k, columns) = self.state.screen, self.state.groups.centers.shape
        cycles = screening.pass_cycles(self.width, columns, 1, k)
        if self.width != FLOATS and not (screen.rows_ready or self.state.counts[PASSES]):
            cycles += screening.rounding_cycles(columns)
        return self._n_rows * cycles

    def review(self) -> None:
        """To be called after each run of passes."""
        screen, groups, _, _, counts = self.state
        if not isinstance(screen, RoundedScreen):
            return
        (k, columns), (estimated, *close_calls) = groups.centers.shape, counts[ESTIMATED:].tolist()
        counts[ESTIMATED:] = 0
        loaded = estimated / groups.size
        self.cycles = screening.pass_cycles(self.width, columns, loaded, estimated, *close_calls)
        self._saved += screening.pass_cycles(FLOATS, columns, loaded, estimated) - self.cycles
        if self._saved < 0:
            self.width = FLOATS
            self.state = self.state._replace(
                screen=screening.float_screen(screen.frame, k, columns)
            )

    def renumber(self, order: Indices, new_label: Labels) -> None:
        groups, k = self.state.groups, len(order)
        if k > groups.size:
            groups.label_of_slot[:k] = new_label[groups.label_of_slot[:k]]
            groups.group_of_label[:k] = groups.group_of_label[order]
        groups.centers[:] = groups.centers[order]


def _block_rows(
    n_rows: int, row_bytes: int, group_count: int, row_cycles: float, workers: Workers
) -> int:
    work = n_rows * row_cycles
    threads = workers.count if work > 2 * WORTH_A_TASK else 1
    even = max(n_rows // (BLOCKS_A_THREAD * threads), QUEUE_ROWS * group_count)
    cached = min(BLOCK_BYTES // row_bytes, MOST_QUEUED // max(group_count, 8))
    rows = min(even, max(cached, FEWEST_BLOCK_ROWS), LONGEST_TASK / row_cycles + 1)
    return padded(-(-n_rows // padded(math.ceil(n_rows / rows), threads)), LANES)


def _groups_of(centers: Floats, frame: Frame, size: int) -> Groups:
    k, group_count = len(centers), -(-len(centers) // size)
    label_of_slot = np.arange(padded(k, LANES), dtype=np.int32)
    group_of_label = np.zeros(len(label_of_slot), np.int32)
    if group_count > 1:
        staged = np.empty((k, len(frame.origin)), np.float32)
        stage_rows(table_of(centers), label_of_slot[:k], frame, staged)
        label_of_slot[:k] = similar_order(staged, size)
        group_of_label[label_of_slot[:k]] = np.arange(k) // size
    return Groups(
        centers=centers,
        size=size,
        tag=(1 << (size - 1).bit_length()) - 1,
        label_of_slot=label_of_slot,
        group_of_label=group_of_label,
        drift=np.zeros(len(label_of_slot), np.float32),
        group_drift=np.zeros(group_count, np.float32),
    )
