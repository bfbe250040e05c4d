"""Greedy k-means++: each seed is the best of a few rows drawn in proportion to their cost.

Up to a few thousand rows, every row takes part in every round. Beyond that the rounds run on a
sample drawn by cost, which is drawn again each time the seeds grow fourfold, so that seeding takes
a handful of passes over the data instead of k.
"""

import math

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.rows import Rows
from kentroid.engine.screening import float_cycles
from kentroid.engine.sparse.rows import SparseRows
from kentroid.engine.sparse.seeding import sparse_rounds
from kentroid.engine.threads import ranges
from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.cpu import LANES
from kentroid.kernels.screens import CENTERS_AT_ONCE, EDGE, stage_rows
from kentroid.kernels.seeding import Pool, Trials, add_seeds
from kentroid.kernels.table import aligned_arrays, aligned_zeros, padded, table_of

GROWTH = 4
FIRST_STAGE = 32
FEWEST_POOL_ROWS = 4096
POOL_ROWS_A_SEED = 24
STRIPE_CYCLES, MOST_STRIPES = 20_000, 64  # in a round
POOL_CELLS = 2**21  # or an eighth of the data, if that is more


def kmeans_plusplus(
    rows: Rows, k: int, rng: np.random.Generator, trials: int | None = None
) -> Indices:
    """The row numbers of k seeds. Some are repeats if the rows have too few distinct values."""
    chosen = rows.random_rows(1, rng)
    for target in _stages(rows, k):
        count = target - len(chosen)
        found = more_seeds(rows, rows.take(chosen), count, rng, trials or _trials(k))
        chosen = np.concatenate([chosen, found])
    return np.resize(chosen, k)


def more_seeds(
    rows: Rows, seeds: Floats, count: int, rng: np.random.Generator, trials: int | None = None
) -> Indices:
    """The row numbers of up to `count` seeds to go with these: fewer once no row has a cost."""
    total = len(seeds) + count
    chances = rng.random((count, trials or _trials(total)))
    drawn, weights = rows.draw(_pool_size(rows, total), rng, seeds)
    pool = rows.in_memory() if len(drawn) == rows.n_rows else rows.subset(drawn, weights)
    if isinstance(pool, DenseRows):
        return drawn[_dense_rounds(pool, seeds, chances)]
    assert isinstance(pool, SparseRows)
    return drawn[sparse_rounds(pool, seeds, chances)]


def _trials(k: int) -> int:
    return 2 + int(math.log(k))


def _stages(rows: Rows, k: int) -> list[int]:
    targets = [k]
    while targets[0] > FIRST_STAGE and rows.n_rows > FEWEST_POOL_ROWS:
        targets.insert(0, targets[0] // GROWTH)
    return targets if k > 1 else []


def _pool_size(rows: Rows, seeds: int) -> int:
    affordable = max(POOL_CELLS // rows.cells_a_row, rows.n_rows // 8, 3 * seeds)
    return min(max(FEWEST_POOL_ROWS, POOL_ROWS_A_SEED * seeds), affordable)


def _dense_rounds(rows: DenseRows, seeds: Floats, chances: Floats) -> Indices:
    """Row numbers of further seeds: one for each row of `chances`, while any row has a cost."""
    pool = _pool_of(rows, seeds)
    width, size = padded(chances.shape[1], CENTERS_AT_ONCE), len(pool.weights)
    work = width * size * float_cycles(rows.n_columns)
    stripes = min(max(int(work // STRIPE_CYCLES), 1), MOST_STRIPES)
    shapes = (width, rows.n_columns), (width, size), (stripes, width, LANES)
    trials = Trials(np.zeros(width, np.int32), *aligned_arrays(shapes, np.float32))
    chosen = np.empty(len(chances), np.int32)
    job = rows.metric.norm, pool, trials, chances, chosen
    return chosen[: rows.workers.run(add_seeds, len(chances) * work, *job)].astype(np.intp)


def _pool_of(rows: DenseRows, seeds: Floats) -> Pool:
    n_rows, columns, frame, metric = rows.n_rows, rows.n_columns, rows.frame, rows.metric
    size = padded(n_rows, LANES)
    table = table_of(rows.take(np.arange(n_rows))) if rows.gaps else rows.table
    tiles = aligned_zeros((size // LANES, columns, LANES), np.float32)
    for first, last in ranges(size, size * columns // 2**18 + 1, LANES):
        staged = np.empty((last - first, len(frame.origin)), np.float32)
        stage_rows(table, np.arange(first, last, dtype=np.int32) % n_rows, frame, staged)
        batches = staged[:, :columns].reshape(-1, LANES, columns)
        tiles[first // LANES : last // LANES] = batches.transpose(0, 2, 1)
    weights, nearest = aligned_zeros((2, size), np.float32)
    weights[:n_rows] = 1 if rows.weights is None else rows.weights / rows.weights.max()
    to_frame = frame.unit**metric.norm.power / metric.cost_factor(columns)
    edge = EDGE**metric.norm.power / to_frame
    nearest[:n_rows] = np.minimum(rows.nearest_costs(seeds), edge) * to_frame
    return Pool(tiles.reshape(-1, LANES), weights, nearest, np.empty(size // LANES))
