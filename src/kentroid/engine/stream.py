"""K-means on a stream: each center is the mean of all the rows it has been given so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.engine.kinds import costs_between
from kentroid.engine.metrics import Metric, Rule
from kentroid.engine.rows import Rows
from kentroid.engine.seeding import more_seeds
from kentroid.kernels.arrays import Array, Floats

SURPRISE = 1.5  # a batch that costs this many times the usual may hold a new group
MEMORY = 0.75  # how much of the usual cost is left after a batch
MOST_REGROUPED = 4096  # clusters: regrouping takes a table of k by k


class Clusters(NamedTuple):
    means: Floats
    weights: Array


class Outcome(NamedTuple):
    clusters: Clusters
    centers: Array  # the means in the stream's type. The batch is assigned to these.
    costs: Floats  # of the batch
    growth: float  # of the cost of the whole stream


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
    centers: Array
    usual_cost: float  # for each unit of weight
    regroups: bool
    rng: np.random.Generator

    def update(self, rows: Rows) -> Floats:
        """Take in a batch, leave it assigned to the new centers, and return its costs."""
        before = self.clusters
        after = _absorbed(rows, before)
        outcome = self._outcome(rows, after, after.means)
        weight = float(after.weights.sum() - before.weights.sum()) or np.inf
        if self.regroups and self.k <= MOST_REGROUPED:
            short = len(before.means) < self.k and outcome.growth > 0
            if short or outcome.growth > SURPRISE * self.usual_cost * weight:
                outcome = self._better_of(rows, outcome)
        self.usual_cost += (1 - MEMORY) * (outcome.growth / weight - self.usual_cost)
        self.clusters, self.centers = outcome.clusters, outcome.centers
        return outcome.costs

    def _outcome(self, rows: Rows, clusters: Clusters, homes: Floats) -> Outcome:
        """`homes` is where the rows of each earlier cluster now have their center."""
        centers = clusters.means.astype(self.centers.dtype)
        rows.assign(centers, once=True)
        costs, metric = rows.costs(centers), rows.metric
        shifts = metric.prepared_centers(homes) - metric.prepared_centers(self.clusters.means)
        strain = np.einsum("ij,ij,i->", shifts, shifts, self.clusters.weights)
        growth = costs.sum() + strain * metric.cost_factor(rows.n_columns)
        return Outcome(clusters, centers, costs, float(growth))

    def _better_of(self, rows: Rows, plain: Outcome) -> Outcome:
        means, weights = self.clusters
        count = min(max(self.k // 4, self.k - len(means), 2), rows.n_rows)
        seeds = rows.take(more_seeds(rows, means, count, self.rng))
        grown = Clusters(np.concatenate([means, seeds]), np.pad(weights, (0, len(seeds))))
        merged, homes = _merged_down(_absorbed(rows, grown), self.k, rows.metric)
        regrouped = self._outcome(rows, merged, merged.means[homes[: len(means)]])
        if regrouped.growth < plain.growth:
            return regrouped
        rows.assign(plain.centers, once=True)
        return plain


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


def _merged_down(clusters: Clusters, k: int, metric: Metric) -> tuple[Clusters, Array]:
    """At most k clusters, by Ward's merges, and the new number of each old one.

    Those among the first k that survive keep their numbers.
    """
    means, weights = clusters.means.copy(), clusters.weights.copy()
    sizes = np.maximum(weights, weights.max() * 1e-30)
    costs = costs_between(means, metric) * (sizes * sizes[:, None] / (sizes + sizes[:, None]))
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
