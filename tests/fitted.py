"""Small fits for the tests of the analysis and the report."""

import numpy as np

from kentroid.analysis import Column, Partition
from kentroid.engine.fitting import Settings, fit
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of


def groups(centers, sizes=60, spread=1.0, seed=0):
    rows = np.repeat(np.asarray(centers, float), sizes, axis=0)
    return rows + spread * np.random.default_rng(seed).normal(size=rows.shape)


def partition_of(X, k, metric="euclidean", weights=None):
    metric = metric_named(metric)
    solution = fit(rows_of(X, metric, weights, gaps=True), k, Settings(), np.random.default_rng(0))
    return Partition(X, solution.labels, solution.centers, metric, weights)


def columns_of(X):
    return [Column(f"x{index}", values) for index, values in enumerate(X.T)]
