"""K-means on a stream: each center is the mean of all the rows it has been given so far.

Such means are slow to forget their first, badly placed rows. So when the stream searches, rows go
to the nearest of a second set of centers, the leads, which give recent rows more say.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric, Rule
from kentroid.engine.rows import Rows
from kentroid.engine.seeding import more_seeds
from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.screens import Frame

PACES = np.array([[1], [4]])  # how many times over a mean and a lead count the latest batch
FIRST_ITERATIONS = 4  # on the first batch, which would otherwise take as long as dozens more
SURPRISE = 1.5  # a batch that costs this many times the usual may hold a new group
MEMORY = 0.75  # how much of the usual cost is left after a batch
MOSTLY_ZEROS = 64  # columns for each stored cell
MOST_REGROUPED = 4096  # clusters: regrouping takes a table of k by k


class Clusters(NamedTuple):
    places: Floats  # (2, k, columns): the means, then the leads; or (1, k, columns)
    weights: Array

    @property
    def means(self) -> Floats:
        return self.places[0]

    @property
    def leads(self) -> Floats:
        return self.places[-1]


def require_means(metric: Metric) -> None:
    if metric.rule is Rule.MEDIAN:
        raise InputError(
            f"the {metric.name} metric's medians need all the rows at once; "
            "use fit, or center='mean'"
        )


class Stream:
    """If it `searches`, a batch unlike the earlier ones may found clusters, while others merge."""

    def __init__(
        self, k: int, centers: Array, weights: Array, cost: float, searches: bool, rng: Generator
    ) -> None:
        self.k, self.centers, self.searches, self.rng = k, centers, searches, rng
        self.clusters = Clusters(np.array([centers] * (1 + searches), np.float64), weights)
        self._usual_cost = cost / (weights.sum() or 1)  # for each unit of weight
        self._surprise = SURPRISE  # rises with each false alarm, as small noisy batches give
        self._frame: Frame | None = None

    def update(self, rows: Rows, dtype: Any) -> None:
        if isinstance(rows, DenseRows):  # any frame gives the same labels, and a new one takes time
            rows.frame = self._frame = self._frame or rows.frame
        leads = self.clusters.leads
        rows.assign(leads, once=True)
        after = _absorbed(rows, self.clusters)
        cost = rows.cost(leads) / rows.totals().weights.sum()
        if cost > self._surprise * self._usual_cost or (len(leads) < self.k and cost > 0):
            self._frame = None
            if self.searches and self.k <= MOST_REGROUPED:
                after = self._better_of(rows, after)
        self._usual_cost += (1 - MEMORY) * (cost - self._usual_cost)
        self.clusters, self.centers = after, after.means.astype(dtype, copy=False)

    def _better_of(self, rows: Rows, plain: Clusters) -> Clusters:
        """The plain update, or one that first adds seeds and then merges as many clusters."""
        places, weights = self.clusters
        count = min(max(self.k // 4, self.k - len(weights), 2), rows.n_rows)
        seeds = rows.take(more_seeds(rows, self.clusters.leads, count, self.rng))
        places = np.concatenate([places, [seeds] * len(places)], axis=1)
        rows.assign(places[-1], once=True)
        grown = _absorbed(rows, Clusters(places, np.pad(weights, (0, len(seeds)))))
        merged, homes = _merged_down(grown, self.k, rows)
        growth = self._growth(rows, merged.means, merged.means[homes[: len(weights)]])
        plain_growth = self._growth(rows, plain.means, plain.means)
        alarming = plain_growth > SURPRISE * growth
        self._surprise = SURPRISE if alarming else self._surprise * SURPRISE**0.5
        return merged if growth < plain_growth else plain

    def _growth(self, rows: Rows, centers: Floats, homes: Floats) -> float:
        """What the stream's cost would grow by, with each old cluster centered at its home."""
        metric, means, weights = rows.metric, self.clusters.means, self.clusters.weights
        shifts = metric.prepared_centers(homes) - metric.prepared_centers(means)
        strain = np.einsum("ij,ij,i->", shifts, shifts, weights)
        rows.assign(centers, once=True)
        return float(rows.costs(centers).sum() + strain * metric.cost_factor(rows.n_columns))


def _absorbed(rows: Rows, clusters: Clusters) -> Clusters:
    """The clusters once each has been given the rows that are assigned to it."""
    (places, weights), totals = clusters, rows.totals()
    divisors = weights / PACES[: len(places)] + totals.weights
    divisors[divisors == 0] = 1
    if rows.cells_a_row < rows.n_columns / MOSTLY_ZEROS:  # so are the sums, which have no origin
        moved = places * (1 - totals.weights / divisors)[:, :, None]
        column, cluster = np.divmod(np.flatnonzero(totals.sums.T != 0), len(weights))
        moved[:, cluster, column] += totals.sums[cluster, column] / divisors[:, cluster]
    else:
        moved = totals.origin - places
        moved *= totals.weights[:, None]
        moved += totals.sums
        moved /= divisors[:, :, None]
        moved += places
    return Clusters(moved, weights + rows.sizes())


def _merged_down(clusters: Clusters, k: int, rows: Rows) -> tuple[Clusters, Array]:
    """At most k clusters, by Ward's merges, and the new number of each old one.

    Those among the first k that survive keep their numbers.
    """
    places, weights = clusters.places.copy(), clusters.weights.copy()
    sizes = np.maximum(weights, weights.max() * 1e-30)
    costs = rows.between(clusters.means, clusters.means) / (1 / sizes + 1 / sizes[:, None])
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
