"""Slow, obvious k-means in NumPy: the reference that every fast path is tested against."""

import numpy as np

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", "hamming"]


def prepared(X, metric):
    X = np.asarray(X, np.float64)
    if metric == "correlation":
        X = X - X.mean(axis=1, keepdims=True)
    if metric in ("cosine", "correlation"):
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    return X


def costs(X, centers, metric="euclidean"):
    """Rows by centers. A row with gaps is measured on its cells, scaled up to all columns."""
    X, centers = prepared(X, metric), prepared(centers, metric)
    table = np.empty((len(X), len(centers)))
    present = (~np.isnan(X)).sum(axis=1)
    for number, center in enumerate(centers):
        gaps = np.abs(np.nan_to_num(X - center))
        if metric == "chebyshev":
            table[:, number] = gaps.max(axis=1)
        else:
            table[:, number] = (gaps if metric in ("manhattan", "hamming") else gaps**2).sum(axis=1)
    partial = present < X.shape[1]
    with np.errstate(invalid="ignore"):
        table[partial] = table[partial] * X.shape[1] / present[partial, None]
    return table * {"cosine": 0.5, "correlation": 0.5, "hamming": 1 / X.shape[1]}.get(metric, 1)


def nearest(X, centers, metric="euclidean"):
    return costs(X, centers, metric).argmin(axis=1)


def centers_of(X, labels, k, metric="euclidean"):
    rule = np.nanmedian if metric in ("manhattan", "hamming") else np.nanmean
    X = prepared(X, metric)
    return np.array([rule(X[labels == cluster], axis=0) for cluster in range(k)])


def lloyd(X, centers, iterations, metric="euclidean"):
    for _ in range(iterations):
        centers = centers_of(X, nearest(X, centers, metric), len(centers), metric)
    return centers, nearest(X, centers, metric)


def blobs(rows, columns, groups, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    middles = rng.normal(scale=3, size=(groups, columns))
    return middles[rng.integers(groups, size=rows)] + spread * rng.normal(size=(rows, columns))


def data_for(metric, rows, columns, groups, seed=0):
    X = blobs(rows, columns, groups, seed, spread=2.0)
    return (X > 0).astype(float) if metric == "hamming" else X
