"""What a scan leaves on the rows."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Indices, Labels
from kentroid.kernels.cpu import LANES
from kentroid.kernels.table import aligned_zeros, padded


class Marks(NamedTuple):
    """Rows are padded to whole batches of LANES."""

    labels: Labels  # (rows,)
    previous: Labels  # (rows,): where the rows that moved came from
    moved: Array  # (batches,) int64: bits of the rows that the last pass moved
    tied: Array  # (batches,) int64: bits of the rows it found equally near to two centers

    @classmethod
    def blank(cls, n_rows: int) -> "Marks":
        size = padded(n_rows, LANES)
        labels, previous = aligned_zeros((2, size), np.int32)
        labels.fill(-1)
        return cls(labels, previous, *np.zeros((2, size // LANES), np.int64))

    def part(self, first: int, last: int) -> "Marks":
        """A view of a range of rows that starts on a batch."""
        rows, batches = slice(first, padded(last, LANES)), slice(first // LANES, -(-last // LANES))
        return Marks(
            self.labels[rows], self.previous[rows], self.moved[batches], self.tied[batches]
        )

    def moved_rows(self) -> Indices:
        return _rows_in(self.moved)

    def tied_rows(self) -> Indices:
        return _rows_in(self.tied)


def _rows_in(bits: Array) -> Indices:
    octets = bits.astype(f"<u{LANES // 8}").view(np.uint8)
    if not octets.any():
        return np.empty(0, np.intp)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little").view(bool))
