"""A part is a run of rows with a DenseRows of its own. `Parts` says where each one runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import RowError
from kentroid.engine.metrics import Metric
from kentroid.engine.sources import (
    copy_rows,
    dense_rows,
    exact_float,
    require_usable,
    spare_bytes,
)
from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Array

LONE_BLOCK_SHARE = 0.7  # of its bytes, for bounds: one block is as good as a matrix in memory

Call: TypeAlias = Callable[[DenseRows], Any]
Span: TypeAlias = tuple[int, int]


class Effect(Enum):
    """What a call does to a part's labels and totals, and so what rebuilds a lost part."""

    READS = auto()
    CHANGES = auto()
    RESETS = auto()  # they no longer depend on earlier calls


class Recipe(NamedTuple):
    """What all the parts of a matrix have in common."""

    metric: Metric
    workers: Workers
    gaps: bool
    dtype: type

    def for_dask(self, n_threads: int | None) -> "Recipe":
        """Dask's own threads keep a worker's cores busy, a part to each."""
        return self._replace(workers=Workers(n_threads or 1))


class Part:
    def __init__(self, recipe: Recipe, first: int, cells: Any, weights: Any, memory: float) -> None:
        self.recipe, self.first, self.memory = recipe, first, memory
        self.cells, self.weights = cells, weights
        self.rows: DenseRows | None = None

    def run(self, call: Call) -> Any:
        """The call's answer. An error names rows by their place in the whole matrix."""
        try:
            if self.rows is None:
                self.rows = self._opened()
            return call(self.rows)
        except RowError as error:
            raise RowError(self.first + error.row, error.column, error.problem) from None

    def _opened(self) -> DenseRows:
        weights = None if self.weights is None else np.asarray(self.weights, np.float64)
        if weights is not None:
            require_usable(weights)
        metric, workers, gaps, _ = self.recipe
        # Only the whole rounds its centers to the data's type. A part must not count on that.
        return dense_rows(self.cells, metric, weights, workers, gaps, np.float64, self.memory)


class Parts(ABC):
    def __init__(self, recipe: Recipe, spans: list[Span]) -> None:
        self.recipe, self.spans = recipe, spans

    @abstractmethod
    def run(self, calls: Mapping[int, Call]) -> Iterator[Any]:
        """The answers of some parts, each to its own call, in order. No call may change a part."""

    def run_all(self, call: Call, effect: Effect = Effect.READS) -> Iterator[Any]:
        return self.run(dict.fromkeys(range(len(self.spans)), call))


class Blocks(Parts):
    """Parts that take turns in one buffer. Their labels, bounds and totals stay between turns."""

    def __init__(self, recipe: Recipe, spans: list[Span], data: Any, weights: Any) -> None:
        super().__init__(recipe, spans)
        longest = max(last - first for first, last in spans)
        buffer = np.empty((longest, data.shape[1]), exact_float(data.dtype))
        whole = LONE_BLOCK_SHARE * buffer.nbytes if len(spans) == 1 else 0
        bytes_a_row = (spare_bytes(data) + whole) / data.shape[0]
        self._data, self._loaded = data, -1
        self._parts = [
            Part(
                recipe,
                first,
                buffer[: last - first],
                None if weights is None else weights[first:last],
                bytes_a_row * (last - first),
            )
            for first, last in spans
        ]

    def run(self, calls: Mapping[int, Call]) -> Iterator[Any]:
        for number, call in calls.items():
            part = self._parts[number]
            if number != self._loaded:
                self._loaded = -1
                self._read(self._data[slice(*self.spans[number])], part.cells)
                self._loaded = number
            yield part.run(call)

    def _read(self, block: Any, buffer: Array) -> None:
        copy_rows(block, buffer, self.recipe.workers)
