"""From the data a caller has to the kind of Rows that suits it."""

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
    workers = Workers(n_threads)
    cells = np.asarray(data)
    _require_matrix(cells)
    dtype = np.float32 if cells.dtype == np.float32 else np.float64
    cells = _as_floats(cells, workers)
    weights = checked_weights(weights, len(cells))
    gaps = gaps and bool(np.isnan(cells.min()))
    if gaps and not metric.allows_gaps:
        row = int(np.isnan(cells.min(axis=1)).argmax())
        problem = f"is missing, and the {metric.name} metric needs every cell"
        raise RowError(row, int(np.isnan(cells[row]).argmax()), problem)
    if gaps and (blank := blank_rows(cells)).any():  # no weight, so never a seed
        weights = ~blank * (1.0 if weights is None else weights)
    return DenseRows(cells, metric, weights, workers, gaps, dtype)


def checked_weights(weights: Any, n_rows: int) -> Floats | None:
    if weights is None:
        return None
    weights = np.asarray(weights, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"expected one weight for each of {n_rows} rows; got shape {weights.shape}"
        )
    usable = (weights >= 0) & (weights < np.inf)
    if not usable.all():
        row = int(usable.argmin())
        problem = f"has the weight {weights[row]:g}; weights must be finite and not negative"
        raise RowError(row, None, problem)
    if not weights.any():
        raise InputError("every weight is zero; at least one must be positive")
    return weights


def _require_matrix(cells: Array) -> None:
    if cells.ndim != 2 or cells.size == 0:
        raise InputError(f"expected a matrix with rows and columns; got shape {cells.shape}")
    if cells.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers; got values of type {cells.dtype}")
    if len(cells) > MOST_ROWS or cells.shape[1] > MOST_COLUMNS:
        limits = f"{MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns"
        raise InputError(f"a dense matrix may have at most {limits}; got shape {cells.shape}")


def _as_floats(cells: Array, workers: Workers) -> Array:
    """The matrix itself if kernels can read it, or else one copy in the narrowest exact type."""
    dtype = np.float32 if np.can_cast(cells.dtype, np.float32) else np.float64
    if cells.dtype == dtype and cells.flags.c_contiguous and cells.flags.aligned:
        return cells
    copy = np.empty(cells.shape, dtype)

    def copy_rows(_: int, span: tuple[int, int]) -> None:
        copy[slice(*span)] = cells[slice(*span)]

    # Blocks that fit in cache make a Fortran-ordered matrix several times quicker to turn.
    workers.map(copy_rows, ranges(len(cells), cells.size // COPY_CELLS + 1))
    return copy
