"""A metric: how rows are prepared, how distance is measured and where a center belongs."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from kentroid.engine.errors import InputError, RowError
from kentroid.engine.threads import Workers, ranges
from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.directions import make_units, measure_directions
from kentroid.kernels.norms import Absolutes, Largest, Norm, Squares
from kentroid.kernels.table import table_of

BLOCK_CELLS = 2**20  # checks look at this many cells at once, to keep their memory small


class Rule(Enum):
    """Where a cluster's center is."""

    MEAN = auto()  # of the rows as given
    DIRECTION = auto()  # the mean of the rows scaled to unit length
    MEDIAN = auto()  # of each column; the midpoint on an even split


@dataclass(frozen=True)
class Metric:
    name: str
    norm: Norm
    rule: Rule
    matched: bool = True  # whether the rule minimises the cost, so that the cost never rises
    unit_length: bool = False  # rows and centers are scaled to length 1 before they are compared
    centered: bool = False  # and have their own mean subtracted first
    binary: bool = False  # cells are 0 or 1, and the cost is the share that differ
    allows_gaps: bool = False

    def cost_factor(self, n_columns: int) -> float:
        """What turns the norm's score into this metric's cost."""
        if self.unit_length:
            return 0.5  # between unit vectors, 1 - cos is half the squared distance
        return 1 / n_columns if self.binary else 1.0

    @property
    def squared(self) -> bool:
        """Whether the cost is the square of the distance, rather than the distance itself."""
        return self.norm.power == 2 and not self.unit_length

    def preparation(self, cells: Array, workers: Workers) -> Floats | None:
        """Each row's shift and factor, if the metric has them. Refuses a row it cannot measure."""
        if self.binary:
            _require_binary(cells, workers)
        if not self.unit_length:
            return None
        preparation = self._directions(cells, workers)
        if not preparation[:, 1].max() < np.inf:
            row = int(np.isfinite(preparation[:, 1]).argmin())
            require_finite(cells[row : row + 1], first_row=row)
            kind = "is constant" if self.centered else "is all zeros"
            raise RowError(row, None, f"{kind}, so it has no {self.name} distance to anything")
        return preparation

    def prepared_centers(self, centers: Array) -> Floats:
        """Centers as the norm compares them. One with no direction is left at zero."""
        centers = np.ascontiguousarray(centers, np.float64)
        if not centers.flags.behaved:  # unaligned or read-only, as from another process
            centers = centers.copy()
        if not self.unit_length:
            return centers
        units = np.empty_like(centers)
        make_units(centers, self.centered, units)
        return units

    def has_direction(self, centers: Floats) -> Array:
        return np.isfinite(self._directions(centers, Workers(1))[:, 1])

    def _directions(self, cells: Array, workers: Workers) -> Floats:
        table, out = table_of(cells), np.empty((len(cells), 2))
        workers.map(
            lambda _, span: measure_directions(table, self.centered, *span, out),
            workers.split(len(cells), cells.size + 20 * len(cells)),
        )
        return out


_EUCLIDEAN = Metric("euclidean", Squares(), Rule.MEAN, allows_gaps=True)
_MANHATTAN = Metric("manhattan", Absolutes(), Rule.MEDIAN, allows_gaps=True)
_METRICS = {
    "euclidean": _EUCLIDEAN,
    "sqeuclidean": _EUCLIDEAN,
    "manhattan": _MANHATTAN,
    "cityblock": _MANHATTAN,
    "chebyshev": Metric("chebyshev", Largest(), Rule.MEAN, matched=False),
    "cosine": Metric("cosine", Squares(), Rule.DIRECTION, unit_length=True),
    "correlation": Metric(
        "correlation", Squares(), Rule.DIRECTION, unit_length=True, centered=True
    ),
    "hamming": Metric("hamming", Absolutes(), Rule.MEDIAN, binary=True),
}
METRIC_NAMES = tuple(_METRICS)


def metric_named(name: str, center: str | None = None) -> Metric:
    """The metric of that name; with `center="mean"`, the plain mean replaces its own rule."""
    if name not in METRIC_NAMES:
        raise InputError(f"metric must be one of {', '.join(METRIC_NAMES)}; got {name!r}")
    if center not in (None, "mean"):
        raise InputError(f"center must be None or 'mean'; got {center!r}")
    metric = _METRICS[name]
    if center is None or metric.rule is Rule.MEAN:
        return metric
    return replace(metric, rule=Rule.MEAN, matched=False)


def require_finite(cells: Array, first_row: int = 0, gaps: bool = False) -> None:
    """Name the first cell that is infinite or, unless it may be a gap, NaN."""
    for first, last in ranges(len(cells), cells.size // BLOCK_CELLS + 1):
        bad = np.isinf(cells[first:last]) if gaps else ~np.isfinite(cells[first:last])
        if bad.any():
            row, column = divmod(int(bad.argmax()), cells.shape[1])
            problem = "is NaN" if np.isnan(cells[first + row, column]) else "is infinity"
            raise RowError(first_row + first + row, column, problem)


def _require_binary(cells: Array, workers: Workers) -> None:
    def first_bad_cell(_: int, span: tuple[int, int]) -> int:
        block = cells[slice(*span)]
        bad = (block != 0) & (block != 1)
        return span[0] * cells.shape[1] + int(bad.argmax()) if bad.any() else cells.size

    spans = ranges(len(cells), cells.size // BLOCK_CELLS + 1)
    row, column = divmod(min(workers.map(first_bad_cell, spans)), cells.shape[1])
    if row < len(cells):
        require_finite(cells[row : row + 1], first_row=row)
        raise RowError(row, column, f"is {cells[row, column]:g}, but hamming takes only 0 and 1")
