"""Choosing how to look for a lower cost than Lloyd's algorithm found."""

import numpy as np

from kentroid.engine.breathing import breathe
from kentroid.engine.dense import DenseRows
from kentroid.engine.one_column import optimal_centers
from kentroid.engine.rows import Rows
from kentroid.engine.swaps import suits, swap_search
from kentroid.kernels.arrays import Floats

FEWEST_SAMPLE_ROWS = 16384
SAMPLE_ROWS_A_CENTER = 128


def one_column_optimum(rows: Rows, k: int) -> Floats | None:
    """The best centers there are, where the data is one Euclidean column within the limit."""
    if not (
        isinstance(rows, DenseRows) and rows.n_columns == 1 and rows.metric.name == "euclidean"
    ):
        return None
    rows.check()
    centers = optimal_centers(rows.table.cells[:, 0], rows.weights, k)
    return None if centers is None else centers[:, None]


def search(rows: Rows, centers: Floats, effort: float, rng: np.random.Generator) -> Floats | None:
    """Centers that are likely to lead to a lower cost, if it finds any."""
    if suits(rows, len(centers)):
        return swap_search(rows.in_memory(), centers, effort, rng)
    size = max(FEWEST_SAMPLE_ROWS, SAMPLE_ROWS_A_CENTER * len(centers))
    few = 2 * size > rows.n_rows
    sample = rows.in_memory() if few else rows.subset(*rows.draw(size, rng, centers))
    return breathe(sample, centers, effort, rng)
