"""The state of the tuned scan for one k: groups of centers, bounds and scratch space."""

import math

import numpy as np

from kentroid.engine import screening
from kentroid.engine.grouping import similar_order
from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.cpu import LANES
from kentroid.kernels.marks import Marks
from kentroid.kernels.nearest import WORD, Bounds, Groups, Scratch, assign_rows, measure_drift
from kentroid.kernels.norms import Norm
from kentroid.kernels.screens import Batch, Frame, Screen
from kentroid.kernels.table import Table, aligned_zeros, padded, table_of

BLOCK_BYTES = 400_000  # a block's rows stay in the second-level cache while each group is scanned
FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS = 512, 4096


class TunedScan:
    """Screens with `byte_rows` for as long as they pay, and otherwise with floats."""

    def __init__(
        self,
        norm: Norm,
        table: Table,
        frame: Frame,
        workers: Workers,
        marks: Marks,
        centers: Floats,
        group_size: int,
        byte_rows: Array | None,
    ) -> None:
        self.norm, self.table, self.frame, self.workers = norm, table, frame, workers
        self.byte_rows = byte_rows
        self._groups = _groups_of(centers, frame, group_size)
        batches, group_count = len(marks.tied), len(self._groups.radius)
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
        screen, relative_radius = self._screen(center_table)
        groups = self._groups._replace(centers=centers, relative_radius=relative_radius)

        def scan(worker: int, span: tuple[int, int]) -> tuple[int, int, int, int]:
            if worker not in self._scratch:
                self._scratch[worker] = self._new_scratch()
            scratch = self._scratch[worker]
            return assign_rows(self.norm, self.table, screen, groups, self._bounds, scratch, *span)

        counts = self.workers.map(scan, self._spans)
        moved, unlabeled, estimated, rechecked = map(sum, zip(*counts, strict=True))
        self._bounds_are_for = centers.copy()
        columns = centers.shape[1]
        if not screening.bytes_paid(columns, estimated, rechecked, groups.size):
            self.byte_rows = None
        return moved, unlabeled

    def renumber(self, order: Indices, new_label: Labels) -> None:
        groups = self._groups
        groups.label_of_slot[:] = new_label[groups.label_of_slot]
        groups.group_of_label[1:] = groups.group_of_label[1:][order]
        if self._bounds_are_for is not None:
            self._bounds_are_for = self._bounds_are_for[order]

    def _screen(self, centers: Table) -> tuple[Screen, float]:
        groups, slots = self._groups, self._groups.label_of_slot[1:]
        if self.byte_rows is None:
            groups.radius.fill(0)
            return screening.float_screen(self.frame, centers, slots), 0.0
        screen, radius, relative_radius = screening.byte_screen(
            self.frame, self.byte_rows, centers, slots, self.workers
        )
        np.maximum.reduceat(radius, np.arange(0, len(slots), groups.size), out=groups.radius)
        return screen, float(relative_radius)

    def _new_scratch(self) -> Scratch:
        cells, size, group_count = self.table.cells, self._groups.size, len(self._groups.radius)
        row_bytes = (cells if self.byte_rows is None else self.byte_rows)[0].nbytes
        block = min(max(BLOCK_BYTES // row_bytes, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS, len(cells))
        batches = -(-block // LANES)
        room = group_count * (batches + 2) * LANES
        return Scratch(
            batch=new_batch(self.frame),
            queued=np.zeros((batches, group_count + 1), np.int64),
            lengths=np.zeros(group_count, np.int64),
            queues=aligned_zeros((room,), np.int32),
            found=aligned_zeros((3, room), np.float32),
            found_slots=aligned_zeros((room,), np.int32),
            close=aligned_zeros((-(-size // WORD), room), np.int32),
            estimates=aligned_zeros((size, LANES), np.float32),
            spread=aligned_zeros((group_count, 2, LANES), np.float32),
            spread_slots=aligned_zeros((group_count + 1, LANES), np.int32),
            exact=np.zeros(LANES),
        )


def new_batch(frame: Frame) -> Batch:
    columns = len(frame.origin)
    staged = aligned_zeros((LANES, columns), np.float32)
    tile = aligned_zeros((columns, LANES), np.float32)
    return Batch(staged, np.arange(LANES, dtype=np.int32), tile)


def _groups_of(centers: Floats, frame: Frame, size: int) -> Groups:
    k, columns = centers.shape
    label_of_slot = np.arange(-1, k, dtype=np.int32)
    if k > size:
        staged = screening.float_screen(frame, table_of(centers), label_of_slot[1:]).centers
        label_of_slot[1:] = similar_order(staged[:k], size)
    group_of_label = np.zeros(k + 1, np.int32)
    group_of_label[label_of_slot[1:] + 1] = np.arange(k) // size
    group_count, tag = -(-k // size), (1 << (size - 1).bit_length()) - 1
    return Groups(
        centers=centers,
        size=size,
        tag=tag,
        label_of_slot=label_of_slot,
        group_of_label=group_of_label,
        drift=np.full(k + 1, np.inf, np.float32),
        group_drift=np.zeros(group_count, np.float32),
        radius=np.zeros(group_count, np.float32),
        relative_radius=0.0,
        # Twice the float32 roundings in a sum over the columns and the arithmetic on its root.
        rounding=math.expm1((columns + 16 + tag) * 2.0**-23),
    )
