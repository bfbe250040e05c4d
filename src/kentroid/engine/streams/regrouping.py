"""Letting a batch of a stream found new clusters, while as many of the most alike merge."""

import numpy as np
from numpy.random import Generator

from kentroid.engine.mergers import merger_prices
from kentroid.engine.rows import Rows
from kentroid.engine.seeding import more_seeds
from kentroid.engine.streams.clusters import Clusters
from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.streams import merge_cheapest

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
    count, weights = len(clusters.weights), clusters.weights
    sizes = np.maximum(weights, weights.max() * WEIGHTLESS)
    prices = np.concatenate([*merger_prices(rows, clusters.means, sizes)])
    prices = np.minimum(prices, prices.T)  # sparse rows round the two ways differently
    merges = np.empty((max(count - k, 0), 2), np.intp)
    merge_cheapest(prices, sizes.copy(), prices.argmin(axis=1), prices.min(axis=1), merges)
    homes = np.arange(count)
    for kept, lost in merges[::-1].tolist():
        homes[lost] = homes[kept]

    places, weights, gone = clusters.places.copy(), weights.copy(), merges[:, 1]
    shares = sizes[gone] / np.bincount(homes, sizes)[homes[gone]]
    for each in places:
        np.add.at(each, homes[gone], (each[gone] - each[homes[gone]]) * shares[:, None])
    np.add.at(weights, homes[gone], weights[gone])

    order, numbers = np.arange(count - len(gone)), np.arange(count)
    survivors = np.flatnonzero(homes == numbers)
    order[homes[order] != order] = survivors[survivors >= len(order)]
    numbers[order] = np.arange(len(order))
    return Clusters(places.take(order, axis=1), weights[order]), numbers[homes]
