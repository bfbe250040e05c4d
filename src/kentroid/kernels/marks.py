"""What a scan leaves on the rows."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Indices, Labels
from kentroid.kernels.compiling import inline
from kentroid.kernels.cpu import LANES
from kentroid.kernels.table import aligned_arrays, padded
from kentroid.kernels.vectors import cells_a_line, prefetch

ROWS_AHEAD = 512  # how early a pass fetches what it keeps for each row


class Marks(NamedTuple):
    """Rows are padded to whole batches of LANES."""

    labels: Labels  # (rows,)
    previous: Labels  # (rows,): where the rows that moved came from
    moved: Array  # (batches,) int64: bits of the rows that the last pass moved
    tied: Array  # (batches,) int64: bits of the rows it found equally near to two centers

    @classmethod
    def blank(cls, n_rows: int) -> "Marks":
        size = padded(n_rows, LANES)
        labels, previous = aligned_arrays([(size,), (size,)], np.int32, np.empty)
        labels.fill(-1)
        return cls(labels, previous, *np.zeros((2, size // LANES), np.int64))

    def tied_rows(self) -> Indices:
        if not np.count_nonzero(self.tied):
            return np.empty(0, np.intp)
        octets = self.tied.astype(f"<u{LANES // 8}").view(np.uint8)
        return np.flatnonzero(np.unpackbits(octets, bitorder="little").view(bool))


@inline
def fetch_batch(values: Array, row: int) -> None:
    for lane in range(0, LANES, cells_a_line(values)):
        prefetch(values, row + lane)
