"""One way to cost every library's answer: float64, over all rows, with none of their code."""

from collections.abc import Callable

import numpy as np

CHUNK_CELLS = 1 << 20


def _cosine(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(centers, axis=1)
    return 1 - np.vecdot(rows, centers) / lengths


ROW_COSTS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "euclidean": lambda rows, centers: np.square(rows - centers).sum(axis=1),
    "manhattan": lambda rows, centers: np.abs(rows - centers).sum(axis=1),
    "chebyshev": lambda rows, centers: np.abs(rows - centers).max(axis=1),
    "cosine": _cosine,
}


def nearest(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each row's nearest center by Euclidean distance."""
    return (np.vecdot(centers, centers) / 2 - rows @ centers.T).argmin(axis=1)


def total_cost(
    X: np.ndarray, centers: np.ndarray, labels: np.ndarray | None = None, metric: str = "euclidean"
) -> float:
    """The cost of `labels`, or without them of each row's nearest center."""
    centers = centers.astype(np.float64)
    step = max(1, CHUNK_CELLS // (max(centers.shape) if labels is None else X.shape[1]))
    total = 0.0
    for first in range(0, len(X), step):
        rows = X[first : first + step].astype(np.float64)
        own = nearest(rows, centers) if labels is None else labels[first : first + step]
        total += float(ROW_COSTS[metric](rows, centers[own]).sum())
    return total
