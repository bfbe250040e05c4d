"""Numbering clusters from the largest down."""

import heapq

import numpy as np

from kentroid.engine.rows import Ties
from kentroid.kernels.arrays import Floats, Indices


def largest_first(centers: Floats, weights: Floats, ties: Ties) -> Indices:
    """The order that makes sizes fall, once tied rows have gone to the lowest new number.

    First comes the center nearest to the most weight, ties included, and so on among the rows
    left. Equal weights go by coordinates. `weights` counts a tied row for its lowest center only.
    """
    if not len(ties.rows):
        order = np.argsort(-weights, kind="stable")
        if np.diff(weights[order]).all():
            return order
    by_coordinates = _by_coordinates(centers)
    if not len(ties.rows):
        return by_coordinates[np.argsort(-weights[by_coordinates], kind="stable")]

    k, pair_weights = len(centers), ties.weights[ties.rows]
    not_counted = np.diff(ties.rows, prepend=-1) == 0
    untied = weights - np.bincount(ties.centers, pair_weights * ~not_counted, k)
    by_center = np.argsort(ties.centers, kind="stable")
    tied_to = np.split(ties.rows[by_center], np.bincount(ties.centers, minlength=k).cumsum()[:-1])
    unclaimed = ties.weights.copy()

    def claim(center: int) -> float:
        return untied[center] + unclaimed[tied_to[center]].sum()

    queue = [(-claim(center), rank, center) for rank, center in enumerate(by_coordinates)]
    heapq.heapify(queue)
    chosen = []
    while queue:
        promised, rank, center = heapq.heappop(queue)
        if claim(center) < -promised:  # a larger cluster has since taken some of its rows
            heapq.heappush(queue, (-claim(center), rank, center))
        else:
            chosen.append(center)
            unclaimed[tied_to[center]] = 0
    return np.array(chosen)


def _by_coordinates(centers: Floats) -> Indices:
    """Lexicographic order, from as few leading columns as tell the centers apart."""
    columns = 1
    while True:
        leading = centers[:, :columns]
        order = np.lexsort(leading.T[::-1])
        if columns >= centers.shape[1] or np.diff(leading[order], axis=0).any(axis=1).all():
            return order
        columns *= 4
