"""Rows from a Dask array or dataframe. Answers with a value for each row stay lazy."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from operator import methodcaller
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler, is_dask_collection
from dask.delayed import delayed

from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric
from kentroid.engine.parted.parts import Blocks, Call, Part, Parts, Recipe, Span
from kentroid.engine.parted.remote import RemoteParts, WorkerPart
from kentroid.engine.parted.rows import PartedRows
from kentroid.engine.sources import center_dtype, require_matrix, require_weight_each
from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Array

# Each task costs the scheduler about a millisecond, so smaller chunks are joined.
WORKER_PART_CELLS = 2**22
FEWEST_PARTS = 4
# With no cluster, an array up to this size is computed once; a larger one in blocks, on every pass.
HELD_CELLS = 2**27
COMPUTED_CELLS = 2**25


class LazyRows(PartedRows):
    def __init__(
        self, data: Any, metric: Metric, weights: Any, gaps: bool, n_threads: int | None
    ) -> None:
        cells = as_matrix(data)
        if weights is not None:
            weights = _as_array(weights) if is_dask_collection(weights) else np.asarray(weights)
            weights = da.full(len(cells), weights) if weights.ndim == 0 else weights
            require_weight_each(weights, len(cells))
        self._cells = cells.rechunk({1: -1})
        recipe = Recipe(metric, Workers(n_threads), gaps, center_dtype(cells.dtype))
        self._block_recipe = recipe.for_dask(n_threads)
        super().__init__(self._parts(recipe, weights), cells.shape[1], weights)

    @property
    def labels(self) -> Any:
        return self.nearest(self._centers)

    def nearest(self, centers: Array) -> Any:
        return self._mapped(methodcaller("nearest", centers), np.int32)

    def distances(self, centers: Array, dtype: Any = np.float64, as_costs: bool = True) -> Any:
        return self._mapped(
            methodcaller("distances", centers, dtype, as_costs), dtype, len(centers)
        )

    def _parts(self, recipe: Recipe, weights: Any) -> Parts:
        cells = self._cells
        client = getattr(get_scheduler(collections=[cells]), "__self__", None)
        if client is None:
            part_cells = cells.size if cells.size <= HELD_CELLS else COMPUTED_CELLS
            return _ComputedBlocks(recipe, _spans(cells, part_cells), cells, weights)
        spans = _spans(cells, min(WORKER_PART_CELLS, cells.size // FEWEST_PARTS))
        place = partial(_compute_parts, client, self._block_recipe, spans, cells, weights)
        return RemoteParts(recipe, spans, client, place)

    def _mapped(self, call: Call, dtype: Any, *width: int) -> Any:
        """The call's answer for each of the caller's own chunks."""
        nothing = np.empty((0, *width), dtype)
        return self._cells.map_blocks(
            partial(kmeans_answer, self._block_recipe, call, nothing),
            chunks=(self._cells.chunks[0], *width),
            drop_axis=[] if width else [1],
            meta=nothing,
        )


def kmeans_answer(
    recipe: Recipe, call: Call, nothing: Array, cells: Array, block_info: Any = None
) -> Array:
    """The call's answer for one chunk. Dask names the tasks after this function."""
    if not len(cells):
        return nothing
    first = block_info[0]["array-location"][0][0]
    return WorkerPart(recipe, first, cells, None).run(call)


class _ComputedBlocks(Blocks):
    def _read(self, block: Any, buffer: Array) -> None:
        block.store(buffer, lock=False, scheduler="threads")


def as_matrix(data: Any) -> Any:
    cells = _as_array(data)
    require_matrix(cells)
    if not isinstance(cells._meta, np.ndarray):
        kind = type(cells._meta).__name__
        raise InputError(f"the blocks of a Dask array must be NumPy arrays; got {kind}")
    return cells


def _as_array(data: Any) -> Any:
    """A Dask array whose chunks have known sizes."""
    if not isinstance(data, da.Array):
        dtypes = list(data.dtypes) if data.ndim == 2 else [data.dtype]
        if wrong := [dtype for dtype in dtypes if dtype.kind not in "biuf"]:
            raise InputError(f"expected real numbers; got a column of type {wrong[0]}")
        single = all(dtype == np.float32 for dtype in dtypes)
        return data.astype(np.float32 if single else np.float64).to_dask_array(lengths=True)
    return data.copy().compute_chunk_sizes() if np.isnan(data.size) else data


def _spans(cells: Any, least_cells: int) -> list[Span]:
    """Runs of whole chunks, none empty, that all but the last have at least that many cells."""
    cuts = [0]
    for end in np.cumsum(cells.chunks[0]).tolist():
        if end > cuts[-1] and (
            (end - cuts[-1]) * cells.shape[1] >= least_cells or end == len(cells)
        ):
            cuts.append(end)
    return list(pairwise(cuts))


def _compute_parts(
    client: Any, recipe: Recipe, spans: list[Span], cells: Any, weights: Any, numbers: list[int]
) -> list[Any]:
    lengths = tuple(last - first for first, last in spans)

    def blocks_of(array: Any) -> Any:
        return da.asarray(array).rechunk({0: lengths}).to_delayed().ravel()

    cells = blocks_of(cells)
    weights = [None] * len(spans) if weights is None else blocks_of(weights)
    new_part: Callable[..., Part] = delayed(partial(WorkerPart, recipe), name="kmeans-part")
    return client.compute([new_part(spans[n][0], cells[n], weights[n]) for n in numbers])
