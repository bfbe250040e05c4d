"""Rows: what the driver talks to. Each way of holding data is a kind of Rows."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from kentroid.engine.distances import costs_between
from kentroid.engine.errors import InputError
from kentroid.engine.metrics import BLOCK_CELLS, Metric, Rule
from kentroid.engine.threads import Workers, ranges
from kentroid.engine.totals import Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.iterating import CANCELLED, Pace


class Record(NamedTuple):
    iteration: int
    moved: int  # rows that changed cluster
    cost: float  # once they had


class Ties(NamedTuple):
    """The rows that are equally near to several centers, as pairs of a row and such a center."""

    weights: Floats  # of each tied row
    rows: Indices  # for each pair, a place in `weights`; ascending
    centers: Indices  # for each pair; ascending within a row


class Rows(ABC):
    """Rows that own their labels, and whatever bounds make the next assignment quick.

    Centers are (k, columns) float64 arrays. Methods that take them also expect the rows to have
    been assigned to that many centers. A center may jump any distance between assignments.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        metric: Metric,
        weights: Floats | None,
        workers: Workers,
        dtype: Any,
    ) -> None:
        self.n_rows, self.n_columns = shape
        self.cells_a_row = self.n_columns  # that are stored, on average
        self.n_given = self.n_rows  # more, where one row stands for several that were given
        self.metric, self.workers = metric, workers
        self.weights = weights  # None when all are 1
        self.dtype = np.dtype(dtype)  # of the centers that a fit returns
        self.gaps = False
        self._squares: float | None = None

    @abstractmethod
    def assign(self, centers: Array, once: bool = False) -> int:
        """Label each row with its nearest center, and return how many moved.

        `once` says that no pass with nearby centers follows, so that bounds would be wasted.
        """

    @property
    @abstractmethod
    def labels(self) -> Labels:
        """A copy of the labels."""

    @abstractmethod
    def totals(self, fresh: bool = False) -> Totals:
        """Valid until the next assignment. `fresh` sums every row again, not just those moved."""

    @abstractmethod
    def costs(self, centers: Array) -> Floats:
        """Each cluster's weighted cost against its center."""

    @abstractmethod
    def row_costs(self, centers: Array) -> Floats:
        """Each row's unweighted cost against its own center. One center needs no assignment."""

    @abstractmethod
    def distances(self, centers: Array, dtype: Any = np.float64, as_costs: bool = True) -> Array:
        """The cost, or else the distance, of each row to each center. Needs no assignment."""

    @abstractmethod
    def take(self, indices: Indices) -> Floats:
        """Some rows, in the form that a cluster of one would have as its center."""

    @abstractmethod
    def subset(self, indices: Indices, weights: Floats | None) -> "Rows":
        """Some rows with new weights, held in this process's memory."""

    @abstractmethod
    def ties(self, centers: Floats) -> Ties: ...

    @abstractmethod
    def renumber(self, order: Indices) -> None:
        """Give the cluster that was `order[i]` the label i."""

    @abstractmethod
    def _measure_squares(self) -> float:
        """The weighted squares of the prepared rows about the totals' origin. Names a bad cell."""

    def hurry(self, centers: Floats, pace: Pace, last: Record) -> tuple[list[Record], int]:
        """As `assign`, but it may go through more iterations while the pace lets them go on.

        Returns their records, and how many rows moved in the last assignment. Moves the centers.
        """
        return [], self.assign(centers)

    def between(self, some: Floats, centers: Floats) -> Floats:
        """The cost of each of some centers against each center."""
        return costs_between(self.metric, some, centers, self.workers)

    def medians(self, fallback: Floats) -> Floats:
        raise InputError(f"the {self.metric.name} metric needs medians, and so data in memory")

    @property
    def descends(self) -> bool:
        """Whether Lloyd's algorithm can only lower the cost."""
        return self.metric.matched and not self.gaps

    def check(self) -> float:
        """Refuse data that cannot be clustered. Returns its weighted squares, measured once."""
        if self._squares is None:
            self._squares = self._measure_squares()
        return self._squares

    def centers(self, current: Floats, fresh: bool = False) -> Floats:
        """Where the metric's rule puts each center. An empty cluster keeps its `current` one."""
        metric = self.metric
        if metric.rule is Rule.MEDIAN and not metric.binary:
            return self.medians(current)
        means = self.totals(fresh).means(current)
        if metric.rule is Rule.MEDIAN:
            return (np.sign(means - 0.5) + 1) / 2
        if metric.unit_length:  # rows that cancel out point nowhere
            lost = ~metric.has_direction(means)
            means[lost] = current[lost]
        return means

    def cost(self, centers: Floats) -> float:
        """The total cost to at least eight digits, from the totals alone where they can give it."""
        if self.descends and self.metric.rule is not Rule.MEDIAN:
            totals = self.totals()
            offsets = self.metric.prepared_centers(centers)
            if np.count_nonzero(totals.origin):
                offsets = offsets - totals.origin
            spread = (np.einsum("ij,ij->i", offsets, offsets) * totals.weights).sum()
            score = float(self.check() + spread - 2 * np.einsum("ij,ij->", offsets, totals.sums))
            if score > CANCELLED * self.check():
                return score * self.metric.cost_factor(self.n_columns)
        return float(self.costs(centers).sum())

    def variance(self) -> float:
        """The mean of the columns' variances."""
        totals = self.totals()
        weight = totals.weights.sum()
        mean = totals.sums.sum(axis=0) / weight
        return max(self.check() / weight - np.square(mean).sum(), 0.0) / self.n_columns

    def sizes(self) -> Array:
        """Each cluster's weight: whole numbers when rows have no weights."""
        totals = self.totals()
        return totals.counts.astype(np.int64) if self.weights is None else totals.weights.copy()

    def fingerprint(self) -> object:
        """Equal for equal labels and, all but certainly, different otherwise."""
        return crc32(self.labels.data), self.totals().counts.tobytes()

    def movement(self, old: Floats, new: Floats) -> float:
        """The centers' total squared movement."""
        total, block = 0.0, BLOCK_CELLS // self.n_columns + 1
        for first in range(0, len(new), block):
            shifts = new[first : first + block] - old[first : first + block]
            total += np.einsum("ij,ij->", shifts, shifts)
        return float(total)

    def nearest(self, centers: Array) -> Labels:
        """Each row's nearest center, for a caller that wants nothing else."""
        self.assign(centers, once=True)
        return self.labels

    def in_memory(self) -> "Rows":
        """All the rows, held in this process's memory."""
        return self

    def farthest(self, centers: Floats, count: int) -> Floats:
        """About `count` rows of some weight, the farthest from their centers first."""
        return self.take(self.costliest(centers, count)[0])

    def costliest(self, centers: Floats, count: int) -> tuple[Indices, Floats]:
        """The numbers of the `farthest` rows, and their costs."""
        costs = self.row_costs(centers)
        if self.weights is not None:
            costs[self.weights == 0] = 0
        threshold = np.partition(costs, -count)[-count] if count < len(costs) else 0.0
        rows = np.flatnonzero((costs >= threshold) & (costs > 0))
        rows = rows[np.argsort(-costs[rows], kind="stable")[:count]]
        return rows, costs[rows]

    def random_rows(self, count: int, rng: np.random.Generator) -> Indices:
        """Up to `count` different rows, drawn in proportion to weight."""
        if self.weights is None:
            return rng.choice(self.n_rows, count, replace=False)
        chances = self.weights / self.weights.sum()
        count = min(count, int(np.count_nonzero(chances)))
        return rng.choice(self.n_rows, count, replace=False, p=chances)

    def draw(
        self, count: int, rng: np.random.Generator, centers: Floats | None = None
    ) -> tuple[Indices, Floats | None]:
        """About `count` rows, with weights that make any cost on them estimate the cost on all.

        Rows are drawn by weight and, given centers, half of them by cost, which keeps small remote
        clusters in the sample.
        """
        if count >= self.n_rows:
            return np.arange(self.n_rows), self.weights
        odds = np.zeros(self.n_rows) if centers is None else self.nearest_costs(centers)
        if self.weights is None:
            weight, cost = float(self.n_rows), odds.sum()
        else:
            weight, cost = self.weights.sum(), np.einsum("i,i->", odds, self.weights)
        floor = cost / weight or 1.0
        odds += floor
        return self.draw_at(odds, *even_targets(cost + floor * weight, count, rng))

    def draw_at(self, odds: Floats, targets: Floats, share: float) -> tuple[Indices, Floats]:
        """The rows where the running total of odds times weight passes each target.

        Their weights make each draw stand for one `share` of that total.
        """
        running = np.cumsum(odds if self.weights is None else odds * self.weights)
        places = np.searchsorted(running, np.minimum(targets, running[-1] * (1 - 1e-15)), "right")
        rows, draws = np.unique(places, return_counts=True)
        return rows, draws * share / odds[rows]

    def nearest_costs(self, centers: Floats) -> Floats:
        """Each row's unweighted cost against its nearest center."""
        if len(centers) > 1:
            self.assign(centers, once=True)
        return self.row_costs(centers)

    def _ties_of(self, tied: Indices, centers: Floats) -> Ties:
        if not len(tied):
            return Ties(np.empty(0), tied, tied)
        pairs, cells = [], len(tied) * max(len(centers), self.cells_a_row)
        for first, last in ranges(len(tied), cells // BLOCK_CELLS + 1):
            costs = self.subset(tied[first:last], None).distances(centers)
            rows, nearest = np.nonzero(costs == costs.min(axis=1, keepdims=True))
            pairs.append(np.stack([rows + first, nearest]))
        weights = np.ones(len(tied)) if self.weights is None else self.weights[tied]
        return Ties(weights, *np.concatenate(pairs, axis=1))


def even_targets(total: float, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
    """A random point in each equal share of a total, which is more even than chance; the share."""
    share = total / count
    return np.minimum((np.arange(count) + rng.random(count)) * share, total * (1 - 1e-15)), share
