"""From a caller's matrix and weights to Rows in this process."""

import mmap
from typing import Any

import numpy as np

from kentroid.engine.dense import DenseRows, blank_rows
from kentroid.engine.errors import InputError, RowError
from kentroid.engine.metrics import Metric
from kentroid.engine.threads import Workers, ranges
from kentroid.kernels.arrays import Array, Floats

MOST_ROWS = 2**31 - 2**16  # kernels number the rows of one matrix in 32 bits
MOST_COLUMNS = 2**20
COPY_CELLS = 2**17
SPARSE_METRICS = ("euclidean", "cosine")


def rows_of(
    data: Any,
    metric: Metric,
    weights: Any = None,
    gaps: bool = False,
    n_threads: int | None = None,
) -> DenseRows:
    """Rows over a matrix of numbers, which is never written.

    With `gaps`, NaN is a missing cell, and a row with no cells gets the label -1.
    """
    cells = np.asarray(data)
    require_matrix(cells)
    if len(cells) > MOST_ROWS:
        raise InputError(f"a matrix in memory may have {MOST_ROWS:,} rows; got {len(cells):,}")
    weights = checked_weights(weights, len(cells))
    memory = spare_bytes(cells) if is_mapped(cells) else None
    return dense_rows(cells, metric, weights, Workers(n_threads), gaps, memory=memory)


def dense_rows(
    cells: Array,
    metric: Metric,
    weights: Floats | None,
    workers: Workers,
    gaps: bool,
    dtype: Any = None,
    memory: float | None = None,
) -> DenseRows:
    """As `rows_of`, once the shape and the weights have been checked."""
    dtype = dtype or center_dtype(cells.dtype)
    if not is_readable(cells):
        cells = copy_rows(cells, np.empty(cells.shape, exact_float(cells.dtype)), workers)
    gaps = gaps and bool(np.isnan(cells.min()))
    if gaps and not metric.allows_gaps:
        row = int(np.isnan(cells.min(axis=1)).argmax())
        problem = f"is missing, and the {metric.name} metric needs every cell"
        raise RowError(row, int(np.isnan(cells[row]).argmax()), problem)
    if gaps and (blank := blank_rows(cells)).any():  # no weight, so never a seed
        weights = ~blank * (1.0 if weights is None else weights)
    return DenseRows(cells, metric, weights, workers, gaps, dtype, memory)


def checked_weights(weights: Any, n_rows: int) -> Floats | None:
    if weights is None:
        return None
    weights = np.asarray(weights, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    require_weight_each(weights, n_rows)
    require_usable(weights)
    require_some_weight(heaviest := weights.max())
    return None if heaviest == 1 and weights.min() == 1 else weights


def require_weight_each(weights: Any, n_rows: int) -> None:
    if weights.shape != (n_rows,):
        raise InputError(
            f"expected one weight for each of {n_rows} rows; got shape {weights.shape}"
        )


def require_usable(weights: Floats) -> None:
    usable = (weights >= 0) & (weights < np.inf)
    if not usable.all():
        row = int(usable.argmin())
        problem = f"has the weight {weights[row]:g}; weights must be finite and not negative"
        raise RowError(row, None, problem)


def require_some_weight(weight: float) -> None:
    if not weight:
        raise InputError("every weight is zero; at least one must be positive")


def require_matrix(data: Any, most_columns: int = MOST_COLUMNS) -> None:
    if data.ndim != 2 or 0 in data.shape:
        raise InputError(f"expected a matrix with rows and columns; got shape {data.shape}")
    if data.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers; got values of type {data.dtype}")
    if data.shape[1] > most_columns:
        raise InputError(f"the matrix may have {most_columns:,} columns; got {data.shape[1]:,}")


def is_mapped(cells: Any) -> bool:
    """Whether the cells are in a file, even behind a view that hides it."""
    while isinstance(cells, np.ndarray):
        cells = cells.base
    return isinstance(cells, mmap.mmap)


def is_readable(cells: Array) -> bool:
    """Whether kernels can read the matrix where it is."""
    flags = cells.flags
    return cells.dtype == exact_float(cells.dtype) and flags.c_contiguous and flags.aligned


def spare_bytes(data: Any) -> float:
    """What labels and bounds may take, for a matrix that may be larger than memory."""
    return min(data.nbytes / 8, 2**29) + 16 * data.shape[0] + 2**24


def exact_float(dtype: Any) -> type:
    """The narrowest type that kernels read and that holds these values."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def center_dtype(dtype: Any) -> type:
    return np.float32 if dtype == np.float32 else np.float64


def copy_rows(cells: Array, copy: Array, workers: Workers) -> Array:
    def copy_span(_: int, span: tuple[int, int]) -> None:
        copy[slice(*span)] = cells[slice(*span)]

    # Blocks that fit in cache make a Fortran-ordered matrix several times quicker to turn.
    workers.map(copy_span, ranges(len(cells), cells.size // COPY_CELLS + 1))
    return copy
