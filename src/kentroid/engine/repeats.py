"""Clustering each distinct row once, where most rows are repeats, as an image's colors are."""

from dataclasses import replace

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.rows import Rows
from kentroid.engine.runs import Solution
from kentroid.engine.threads import ranges
from kentroid.kernels.arrays import Array, Labels
from kentroid.kernels.repeats import Kinds, sort_into_kinds
from kentroid.kernels.table import frozen

FEWEST_ROWS = 50_000
MOST_COLUMNS = 16
MOST_KINDS = 2**21  # past this the hash table is slower than the passes it saves
LEAST_COPIES = 3  # of the average kind, for merging to pay
GLIMPSE_ROWS = 4096
ROWS_A_TASK = 2**21
_JITTER = np.arange(GLIMPSE_ROWS) ** 3 // 7  # so that no period in the rows matches the glimpse


class MergedRows(DenseRows):
    """The distinct rows of others, each with the weight of all its copies."""

    def __init__(self, rows: DenseRows, cells: Array, copies: Array, kind_of_row: Labels) -> None:
        weighted = rows.weights is not None
        weights: Array = (
            np.bincount(kind_of_row, rows.weights) if weighted else copies.astype(np.float64)
        )
        super().__init__(cells, rows.metric, weights, rows.workers, dtype=rows.dtype)
        self.n_given = rows.n_rows
        self._weighted, self._copies, self._kind_of_row = weighted, copies, kind_of_row

    def for_every_copy(self, solution: Solution) -> Solution:
        sizes = solution.sizes if self._weighted else solution.sizes.astype(np.int64)
        labels = np.empty(self.n_given, np.int32)
        for first, last in ranges(self.n_given, self.n_given // 2**16 + 1):
            solution.labels.take(self._kind_of_row[first:last], out=labels[first:last], mode="clip")
        return replace(solution, labels=labels, sizes=sizes)


def merged_repeats(rows: Rows, k: int) -> MergedRows | None:
    """The rows with their repeats merged, if that would pay."""
    if (
        not isinstance(rows, DenseRows)
        or rows.n_rows < FEWEST_ROWS
        or rows.n_columns > MOST_COLUMNS
    ):
        return None
    words = rows.table.cells.view(np.uint32)
    most = min(rows.n_rows // LEAST_COPIES, MOST_KINDS)
    # Were there that many equally common kinds, a glimpse would still show this many repeats.
    spacing = rows.n_rows // GLIMPSE_ROWS
    glimpse = frozen(words.take(np.arange(GLIMPSE_ROWS) * spacing + _JITTER % spacing, axis=0))
    if _kinds_of(glimpse, GLIMPSE_ROWS - GLIMPSE_ROWS**2 // (3 * most)) is None:
        return None
    if (found := _kinds_of(words, most)) is None:
        return None
    cells = found[0].view(rows.table.cells.dtype)
    # A bad cell is left to be named by its own row's number.
    return (
        MergedRows(rows, cells, *found[1:]) if len(cells) > k and np.isfinite(cells).all() else None
    )


def _kinds_of(words: Array, most: int) -> tuple[Array, Array, Labels] | None:
    """The distinct rows, their copies and each row's kind; None if there are more than `most`."""
    # Not `zeros`, whose pages would fault once when read and again when written.
    places, copies = np.full(1 << (3 * most // 2).bit_length(), 0, np.int32), np.full(most, 0)
    kinds = Kinds(np.empty((most, words.shape[1]), np.uint32), copies, places)
    kind_of_row, count = np.empty(len(words), np.int32), 0
    for span in ranges(len(words), len(words) // ROWS_A_TASK + 1):
        count = sort_into_kinds(words, *span, kinds, count, kind_of_row)
        if count < 0:
            return None
    return kinds.words[:count], kinds.copies[:count], kind_of_row
