"""What it would cost to merge two clusters, and what that says about searching on."""

from collections.abc import Iterator

import numpy as np

from kentroid.engine.rows import Rows
from kentroid.engine.threads import ranges
from kentroid.kernels.arrays import Array, Floats

BLOCK_PAIRS = 2**18
# The cheapest merger, in multiples of the costliest cluster. Slices of one even spread reach 6,
# along a line; past that, there is empty space between all the clusters.
TOUCHING, APART = 2, 8


def merger_prices(rows: Rows, centers: Floats, weights: Array) -> Iterator[Floats]:
    """Ward's price for each pair of clusters, in blocks of rows of the table."""
    for first, last in ranges(len(centers), len(centers) ** 2 // BLOCK_PAIRS + 1):
        block = rows.between(centers[first:last], centers)
        block /= 1 / weights[first:last, None] + 1 / weights
        np.fill_diagonal(block[:, first:], np.inf)
        yield block


def promise(rows: Rows, centers: Floats, weights: Array, costs: Array) -> float:
    """The share of a full search that these clusters deserve: none, if they all stand apart.

    Moving a center elsewhere pays for a merger, and saves at most about one cluster's cost.
    """
    saving, price = costs.max(), np.inf
    for block in merger_prices(rows, centers, weights) if saving else ():
        if (price := min(price, block.min())) <= TOUCHING * saving:
            return 1.0
    return 0.0 if price >= APART * saving else float(TOUCHING * saving / price) ** 2
