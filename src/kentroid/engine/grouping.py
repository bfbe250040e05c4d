"""Ordering centers so that each run of a given size holds similar ones."""

import numpy as np

from kentroid.kernels.arrays import Indices, Singles

POWER_STEPS = 2


def similar_order(points: Singles, size: int) -> Indices:
    """Split the points in two along their longest axis, again and again, down to runs of `size`."""

    def ordered(members: Indices) -> Indices:
        runs = -(-len(members) // size)
        if runs == 1:
            return members
        members = members[np.argsort(_along_longest_axis(points[members]))]
        half = runs // 2 * size
        return np.concatenate([ordered(members[:half]), ordered(members[half:])])

    return ordered(np.arange(len(points)))


def _along_longest_axis(points: Singles) -> Singles:
    # Not `@`: BLAS would wake threads of its own, which then spin on the cores the scan needs.
    points -= points.mean(axis=0)
    axis = points[np.einsum("ij,ij->i", points, points).argmax()]
    for _ in range(POWER_STEPS):
        positions = np.einsum("ij,j->i", points, axis)
        axis = np.einsum("ij,i->j", points, positions / (np.abs(positions).max() or 1))
        axis /= np.abs(axis).max() or 1
    return np.einsum("ij,j->i", points, axis)
