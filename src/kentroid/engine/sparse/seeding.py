"""The rounds of greedy k-means++ on sparse rows."""

import numpy as np

from kentroid.engine.sparse.centers import lanes_of
from kentroid.engine.sparse.rows import SparseRows
from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.sparse_centers import add_to_lanes
from kentroid.kernels.sparse_scan import Pairing
from kentroid.kernels.table import aligned_zeros, padded


def sparse_rounds(rows: SparseRows, seeds: Floats, chances: Floats) -> Indices:
    """Row numbers of further seeds: one for each row of `chances`, while any row has a cost.

    Each round's candidates are written into one set of lanes, and then rubbed out.
    """
    nearest, chosen = rows.nearest_costs(seeds), []
    pool, trials = rows.narrowed()[0], chances.shape[1]
    matrix, ones, places = pool.compared, np.ones(trials), np.arange(trials, dtype=np.int32)
    cells = aligned_zeros((pool.n_columns, padded(trials, STRIP)), np.float64)
    blank = lanes_of(cells, np.zeros((0, 3, cells.shape[1])), ones, pool.metric)
    costs = np.empty((pool.n_rows, trials))
    for spots in chances:
        running = np.cumsum(pool.row_weights * nearest)
        if running[-1] <= 0:
            break
        candidates = np.searchsorted(running, spots * running[-1], "right")
        add_to_lanes(matrix, candidates, places, ones, blank)
        lanes = lanes_of(cells, blank.measures[None], ones, pool.metric)
        pool.fill_distances(Pairing(matrix, lanes), costs, as_costs=True)
        add_to_lanes(matrix, candidates, places, -ones, blank)
        blank.measures.fill(0)
        nearer = np.minimum(costs.T, nearest, order="C")
        best = np.einsum("ij,j->i", nearer, pool.row_weights).argmin()
        nearest = nearer[best]
        chosen.append(candidates[best])
    return np.array(chosen, np.intp)
