"""Single-row moves by brute force: every cost is worked out from the rows themselves."""

import numpy as np

DISTANCES = ["sqeuclidean", "cityblock", "cosine", "correlation", "hamming"]


def random_rows(distance, rng, n_rows, n_columns):
    if distance == "hamming":
        return rng.integers(2, size=(n_rows, n_columns)).astype(float)
    cells = rng.normal(size=(n_rows, n_columns + 2 * (distance in ("cosine", "correlation"))))
    return np.round(cells * 3) if distance == "cityblock" and n_rows % 2 else cells


def prepared(distance, cells):
    if distance == "correlation":
        cells = cells - cells.mean(axis=1, keepdims=True)
    if distance in ("cosine", "correlation"):
        cells = cells / np.linalg.norm(cells, axis=1, keepdims=True)
    return cells


def cluster_cost(distance, cells, weights):
    """For prepared rows; medians ignore the weights."""
    if distance == "sqeuclidean":
        return weights @ ((cells - np.average(cells, axis=0, weights=weights)) ** 2).sum(axis=1)
    if distance in ("cosine", "correlation"):
        return weights.sum() - np.linalg.norm(weights @ cells)
    total = np.abs(cells - np.median(cells, axis=0)).sum()
    return total / cells.shape[1] if distance == "hamming" else total


def passes(distance, cells, labels, k, weights=None):
    """Yields (moved, cost, labels) for each pass, the last of which moves nothing."""
    cells, labels = prepared(distance, cells), labels.copy()
    weights = np.ones(len(cells)) if weights is None else weights

    def cost(cluster):
        return cluster_cost(distance, cells[labels == cluster], weights[labels == cluster])

    moved = True
    while moved:
        moved = 0
        for row, home in enumerate(labels):
            if (labels == home).sum() == 1:
                continue
            before, changes = [cost(cluster) for cluster in range(k)], np.zeros(k)
            for target in set(range(k)) - {home}:
                labels[row] = target
                changes[target] = cost(home) + cost(target) - before[home] - before[target]
            labels[row] = (
                np.argmax(changes < changes.min() + 1e-10) if changes.min() < -1e-10 else home
            )
            moved += labels[row] != home
        yield moved, sum(map(cost, range(k))), labels.copy()
