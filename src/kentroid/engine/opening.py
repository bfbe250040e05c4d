"""The kind of Rows that suits a caller's data. SciPy and Dask load only when it is theirs."""

from functools import partial
from typing import Any

import numpy as np

from kentroid.engine.metrics import Metric
from kentroid.engine.parted.parts import Blocks, Parts, Recipe
from kentroid.engine.parted.remote import RemoteParts, send_parts
from kentroid.engine.parted.rows import PartedRows
from kentroid.engine.rows import Rows
from kentroid.engine.sources import (
    MOST_ROWS,
    center_dtype,
    checked_weights,
    is_mapped,
    is_readable,
    require_matrix,
    rows_of,
)
from kentroid.engine.threads import Workers, ranges

USUAL_BLOCKS = 256
FEWEST_BLOCK_CELLS = 2**22  # stay in the last-level cache between their conversion and their scan
MOST_BLOCK_CELLS = 2**26
SENT_CELLS = 2**24
FEWEST_SENT_PARTS = 8


def is_lazy(data: Any) -> bool:
    return type(data).__module__.startswith("dask.")


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "tocsr")


def open_rows(
    data: Any,
    metric: Metric,
    weights: Any = None,
    gaps: bool = False,
    n_threads: int | None = None,
    client: Any = None,
) -> Rows:
    """As `rows_of`, for data of any kind and size.

    Given a Dask `client`, a NumPy matrix is sent to its workers. A Dask collection uses the current
    client, as all of Dask does.
    """
    if is_lazy(data):
        from kentroid.engine.parted.dask_rows import LazyRows

        return LazyRows(data, metric, weights, gaps, n_threads)
    if is_sparse(data):
        from kentroid.engine.sparse.rows import sparse_rows_of

        return sparse_rows_of(data, metric, weights, n_threads)
    cells = np.asarray(data)
    if client is None and not _needs_blocks(cells):
        return rows_of(cells, metric, weights, gaps, n_threads)
    require_matrix(cells)
    weights = checked_weights(weights, len(cells))
    recipe = Recipe(metric, Workers(n_threads), gaps, center_dtype(cells.dtype))
    parts: Parts
    if client is None:
        block_cells = min(max(cells.size // USUAL_BLOCKS, FEWEST_BLOCK_CELLS), MOST_BLOCK_CELLS)
        spans = ranges(len(cells), -(-cells.size // block_cells))
        parts = Blocks(recipe, spans, cells, weights)
    else:
        spans = ranges(len(cells), max(cells.size // SENT_CELLS, FEWEST_SENT_PARTS))
        place = partial(send_parts, client, recipe.for_dask(n_threads), spans, cells, weights)
        parts = RemoteParts(recipe, spans, client, place)
    return PartedRows(parts, cells.shape[1], weights)


def _needs_blocks(cells: Any) -> bool:
    if not is_mapped(cells) or cells.size <= FEWEST_BLOCK_CELLS:
        return False
    return len(cells) > MOST_ROWS or not is_readable(cells)
