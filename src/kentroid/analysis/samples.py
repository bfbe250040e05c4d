"""Random subsets of the rows, which keep the analysis quick on data of any size."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kentroid.analysis.inputs import Partition
from kentroid.engine.dense import DenseRows
from kentroid.engine.fitting import Settings, Solution, fit
from kentroid.engine.metrics import Metric
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array, Floats, Indices

# A sweep and its bootstrap make thirty fits, so each gets a short search.
_SETTINGS = Settings(effort=0.3)
_FEWEST_ROWS = 1_000  # to learn from, however wide they are
_SMALL_CLUSTER_SHARE = 0.25  # of an even share of a sample, at least


@dataclass(frozen=True)
class Sample:
    """Some rows of a matrix, each weighted by how much of the whole it stands for."""

    source: Array
    index: Indices  # ascending
    weights: Floats  # all positive
    metric: Metric
    n_threads: int | None

    @cached_property
    def X(self) -> Array:
        return np.asarray(
            self.source if len(self.index) == len(self.source) else self.source[self.index]
        )

    @cached_property
    def points(self) -> Floats:
        """The rows as the metric sees them: unit vectors under cosine, for one."""
        return self.metric.prepared_centers(self.X)

    @cached_property
    def n_distinct(self) -> int:
        """A lower bound on the number of different rows: those alike but for gaps count once."""
        blend = np.random.default_rng(0).uniform(1, 2, self.X.shape[1])
        return len(np.unique((np.nan_to_num(self.points) * blend).sum(axis=1)))

    @cached_property
    def rounding_steps(self) -> Floats:
        """The usual distance between each column's neighbouring values: 1 for whole numbers."""
        steps = np.zeros(self.X.shape[1])
        for column, cells in enumerate(self.X.T.astype(np.float64)):
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            if len(values) > 1:
                rows_beside = np.minimum(counts[1:], counts[:-1])
                steps[column] = np.median(np.repeat(np.diff(values), rows_beside))
        if self.metric.unit_length:
            steps /= np.median(np.linalg.norm(self.X, axis=1))
        return steps

    def subset(self, places: Indices, copies: Array | float = 1.0) -> "Sample":
        return replace(self, index=self.index[places], weights=self.weights[places] * copies)

    def with_cells(self, X: Array) -> "Sample":
        return replace(self, source=X, index=np.arange(len(X)))

    def fit(self, k: int, rng: np.random.Generator, start: Floats | None = None) -> Solution:
        return fit(self.rows(), k, _SETTINGS if start is None else Settings(init=start), rng)

    def row_costs(self, centers: Array) -> Floats:
        rows = self.rows()
        rows.assign(centers)
        return rows.row_costs(centers)

    def rows(self) -> DenseRows:
        weights = None if (self.weights == 1).all() else self.weights
        return rows_of(self.X, self.metric, weights, gaps=True, n_threads=self.n_threads)


def cluster_members(labels: Array, k: int) -> list[Indices]:
    """The positions of each label from 0 to k - 1."""
    ends = np.bincount(labels, minlength=k).cumsum()
    return np.split(np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable"), ends[:-1])


def cluster_means(points: Floats, labels: Array, weights: Floats, k: int) -> Floats:
    """Each cluster's weighted mean of the cells present; NaN where it has none."""
    width = points.shape[1]
    slots = (labels.astype(np.intp)[:, None] * width + np.arange(width)).ravel()
    missing = np.isnan(points)
    masses = ~missing * weights[:, None]
    sums = np.bincount(slots, np.where(missing, 0, masses * points).ravel(), k * width)
    with np.errstate(invalid="ignore"):
        return (sums / np.bincount(slots, masses.ravel(), k * width)).reshape(k, width)


class Budget(NamedTuple):
    """How large a sample may be: wide data gets fewer rows, and a large k more."""

    rows: int
    cells: int
    rows_a_cluster: int = 0

    def size(self, X: Array, k: int) -> int:
        affordable = max(self.cells // X.shape[1], _FEWEST_ROWS)
        return max(min(self.rows, affordable), self.rows_a_cluster * k)


# Enough to choose between clusters, and to see the valleys between them.
SWEEP = Budget(rows=20_000, cells=1_000_000, rows_a_cluster=50)


def draw(
    X: Array, metric: Metric, weights: Floats | None, n_threads: int | None, size: int, seed: int
) -> Sample:
    """Up to `size` rows. Heavy and remote ones are likelier, as they would sway a fit of all."""
    rows = rows_of(X, metric, weights, gaps=True, n_threads=n_threads)
    rng = np.random.default_rng(seed)
    rows.check()
    index, weights = rows.draw(size, rng, rows.take(rows.random_rows(1, rng)))
    weights = np.ones(len(index)) if weights is None else weights
    return Sample(X, index, weights, metric, n_threads).subset(np.flatnonzero(weights))


def draw_by_cluster(partition: Partition, size: int) -> Sample:
    """About `size` of the clustered rows, with extra from small clusters so that none is missed."""
    sizes, weights = partition.sizes, partition.weights
    rates = np.maximum(
        size / sizes.sum(), _SMALL_CLUSTER_SHARE * size / (partition.k * np.maximum(sizes, 1))
    )
    chances = np.append(rates, 0)[partition.labels]  # label -1 takes the last
    if weights is not None:
        means = np.append(partition.shares * weights.sum() / np.maximum(sizes, 1), 1)
        chances *= weights / means[partition.labels] if sizes.sum() > size else weights > 0
    index = np.flatnonzero(np.random.default_rng(partition.seed).random(len(chances)) < chances)
    weights = (1.0 if weights is None else weights[index]) / np.minimum(chances[index], 1.0)
    return Sample(partition.X, index, weights, partition.metric, partition.n_threads)
