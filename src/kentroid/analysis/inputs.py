"""The plain data that the analysis works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kentroid.engine.metrics import Metric
from kentroid.kernels.arrays import Array, Floats, Labels


@dataclass(frozen=True)
class Partition:
    """A finished fit. `X` is the matrix that was clustered, with NaN for a gap."""

    X: Array
    labels: Labels  # -1 for a row without a cluster
    centers: Array
    metric: Metric
    weights: Floats | None = None
    n_threads: int | None = None
    seed: int = 0

    @property
    def k(self) -> int:
        return len(self.centers)

    @cached_property
    def sizes(self) -> Array:
        """Rows per cluster."""
        return np.bincount(self.labels + 1, minlength=self.k + 1)[1:]

    @cached_property
    def shares(self) -> Floats:
        """Each cluster's share of the total weight."""
        totals = np.bincount(self.labels + 1, self.weights, self.k + 1)[1:]
        return totals / totals.sum()


@dataclass(frozen=True)
class Column:
    """A column as the reader knows it, with a value for every row."""

    name: str
    values: Array  # numbers in original units (NaN if missing), or category codes (-1 if missing)
    categories: Sequence[str] | None = None
    clustered: bool = True  # False for a column that only describes the clusters
    centers: Array | None = None  # per cluster, in original units; by default the members' mean
