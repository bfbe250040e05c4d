"""Tables of dense rows by centers."""

import numpy as np

from kentroid.engine.metrics import Metric
from kentroid.engine.screening import float_cycles, reference_cycles
from kentroid.engine.threads import Workers, ranges
from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.distances import Ruler, fill_distances
from kentroid.kernels.plain import score_all_pairs
from kentroid.kernels.table import Table, aligned_zeros, padded, table_of

STAGED_ROWS = 32
SMALLEST_SCALE = 2.0**-20  # differences among smaller values may vanish when squared in float32
BLOCK_PAIRS = 2**16


def reference_table(
    metric: Metric, table: Table, centers: Floats, workers: Workers, out: Array, as_costs: bool
) -> bool:
    """Fill `out` from the reference distance, and return whether it is all finite."""
    columns = centers.shape[1]

    def fill(_: int, span: tuple[int, int]) -> bool:
        block = np.empty((span[1] - span[0], len(centers)))
        score_all_pairs(metric.norm, table, centers, *span, block)
        block *= metric.cost_factor(columns)
        out[slice(*span)] = np.sqrt(block) if metric.squared and not as_costs else block
        return bool(np.isfinite(block).all())

    parts = len(workers.split(len(out), out.size * reference_cycles(columns)))
    return all(workers.map(fill, ranges(len(out), max(parts, out.size // BLOCK_PAIRS))))


def costs_between(metric: Metric, some: Floats, centers: Floats, workers: Workers) -> Floats:
    """The cost of each of some centers against each center."""
    costs, table = np.empty((len(some), len(centers))), table_of(metric.prepared_centers(some))
    reference_table(metric, table, metric.prepared_centers(centers), workers, costs, as_costs=True)
    return costs


def quick_table(
    metric: Metric, table: Table, centers: Floats, workers: Workers, out: Array
) -> bool:
    """Fill `out` with direct differences in its own precision, unless they leave its range."""
    k, columns = centers.shape
    if np.abs(centers).max() < SMALLEST_SCALE:
        return False
    spare = np.arange(padded(k, LANES)) % k
    tiles = aligned_zeros((len(spare) // LANES, columns, LANES), out.dtype.type)
    tiles[:] = centers[spare].reshape(-1, LANES, columns).transpose(0, 2, 1)
    ruler = Ruler(tiles.reshape(-1, LANES), metric.squared, metric.cost_factor(columns))

    def fill(_: int, span: tuple[int, int]) -> bool:
        staged = np.zeros((STAGED_ROWS, padded(columns, STRIP)), out.dtype)
        return fill_distances(metric.norm, table, ruler, *span, staged, out)

    work = len(out) * len(spare) * (2 * float_cycles(columns) + 1)
    return all(workers.map(fill, workers.split(len(out), work)))
