"""A search for a lower cost that suits any metric and size: Fritzke's breathing k-means.

Each breath adds centers where the cost is, lets Lloyd's algorithm settle, removes as many of the
least useful, and settles again.
"""

from typing import NamedTuple

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.lloyd import lloyd
from kentroid.engine.rows import Rows
from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Floats

WORTHWHILE = 1e-4  # the share of the cost that a breath must save
SETTLED = 1e-3
MOST_ITERATIONS = 20
ITERATIONS = 200
NUDGE = 0.1


class State(NamedTuple):
    centers: Floats
    cost: float
    iterations: int


def breathe(rows: Rows, centers: Floats, effort: float, rng: np.random.Generator) -> Floats | None:
    """Cheaper centers, if it finds any."""
    best = first = _settle(rows, centers)
    depth, budget = max(len(centers) // 8, 2), effort * ITERATIONS
    while budget > 0:
        rows.assign(best.centers)
        grown = _settle(rows, _with_more(rows, best.centers, depth, rng))
        state = _settle(rows, _with_fewer(rows, grown.centers, len(centers)))
        budget -= grown.iterations + state.iterations
        if state.cost < best.cost * (1 - WORTHWHILE):
            best = state
        else:
            depth = max(depth // 2, 1)
    return None if best is first else best.centers


def _settle(rows: Rows, centers: Floats) -> State:
    last = np.inf
    for step in lloyd(rows, centers):
        cost = rows.cost(step.centers)
        if cost >= last * (1 - SETTLED) or step.iteration == MOST_ITERATIONS:
            break
        last = cost
    return State(step.centers, cost, step.iteration)


def _with_more(rows: Rows, centers: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Split costly clusters, each towards one of its own rows."""
    costs = rows.row_costs(centers) * (1.0 if rows.weights is None else rows.weights)
    labels = rows.labels
    by_cluster = np.bincount(labels.clip(0), costs, len(centers)) * rng.uniform(
        0.5, 1, len(centers)
    )
    split = np.argsort(-by_cluster)[:count]
    split = split[by_cluster[split] > 0]
    chosen = np.array([(costs * (labels == c) * rng.random(len(costs))).argmax() for c in split])
    return np.concatenate([centers, centers[split] + NUDGE * (rows.take(chosen) - centers[split])])


def _with_fewer(rows: Rows, centers: Floats, k: int) -> Floats:
    """Merge the pairs of clusters that are cheapest to merge."""
    weights = rows.totals().weights.copy()
    as_rows = DenseRows(centers, rows.metric, None, Workers(1))
    costs = as_rows.distances(centers) * (weights * weights[:, None] / (weights + weights[:, None]))
    np.fill_diagonal(costs, np.inf)
    partner = costs.argmin(axis=1)
    centers, kept, touched = centers.copy(), np.ones(len(centers), bool), set[int]()
    for one in np.argsort(costs.min(axis=1)):
        if kept.sum() == k:
            break
        pair = [one, partner[one]]
        if touched.isdisjoint(pair):
            touched.update(pair)
            centers[pair[1]] = np.average(centers[pair], axis=0, weights=weights[pair])
            kept[one] = False
    return centers[kept][:k]
