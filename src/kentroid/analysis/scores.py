"""The usual measures of how well a partition fits."""

import math
from typing import NamedTuple

import numpy as np

from kentroid.analysis.samples import Budget, Sample, cluster_means
from kentroid.analysis.silhouette import silhouettes
from kentroid.engine.fitting import Solution
from kentroid.kernels.arrays import Floats, Labels

_REFERENCES = 10
# The silhouette's work grows with the square of the rows.
_SILHOUETTE = Budget(rows=5_000, cells=500_000, rows_a_cluster=25)


class Scores(NamedTuple):
    """NaN where a score is not defined, as for one cluster, or was not asked for."""

    cost: float
    calinski_harabasz: float
    davies_bouldin: float
    silhouette: float
    gap: float = math.nan
    gap_error: float = math.nan


class Scorer:
    """Scores fits of one sample. A gap counts as the column's mean, which favours no k."""

    def __init__(self, sample: Sample, largest_k: int, rng: np.random.Generator) -> None:
        self._weights = sample.weights
        fill = np.nan_to_num(cluster_means(sample.points, 0 * sample.index, sample.weights, 1))
        self._points = np.where(np.isnan(sample.points), fill, sample.points)
        size = _SILHOUETTE.size(sample.X, largest_k)
        self.silhouette_rows = np.sort(rng.permutation(len(sample.index))[:size])
        self._rows = sample.with_cells(self._points).subset(self.silhouette_rows).rows()

    def __call__(self, solution: Solution) -> Scores:
        labels, weights, rows = solution.labels, self._weights, self.silhouette_rows
        if len(solution.centers) == 1:
            return Scores(solution.cost, math.nan, math.nan, math.nan)
        silhouette = float(np.average(silhouettes(self._rows, labels[rows]), weights=weights[rows]))
        return Scores(solution.cost, *spread_ratios(self._points, labels, weights), silhouette)


def spread_ratios(points: Floats, labels: Labels, weights: Floats) -> tuple[float, float]:
    """Calinski-Harabasz and Davies-Bouldin, which are defined on Euclidean distances."""
    totals = np.bincount(labels, weights)
    k, n_rows = len(totals), len(points)
    means = cluster_means(points, labels, weights, k)
    offsets = points - means[labels]
    squares = np.einsum("ij,ij->i", offsets, offsets)
    between = totals @ ((means - totals @ means / totals.sum()) ** 2).sum(axis=1)
    radii = np.bincount(labels, weights * np.sqrt(squares)) / totals
    with np.errstate(divide="ignore", invalid="ignore"):  # clusters of identical rows
        calinski_harabasz = between * (n_rows - k) / ((weights * squares).sum() * (k - 1))
        worst = [
            np.delete((radii[c] + radii) / np.linalg.norm(means - means[c], axis=1), c).max()
            for c in range(k)
        ]
    return float(calinski_harabasz), float(np.mean(worst))


def with_gap_statistic(
    scores: dict[int, Scores], sample: Sample, rng: np.random.Generator
) -> dict[int, Scores]:
    """Tibshirani, Walther and Hastie's gap, against rows spread evenly over each column's range."""
    X = sample.X
    low, high = np.nan_to_num([np.fmin.reduce(X), np.fmax.reduce(X)])
    costs = np.empty((_REFERENCES, len(scores)))
    for row in costs:
        noise = np.where(np.isnan(X), np.nan, rng.uniform(low, high, X.shape))
        noise = noise.round() if sample.metric.name == "hamming" else noise
        reference = sample.with_cells(noise)
        row[:] = [reference.fit(min(k, reference.n_distinct), rng).cost for k in scores]
    with np.errstate(divide="ignore", invalid="ignore"):  # a cost of 0
        gaps = np.log(costs).mean(axis=0) - np.log([each.cost for each in scores.values()])
        errors = np.log(costs).std(axis=0) * math.sqrt(1 + 1 / _REFERENCES)
    return {
        k: each._replace(gap=float(gap), gap_error=float(error))
        for (k, each), gap, error in zip(scores.items(), gaps, errors, strict=True)
    }
