"""The state of the tuned scan for one k: groups of centers, bounds and scratch space."""

import numpy as np

from kentroid.engine import screening
from kentroid.engine.grouping import similar_order
from kentroid.engine.screening import FLOATS
from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Floats, Indices, Labels
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.marks import Marks
from kentroid.kernels.nearest import assign_rows, measure_drift
from kentroid.kernels.norms import Norm
from kentroid.kernels.rounded import Rounded, RoundedScreen
from kentroid.kernels.scan_state import WORD, Bounds, Groups, Scratch
from kentroid.kernels.screens import Batch, FloatScreen, Frame
from kentroid.kernels.table import Table, aligned_zeros, padded, table_of

BLOCK_BYTES = 700_000  # a block's rows stay in the second-level cache while each group is scanned
FEWEST_BLOCK_ROWS = 1024
MOST_QUEUED = 2**16  # rows times groups


class TunedScan:
    """Screens with the `rounded` rows for as long as they pay, and otherwise with floats."""

    def __init__(
        self,
        norm: Norm,
        table: Table,
        frame: Frame,
        workers: Workers,
        marks: Marks,
        centers: Floats,
        group_size: int,
        rounded: Rounded | None,
    ) -> None:
        self.norm, self.table, self.frame, self.workers = norm, table, frame, workers
        self.rounded = rounded
        self.cycles = 0.0  # roughly what the last pass with them cost
        self._saved = 0.0  # by the rounded rows so far
        self._groups = _groups_of(centers, frame, group_size)
        batches, group_count = len(marks.tied), len(self._groups.group_drift)
        upper = aligned_zeros(marks.labels.shape, np.float32)
        lower = aligned_zeros((batches, group_count, LANES), np.float32)
        self._bounds = Bounds(marks, upper, lower)
        self._bounds_are_for: Floats | None = None
        self._scratch: dict[int, Scratch] = {}
        n_rows, columns = table.cells.shape
        most_work = n_rows * (len(centers) * screening.float_cycles(columns) + columns + 8)
        self._spans = workers.split(n_rows, most_work / 2, LANES)

    def assign(self, centers: Floats) -> tuple[int, int]:
        """Returns how many rows moved, and how many have no finite distance to any center."""
        center_table = table_of(centers)
        if self._bounds_are_for is None:
            self._groups.drift.fill(np.inf)
        else:
            unit = self.frame.unit
            measure_drift(self.norm, center_table, self._bounds_are_for, unit, self._groups)
        self._bounds_are_for = None  # an interrupted pass leaves them half updated
        screen, groups = self._screen(center_table), self._groups._replace(centers=centers)

        def scan(worker: int, span: tuple[int, int]) -> tuple[int, ...]:
            if worker not in self._scratch:
                self._scratch[worker] = self._new_scratch()
            scratch = self._scratch[worker]
            return assign_rows(self.norm, self.table, screen, groups, self._bounds, scratch, *span)

        counts = self.workers.map(scan, self._spans)
        moved, unlabeled, estimated, *close_calls = map(sum, zip(*counts, strict=True))
        self._bounds_are_for = centers.copy()
        if self.rounded is not None:
            columns, width = centers.shape[1], self.rounded.cells.itemsize
            loaded = estimated / groups.size
            as_floats = screening.pass_cycles(FLOATS, columns, loaded, estimated)
            self.cycles = screening.pass_cycles(width, columns, loaded, estimated, *close_calls)
            self._saved += as_floats - self.cycles
            self.rounded = self.rounded if self._saved >= 0 else None
        return moved, unlabeled

    def renumber(self, order: Indices, new_label: Labels) -> None:
        groups, k = self._groups, len(order)
        if k > groups.size:
            groups.label_of_slot[:k] = new_label[groups.label_of_slot[:k]]
            groups.group_of_label[:k] = groups.group_of_label[order]
        if self._bounds_are_for is not None:
            self._bounds_are_for = self._bounds_are_for[order]

    def _screen(self, centers: Table) -> FloatScreen | RoundedScreen:
        slots, size = self._groups.label_of_slot[: len(centers.cells)], self._groups.size
        if self.rounded is None:
            return screening.float_screen(self.frame, centers, slots)
        return screening.rounded_screen(
            self.frame, self.rounded, centers, slots, size, self.workers
        )

    def _new_scratch(self) -> Scratch:
        cells, size, group_count = (
            self.table.cells,
            self._groups.size,
            len(self._groups.group_drift),
        )
        row_bytes = (cells if self.rounded is None else self.rounded.words)[0].nbytes
        block = min(BLOCK_BYTES // row_bytes, MOST_QUEUED // max(group_count, 8))
        block = min(max(block, FEWEST_BLOCK_ROWS), len(cells))
        batches = -(-block // LANES)
        room = group_count * (batches + 2) * LANES
        return Scratch(
            batch=_new_batch(self.frame),
            queued=aligned_zeros((batches, group_count + 1), np.int64),
            lengths=aligned_zeros((group_count,), np.int64),
            queues=aligned_zeros((room,), np.int32),
            found=aligned_zeros((3, room), np.float32),
            found_slots=aligned_zeros((room,), np.int32),
            close=aligned_zeros((-(-size // WORD), room), np.int32),
            estimates=aligned_zeros((size, LANES), np.float32),
            spread=aligned_zeros((group_count, 2, LANES), np.float32),
            spread_slots=aligned_zeros((group_count + 1, LANES), np.int32),
            exact=aligned_zeros((LANES,), np.float64),
        )


def _new_batch(frame: Frame) -> Batch:
    columns = len(frame.origin)
    staged = aligned_zeros((LANES, columns), np.float32)
    tile = aligned_zeros((columns + STRIP, LANES), np.float32)
    return Batch(staged, np.arange(LANES, dtype=np.int32), tile)


def _groups_of(centers: Floats, frame: Frame, size: int) -> Groups:
    k, group_count = len(centers), -(-len(centers) // size)
    label_of_slot = np.arange(padded(k, LANES), dtype=np.int32)
    group_of_label = np.zeros_like(label_of_slot)
    if group_count > 1:
        staged = screening.float_screen(frame, table_of(centers), label_of_slot[:k]).centers
        label_of_slot[:k] = similar_order(staged[:k], size)
        group_of_label[label_of_slot[:k]] = np.arange(k) // size
    return Groups(
        centers=np.empty((0, 0)),  # given anew for each pass
        size=size,
        tag=(1 << (size - 1).bit_length()) - 1,
        label_of_slot=label_of_slot,
        group_of_label=group_of_label,
        drift=np.empty(len(label_of_slot), np.float32),
        group_drift=np.zeros(group_count, np.float32),
    )
