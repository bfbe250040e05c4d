"""From a caller's SciPy matrix to one that the sparse kernels can trust, and pieces of it."""

from typing import Any, NoReturn

import numpy as np

from kentroid.engine.dense import SMALLEST_SCORE
from kentroid.engine.errors import InputError, RowError
from kentroid.engine.sources import exact_float
from kentroid.engine.threads import Workers, kernel_tasks
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.sparse_matrix import (
    MALFORMED,
    Inspection,
    Matrix,
    compress,
    keep_cells,
    mark_columns,
    renumber_columns,
    share_out,
)
from kentroid.kernels.table import frozen

LARGEST_SQUARES = np.finfo(np.float64).max / 16
TOO_LARGE = "the values are so large that their squares overflow; scale them down"
TOO_SMALL = "the values are so small that their squares vanish; scale them up"
INSPECTION_CYCLES = 4  # a cell


def matrix_from(data: Any, workers: Workers) -> Matrix:
    """The rows of a SciPy matrix of any format, which is never written."""
    cells, (n_rows, n_columns) = data.tocsr(), data.shape
    if len(cells.indptr) != n_rows + 1 or len(cells.indices) != len(cells.data):
        _refuse_malformed()
    matrix, repeats = _inspected(cells.indptr, cells.indices, cells.data, n_columns, workers)
    if repeats:
        cells = cells.copy()
        cells.sum_duplicates()
        return matrix_from(cells, workers)
    return matrix


def compressed(dense: Floats, workers: Workers) -> Matrix:
    starts = np.empty(len(dense) + 1, np.int64)
    columns, values = np.empty(dense.size + 1, np.int32), np.empty(dense.size + 1)
    compress(frozen(dense), starts, columns, values)
    return _inspected(starts, columns, values, dense.shape[1], workers)[0]


def require_directions(matrix: Matrix) -> None:
    if (short := matrix.squares < SMALLEST_SCORE).any():
        row = int(short.argmax())
        if matrix.values[matrix.starts[row] : matrix.starts[row + 1]].any():
            raise RowError(row, None, "has values so small that their squares vanish")
        raise RowError(row, None, "is all zeros, so it has no cosine distance to anything")


def with_unit_length(matrix: Matrix) -> Matrix:
    """A row with no direction, as a merged center may be, is left at zero."""
    lengths = np.sqrt(matrix.squares)
    factors = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    return matrix._replace(factors=factors, squares=np.sign(lengths))


def some_rows(matrix: Matrix, rows: Indices) -> Matrix:
    firsts = matrix.starts[rows]
    lengths, starts = matrix.starts[rows + 1] - firsts, np.zeros(len(rows) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    entries = np.repeat(firsts - starts[:-1], lengths)
    entries += np.arange(len(entries))
    return Matrix(
        starts=_narrowest(starts),
        columns=frozen(matrix.columns.take(entries)),
        values=frozen(matrix.values.take(entries)),
        factors=matrix.factors[rows] if len(matrix.factors) else matrix.factors,
        squares=matrix.squares[rows],
    )


def dense_copy(matrix: Matrix, n_columns: int) -> Floats:
    owners = np.repeat(np.arange(len(matrix.squares)), np.diff(matrix.starts))
    cells = np.zeros((len(matrix.squares), n_columns))
    cells[owners, matrix.columns] = matrix.values * (
        matrix.factors[owners] if len(matrix.factors) else 1
    )
    return cells


def used_columns(matrix: Matrix, n_columns: int) -> Array:
    """Whether each column has a cell."""
    used = np.zeros(n_columns, bool)
    mark_columns(matrix.columns, used)
    return used


def on_columns(matrix: Matrix, columns: Indices) -> Matrix:
    """The matrix with its columns numbered by their places among these, which ascend."""
    places, renumbered = np.empty(columns[-1] + 1, np.int32), np.empty_like(matrix.columns)
    places[columns] = np.arange(len(columns))
    renumber_columns(matrix.columns, places, renumbered)
    return matrix._replace(columns=frozen(renumbered))


def cut_to_columns(matrix: Matrix, columns: Indices, n_columns: int, workers: Workers) -> Matrix:
    """As `on_columns`, but leaving out the cells of any other column."""
    places = np.full(n_columns, -1, np.int32)
    places[columns] = np.arange(len(columns))
    starts, kept = np.empty_like(matrix.starts), np.empty_like(matrix.columns)
    values = np.empty_like(matrix.values)
    keep_cells(matrix, places, starts, kept, values)
    return _inspected(starts, kept, values, len(columns), workers)[0]


def _inspected(
    starts: Array, columns: Array, values: Array, n_columns: int, workers: Workers
) -> tuple[Matrix, np.bool]:
    """The matrix of these arrays, and whether any row has a column twice."""
    n_rows, n_cells = len(starts) - 1, int(starts[-1])
    columns = _narrowest(columns[:n_cells])
    if starts[0] or n_cells < 0 or columns.dtype != np.int32:
        _refuse_malformed()
    matrix = Matrix(
        starts=_narrowest(starts),
        columns=columns,
        values=frozen(values[:n_cells].astype(exact_float(values.dtype), copy=False)),
        factors=np.empty(0),
        squares=np.empty(n_rows),
    )
    # Each thread keeps a mark for every column, so there are few unless the cells outweigh that.
    most, work = n_cells // n_columns + 1, INSPECTION_CYCLES * n_cells
    few = workers if workers.count <= most else Workers(most)
    tasks = kernel_tasks(work, few.count)
    last_seen, repeats = np.zeros((few.count, n_columns), np.uint32), np.zeros(tasks, np.intp)
    few.run(share_out, work, Inspection(tasks, matrix, last_seen, repeats))
    if MALFORMED in repeats.tolist():
        _refuse_malformed()
    if not matrix.squares.max() < LARGEST_SQUARES:
        _refuse_values(matrix)
    return matrix, repeats.any()


def _narrowest(indices: Array) -> Array:
    """As int32 if they fit, so that the kernels are nearly always compiled for that alone."""
    fits = (
        indices.dtype == np.int32 or 0 <= indices.min(initial=0) <= indices.max(initial=0) < 2**31
    )
    return frozen(indices.astype(np.int32 if fits else np.int64, copy=False))


def _refuse_malformed() -> NoReturn:
    raise InputError("the sparse matrix is malformed: its indices do not fit its shape or values")


def _refuse_values(matrix: Matrix) -> NoReturn:
    entry = int(np.isfinite(matrix.values).argmin())
    if np.isfinite(matrix.values[entry]):
        raise InputError(TOO_LARGE)
    row = int(np.searchsorted(matrix.starts, entry, "right")) - 1
    problem = "is NaN" if np.isnan(matrix.values[entry]) else "is infinity"
    raise RowError(row, int(matrix.columns[entry]), problem)
