"""Letting a batch of a stream found new clusters, while as many of the most alike merge."""

import numpy as np
from numpy.random import Generator

from kentroid.engine.rows import Rows
from kentroid.engine.seeding import more_seeds
from kentroid.engine.stream_means import Clusters
from kentroid.kernels.arrays import Array, Floats

MOST_REGROUPED = 4096  # clusters: merging takes a table of k by k
CLUSTERS_A_SEED = 4
WEIGHTLESS = 1e-30  # the share of the largest weight that an empty cluster counts as


def regrouped(before: Clusters, rows: Rows, k: int, rng: Generator) -> tuple[Clusters, float]:
    """The clusters after a batch: regrouped, if that is cheaper.

    Also how many times more the batch costs without regrouping.
    """
    rows.assign(before.leads, once=True)
    plain, old_count = before.absorbed(rows), len(before.weights)
    count = min(max(k // CLUSTERS_A_SEED, k - old_count, 2), rows.n_rows)
    seeds = rows.take(more_seeds(rows, before.leads, count, rng))
    places = np.concatenate([before.places, [seeds] * len(before.places)], axis=1)
    grown = Clusters(places, np.pad(before.weights, (0, len(seeds))))
    rows.assign(grown.leads, once=True)
    merged, homes = _merged_down(grown.absorbed(rows), k, rows)
    growth = _growth(before, rows, merged.means, merged.means[homes[:old_count]])
    plain_growth = _growth(before, rows, plain.means, plain.means)
    return merged if growth < plain_growth else plain, plain_growth / growth if growth else np.inf


def _growth(before: Clusters, rows: Rows, centers: Floats, homes: Floats) -> float:
    """What the stream's cost would grow by, with each old cluster centered at its home."""
    metric = rows.metric
    shifts = metric.prepared_centers(homes) - metric.prepared_centers(before.means)
    strain = np.einsum("ij,ij,i->", shifts, shifts, before.weights)
    rows.assign(centers, once=True)
    return float(rows.costs(centers).sum() + strain * metric.cost_factor(rows.n_columns))


def _merged_down(clusters: Clusters, k: int, rows: Rows) -> tuple[Clusters, Array]:
    """At most k clusters, by Ward's merges, and the new number of each old one.

    Those among the first k that survive keep their numbers.
    """
    places, weights = clusters.places.copy(), clusters.weights.copy()
    sizes = np.maximum(weights, weights.max() * WEIGHTLESS)
    costs = rows.between(clusters.means, clusters.means) / (1 / sizes + 1 / sizes[:, None])
    costs = np.minimum(costs, costs.T)  # sparse rows round the two ways differently
    np.fill_diagonal(costs, np.inf)
    homes, least = np.arange(len(sizes)), costs.min(axis=1)
    for _ in range(len(sizes) - k):
        one = int(least.argmin())
        kept, gone = sorted((one, int(costs[one].argmin())))
        stale = (least == costs[kept]) | (least == costs[gone])
        both = sizes[kept] + sizes[gone]
        joint = (sizes[kept] + sizes) * costs[kept] + (sizes[gone] + sizes) * costs[gone]
        costs[kept] = costs[:, kept] = (joint - sizes * costs[kept, gone]) / (both + sizes)
        costs[gone] = costs[:, gone] = np.inf
        least[stale] = costs[stale].min(axis=1)
        places[:, kept] += (places[:, gone] - places[:, kept]) * (sizes[gone] / both)
        sizes[kept], weights[kept] = both, weights[kept] + weights[gone]
        homes[homes == gone] = kept
    survivors = np.unique(homes)
    order = np.arange(len(survivors))
    order[~np.isin(order, survivors)] = survivors[survivors >= len(order)]
    numbers = np.zeros(len(sizes), np.intp)
    numbers[order] = np.arange(len(order))
    return Clusters(places.take(order, axis=1), weights[order]), numbers[homes]
