"""Choosing how to look for a lower cost than Lloyd's algorithm found."""

import numpy as np

from kentroid.engine.breathing import breathe, polish
from kentroid.engine.dense import DenseRows
from kentroid.engine.one_column import optimal_centers
from kentroid.engine.rows import Rows
from kentroid.engine.sparse.search import on_telling_columns
from kentroid.engine.swaps import suits, swap_search
from kentroid.kernels.arrays import Floats

FEW_ROWS = 600
FEWEST_SAMPLE_ROWS = 12000
SAMPLE_ROWS_A_CENTER = 400
SAMPLING_ERROR = 0.6  # about twice the spread between two solutions' costs for one row, as a share
SAMPLE_CELLS = 2**22  # or a sixteenth of the data, if that is more
# At effort 1, breathing may take the work of some passes over all rows and some cycles more, or
# fail some times in a row. With few clusters it gets more of both: local optima then differ more.
PASSES, PASSES_BY_K = 18, 700
CYCLES_A_CENTER = 1_500_000
FAILURES, FAILURES_BY_K = 5, 190
ITERATION_CYCLES = 100_000  # its share of the Python in a breath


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
    k = len(centers)
    if suits(rows, k):
        rows = rows.in_memory()
        if rows.n_rows > FEW_ROWS:  # the swaps can afford too few trials to be sure of a big move
            (centers,) = breathe(rows, centers, 30, 1, 0.0, rng) or [centers]
        return swap_search(rows, centers, effort, rng)
    sample = _sample(rows, centers, rng)
    passes, failures = PASSES + PASSES_BY_K / k, min(FAILURES + FAILURES_BY_K / k, 2.5 * k)
    budget = passes * _pass_cycles(rows, rows.n_given, k) + CYCLES_A_CENTER * k
    iterations = budget / _pass_cycles(rows, sample.n_rows, k)
    patience = failures * rows.n_given / rows.n_rows  # merged repeats make each breath cheap
    doubt = 0.0 if sample.n_rows == rows.n_rows else SAMPLING_ERROR / sample.n_rows**0.5
    limits = effort * iterations, effort * patience, doubt, rng
    finalists = on_telling_columns(sample, centers, lambda some, c: breathe(some, c, *limits))
    return polish(rows, finalists) if finalists else None


def _pass_cycles(rows: Rows, n_rows: int, k: int) -> float:
    on_centers = 8 * k * rows.n_columns  # on sparse rows, the greater part
    on_a_pair = (rows.cells_a_row + 2.5) / 32  # not this CPU's, so that all search as far
    return ITERATION_CYCLES + on_centers + n_rows * (k + 16) * on_a_pair


def _sample(rows: Rows, centers: Floats, rng: np.random.Generator) -> Rows:
    wanted = max(FEWEST_SAMPLE_ROWS, SAMPLE_ROWS_A_CENTER * len(centers), rows.n_given // 20)
    affordable = int(SAMPLE_CELLS / rows.cells_a_row)
    affordable = max(affordable, rows.n_rows // 16, min(FEWEST_SAMPLE_ROWS, rows.n_rows // 5))
    if isinstance(rows, DenseRows) and wanted > rows.n_rows / (2 if wanted <= affordable else 3):
        return rows
    size = min(wanted, affordable)
    return rows.in_memory() if size >= rows.n_rows else rows.subset(*rows.draw(size, rng, centers))
