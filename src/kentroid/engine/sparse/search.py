"""Searching sparse rows on the columns that tell clusters apart.

Most columns are rare. They add about the same cost whatever the clusters are, yet they take most of
each iteration, and in a sample they make chance look like structure.
"""

from collections.abc import Callable

import numpy as np

from kentroid.engine.dense import SMALLEST_SCORE
from kentroid.engine.rows import Rows
from kentroid.engine.sparse.matrix import cut_to_columns
from kentroid.engine.sparse.rows import SparseRows
from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.sparse_matrix import measure_columns

TELLING = 0.9  # the share of the centers' spread that the columns must hold
HEAVY = 0.25  # any column is kept that could give this share of one center's spread


def on_telling_columns(
    rows: Rows, centers: Floats, search: Callable[[Rows, Floats], list[Floats]]
) -> list[Floats]:
    """What `search(rows, centers)` finds. Centers get zeros in the columns that it was spared."""
    if not isinstance(rows, SparseRows) or not len(columns := _telling_columns(rows, centers)):
        return search(rows, centers)
    found = search(_cut(rows, columns), centers[:, columns])
    widened = np.zeros((len(found), *centers.shape))
    widened[:, :, columns] = np.reshape(found, (-1, len(centers), len(columns)))
    return list(widened)


def _telling_columns(rows: SparseRows, centers: Floats) -> Indices:
    """The heaviest columns, of those that link two rows."""
    squares, counts = np.zeros(rows.n_columns), np.zeros(rows.n_columns, np.intp)
    measure_columns(rows.averaged, rows.row_weights, squares, counts)
    columns = np.flatnonzero((counts > 1) & (squares > SMALLEST_SCORE * counts))
    if not len(columns):
        return columns
    columns = columns[np.argsort(-squares[columns], kind="stable")]
    rows.assign(centers, once=True)
    sizes, offsets = rows.sizes(), centers[:, columns]
    offsets -= np.average(offsets, axis=0, weights=sizes)
    spread = np.cumsum(np.einsum("ij,ij,i->j", offsets, offsets, sizes))
    telling = np.searchsorted(spread, TELLING * spread[-1]) + 1
    heavy = np.count_nonzero(squares[columns] >= HEAVY * spread[-1] / len(centers))
    return np.sort(columns[: max(telling, heavy)])


def _cut(rows: SparseRows, columns: Indices) -> Rows:
    matrix = cut_to_columns(rows.matrix, columns, rows.n_columns, rows.workers)
    weights = rows.weights
    if rows.metric.unit_length:  # what is left of a row keeps the say that it had
        weights = rows.row_weights * np.sqrt(matrix.squares) * rows.compared.factors
    return SparseRows(matrix, len(columns), rows.metric, weights, rows.workers, np.float64)
