"""From a caller's SciPy matrix to one that the sparse kernels can trust, and pieces of it."""

from typing import Any, NoReturn

import numpy as np

from kentroid.engine.dense import SMALLEST_SCORE
from kentroid.engine.errors import InputError, RowError
from kentroid.engine.sources import exact_float
from kentroid.engine.threads import Workers, ranges, task_count
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.sparse_matrix import (
    MALFORMED,
    Matrix,
    compress,
    inspect_rows,
    mark_columns,
    renumber_columns,
)
from kentroid.kernels.table import frozen

LARGEST_SQUARES = np.finfo(np.float64).max / 16
TOO_LARGE = "the values are so large that their squares overflow; scale them down"
TOO_SMALL = "the values are so small that their squares vanish; scale them up"
INSPECTION_CYCLES = 4  # a cell


def matrix_from(data: Any, weights: Floats | None, workers: Workers) -> Matrix:
    """The rows of a SciPy matrix of any format, which is never written."""
    cells, (n_rows, n_columns) = data.tocsr(), data.shape
    if len(cells.indptr) != n_rows + 1 or len(cells.indices) != len(cells.data):
        _refuse_malformed()
    columns = cells.indices
    if columns.dtype != np.int32:  # one that is out of range must stay so
        columns = columns.clip(-1, n_columns, np.empty(len(columns), np.int32), casting="unsafe")
    matrix, repeats = _inspected(cells.indptr, columns, cells.data, n_columns, weights, workers)
    if repeats:
        cells = cells.copy()
        cells.sum_duplicates()
        return matrix_from(cells, weights, workers)
    return matrix


def compressed(dense: Floats, workers: Workers) -> Matrix:
    starts = np.empty(len(dense) + 1, np.int64)
    columns, values = np.empty(dense.size + 1, np.int32), np.empty(dense.size + 1)
    compress(frozen(dense), starts, columns, values)
    return _inspected(starts, columns, values, dense.shape[1], None, workers)[0]


def with_unit_length(matrix: Matrix) -> Matrix:
    if (short := matrix.squares < SMALLEST_SCORE).any():
        row = int(short.argmax())
        if matrix.values[matrix.starts[row] : matrix.starts[row + 1]].any():
            raise RowError(row, None, "has values so small that their squares vanish")
        raise RowError(row, None, "is all zeros, so it has no cosine distance to anything")
    return matrix._replace(factors=1 / np.sqrt(matrix.squares), squares=matrix.factors)


def some_rows(matrix: Matrix, rows: Indices, weights: Floats | None = None) -> Matrix:
    firsts = matrix.starts[rows]
    lengths, starts = matrix.starts[rows + 1] - firsts, np.zeros(len(rows) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    entries = np.repeat(firsts - starts[:-1], lengths)
    entries += np.arange(len(entries))
    return Matrix(
        starts=frozen(starts),
        columns=frozen(matrix.columns.take(entries)),
        values=frozen(matrix.values.take(entries)),
        factors=matrix.factors[rows],
        squares=matrix.squares[rows],
        weights=frozen(np.ones(len(rows)) if weights is None else weights),
    )


def dense_copy(matrix: Matrix, n_columns: int) -> Floats:
    owners = np.repeat(np.arange(len(matrix.squares)), np.diff(matrix.starts))
    cells = np.zeros((len(matrix.squares), n_columns))
    cells[owners, matrix.columns] = matrix.values * matrix.factors[owners]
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


def _inspected(
    starts: Array,
    columns: Array,
    values: Array,
    n_columns: int,
    weights: Floats | None,
    workers: Workers,
) -> tuple[Matrix, int]:
    """The matrix of these arrays, and how many of its cells repeat a column of their row."""
    n_rows, n_cells = len(starts) - 1, int(starts[-1])
    if starts[0] or n_cells < 0:
        _refuse_malformed()
    ones = np.ones(n_rows)
    matrix = Matrix(
        starts=frozen(starts.astype(np.int64, copy=False)),
        columns=frozen(columns[:n_cells]),
        values=frozen(values[:n_cells].astype(exact_float(values.dtype), copy=False)),
        factors=ones,
        squares=np.empty(n_rows),
        weights=frozen(ones if weights is None else weights),
    )
    # Each task keeps a mark for every column, so there are few unless the cells outweigh that.
    tasks = task_count(INSPECTION_CYCLES * n_cells, min(workers.count, n_cells // n_columns + 1))
    repeats = workers.map(
        lambda _, span: inspect_rows(matrix, *span, np.zeros(n_columns, np.uint32)),
        ranges(n_rows, tasks),
    )
    if MALFORMED in repeats:
        _refuse_malformed()
    if not matrix.squares.max() < LARGEST_SQUARES:
        _refuse_values(matrix)
    return matrix, sum(repeats)


def _refuse_malformed() -> NoReturn:
    raise InputError("the sparse matrix is malformed: its indices do not fit its shape or values")


def _refuse_values(matrix: Matrix) -> NoReturn:
    entry = int(np.isfinite(matrix.values).argmin())
    if np.isfinite(matrix.values[entry]):
        raise InputError(TOO_LARGE)
    row = int(np.searchsorted(matrix.starts, entry, "right")) - 1
    problem = "is NaN" if np.isnan(matrix.values[entry]) else "is infinity"
    raise RowError(row, int(matrix.columns[entry]), problem)
