"""K-means on a stream of batches."""

from typing import Any

import numpy as np
from numpy.random import Generator

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric, Rule
from kentroid.engine.rows import Rows
from kentroid.engine.sparse.rows import SparseRows
from kentroid.engine.streams.clusters import Clusters, SparseClusters
from kentroid.engine.streams.regrouping import MOST_REGROUPED, regrouped
from kentroid.kernels.arrays import Array, Floats, Labels

FIRST_ITERATIONS = 4  # on the first batch, which would otherwise take as long as dozens more
SURPRISE = 1.5  # a batch that costs this many times the usual may hold a new group
MOST_KEPT_CELLS = 2**22  # of the latest batch
MEMORY = 0.75  # how much of the usual cost is left after a batch


def require_means(metric: Metric) -> None:
    if metric.rule is Rule.MEDIAN:
        raise InputError(
            f"the {metric.name} metric's medians need all the rows at once; "
            "use fit, or center='mean'"
        )


class Stream:
    """If it `searches`, a batch unlike the earlier ones may found clusters, while others merge."""

    def __init__(
        self, k: int, centers: Array, weights: Array, cost: float, searches: bool, rng: Generator
    ) -> None:
        self.k, self.searches, self.rng = k, searches, rng
        places = np.broadcast_to(np.asarray(centers, np.float64), (1 + searches, *centers.shape))
        self.clusters: Clusters | SparseClusters = Clusters(places, weights)
        self._centers: Array | None = centers
        self.dtype = centers.dtype
        self._usual_cost = cost / (weights.sum() or 1)  # for each unit of weight
        self._surprise = SURPRISE  # rises with each false alarm, as small noisy batches give
        self._latest: DenseRows | None = None  # a small batch, for the next one to follow

    @property
    def centers(self) -> Array:
        """Written out only when asked for, which for sparse rows takes longer than a batch."""
        if self._centers is None:
            self._centers = self.clusters.centers(self.dtype)
        return self._centers

    def update(self, rows: Rows, dtype: Any) -> None:
        if isinstance(rows, DenseRows) and self._latest is not None:
            rows.follow(self._latest)
        clusters = self._clusters_for(rows)
        cost = clusters.assign(rows)
        too_few = len(clusters.weights) < self.k and cost > 0
        surprising = too_few or cost > self._surprise * self._usual_cost
        if surprising and self.searches and self.k <= MOST_REGROUPED:
            self.clusters, gain = regrouped(clusters.dense(), rows, self.k, self.rng)
            self._surprise = SURPRISE if gain > SURPRISE else self._surprise * SURPRISE**0.5
        else:
            self.clusters = clusters.absorbed(rows)
        self._usual_cost += (1 - MEMORY) * (cost - self._usual_cost)
        self._centers, self.dtype = None, dtype
        usual = not surprising and rows.n_rows * rows.n_columns <= MOST_KEPT_CELLS
        self._latest = rows if usual and isinstance(rows, DenseRows) else None

    def label(self, rows: Rows) -> tuple[Labels, Floats]:
        """The latest batch's labels against `centers`, and each cluster's cost."""
        if isinstance(self.clusters, SparseClusters) and (
            found := self.clusters.label(rows, self.dtype)
        ):
            return found
        rows.assign(self.centers, once=True)
        return rows.labels, rows.costs(self.centers)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_latest": None}  # so that no pickle holds rows

    def _clusters_for(self, rows: Rows) -> Clusters | SparseClusters:
        if not isinstance(rows, SparseRows):
            return self.clusters.dense()
        if isinstance(self.clusters, SparseClusters):
            return self.clusters
        return SparseClusters(self.clusters, rows)
