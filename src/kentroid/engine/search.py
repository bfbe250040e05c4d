"""Choosing how to look for a lower cost than Lloyd's algorithm found."""

import numpy as np

from kentroid.engine.breathing import breathe, polish
from kentroid.engine.dense import DenseRows
from kentroid.engine.one_column import optimal_centers
from kentroid.engine.rows import Rows
from kentroid.engine.screening import float_cycles
from kentroid.engine.swaps import suits, swap_search
from kentroid.kernels.arrays import Floats

FEWEST_SAMPLE_ROWS = 12000
SAMPLE_ROWS_A_CENTER = 400
SAMPLE_CELLS = 2**22  # or a sixteenth of the data, if that is more
# At effort 1, breathing may take the work of this many passes over all rows, and these cycles more.
PASSES = 80
CYCLES_A_CENTER = 3_000_000
ITERATION_CYCLES = 150_000  # spent in Python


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
    sample = _sample(rows, centers, rng)
    a_pass = sample.n_rows * (len(centers) + 16) * float_cycles(rows.cells_a_row)
    iterations = PASSES * rows.n_rows / sample.n_rows
    iterations += CYCLES_A_CENTER * len(centers) / (a_pass + ITERATION_CYCLES)
    found = breathe(sample, centers, effort * iterations, effort, rng)
    return None if found is None else polish(rows, found)


def _sample(rows: Rows, centers: Floats, rng: np.random.Generator) -> Rows:
    wanted = max(FEWEST_SAMPLE_ROWS, SAMPLE_ROWS_A_CENTER * len(centers))
    if isinstance(rows, DenseRows) and wanted > rows.n_rows / 3:
        return rows
    size = min(wanted, max(int(SAMPLE_CELLS / rows.cells_a_row), rows.n_rows // 16))
    return rows.in_memory() if size >= rows.n_rows else rows.subset(*rows.draw(size, rng, centers))
