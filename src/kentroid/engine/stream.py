"""K-means on a stream: each center is the mean of all the rows it has been given so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric, Rule
from kentroid.engine.rows import Rows
from kentroid.engine.seeding import more_seeds
from kentroid.kernels.arrays import Array, Floats

FIRST_ITERATIONS = 4  # on the first batch, which would otherwise take as long as dozens more
SURPRISE = 1.5  # a batch that costs this many times the usual may hold a new group
MEMORY = 0.75  # how much of the usual cost is left after a batch
MOST_REGROUPED = 4096  # clusters: regrouping takes a table of k by k


class Clusters(NamedTuple):
    means: Floats
    weights: Array


def require_means(metric: Metric) -> None:
    if metric.rule is Rule.MEDIAN:
        raise InputError(
            f"the {metric.name} metric's medians need all the rows at once; "
            "use fit, or center='mean'"
        )


@dataclass
class Stream:
    """With `regroups`, a batch unlike the earlier ones may found clusters, and others merge."""

    k: int
    clusters: Clusters
    centers: Array  # the means, in the type of the data
    usual_cost: float  # for each unit of weight
    regroups: bool
    rng: np.random.Generator
    surprise: float = SURPRISE  # rises with each false alarm, as small noisy batches give

    def update(self, rows: Rows) -> None:
        means = self.clusters.means
        after = _absorbed(rows, self.clusters)
        cost = rows.cost(means) / rows.totals().weights.sum()
        if self.regroups and self.k <= MOST_REGROUPED:
            short = len(means) < self.k and cost > 0
            if short or cost > self.surprise * self.usual_cost:
                after = self._better_of(rows, after)
        self.usual_cost += (1 - MEMORY) * (cost - self.usual_cost)
        self.clusters, self.centers = after, after.means.astype(self.centers.dtype)

    def _better_of(self, rows: Rows, plain: Clusters) -> Clusters:
        """The plain update, or one that first adds seeds and then merges as many clusters."""
        means, weights = self.clusters
        count = min(max(self.k // 4, self.k - len(means), 2), rows.n_rows)
        seeds = rows.take(more_seeds(rows, means, count, self.rng))
        grown = Clusters(np.concatenate([means, seeds]), np.pad(weights, (0, len(seeds))))
        merged, homes = _merged_down(_absorbed(rows, grown), self.k, rows)
        growth = self._growth(rows, merged.means, merged.means[homes[: len(means)]])
        plain_growth = self._growth(rows, plain.means, plain.means)
        alarming = plain_growth > SURPRISE * growth
        self.surprise = SURPRISE if alarming else self.surprise * np.sqrt(SURPRISE)
        return merged if growth < plain_growth else plain

    def _growth(self, rows: Rows, centers: Floats, homes: Floats) -> float:
        """What the stream's cost would grow by, with each old cluster centered at its home."""
        metric, (means, weights) = rows.metric, self.clusters
        shifts = metric.prepared_centers(homes) - metric.prepared_centers(means)
        strain = np.einsum("ij,ij,i->", shifts, shifts, weights)
        rows.assign(centers, once=True)
        return float(rows.costs(centers).sum() + strain * metric.cost_factor(rows.n_columns))


def _absorbed(rows: Rows, clusters: Clusters) -> Clusters:
    """The clusters once each has been given the rows nearest to it."""
    means = clusters.means
    rows.assign(means, once=True)
    totals = rows.totals()
    weights = clusters.weights + rows.sizes()
    step = totals.origin - means
    step *= totals.weights[:, None]
    step += totals.sums
    step /= np.where(weights > 0, weights, 1)[:, None]
    return Clusters(np.add(means, step, out=step), weights)


def _merged_down(clusters: Clusters, k: int, rows: Rows) -> tuple[Clusters, Array]:
    """At most k clusters, by Ward's merges, and the new number of each old one.

    Those among the first k that survive keep their numbers.
    """
    means, weights = clusters.means.copy(), clusters.weights.copy()
    sizes = np.maximum(weights, weights.max() * 1e-30)
    costs = rows.between(means, means) * (sizes * sizes[:, None] / (sizes + sizes[:, None]))
    np.fill_diagonal(costs, np.inf)
    homes, least = np.arange(len(means)), costs.min(axis=1)
    for _ in range(len(means) - k):
        one = int(least.argmin())
        kept, gone = sorted((one, int(costs[one].argmin())))
        stale = (least == costs[kept]) | (least == costs[gone])
        both = sizes[kept] + sizes[gone]
        joint = (sizes[kept] + sizes) * costs[kept] + (sizes[gone] + sizes) * costs[gone]
        costs[kept] = costs[:, kept] = (joint - sizes * costs[kept, gone]) / (both + sizes)
        costs[gone] = costs[:, gone] = np.inf
        least[stale] = costs[stale].min(axis=1)
        means[kept] += (means[gone] - means[kept]) * (sizes[gone] / both)
        sizes[kept], weights[kept] = both, weights[kept] + weights[gone]
        homes[homes == gone] = kept
    survivors = np.unique(homes)
    order = np.arange(len(survivors))
    order[~np.isin(order, survivors)] = survivors[survivors >= len(order)]
    numbers = np.zeros(len(means), np.intp)
    numbers[order] = np.arange(len(order))
    return Clusters(means[order], weights[order]), numbers[homes]
