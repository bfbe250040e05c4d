"""Rows in parts: each part answers for itself, and the answers are merged in a fixed order."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Rule
from kentroid.engine.parted import calls as part_calls
from kentroid.engine.parted.parts import Call, Effect, Parts
from kentroid.engine.rows import Rows, Ties, even_targets
from kentroid.engine.sources import dense_rows, require_some_weight
from kentroid.engine.totals import Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels

RESET_EVERY = 8  # assignments: the most that a lost part has to repeat


class PartedRows(Rows):
    def __init__(self, parts: Parts, n_columns: int, weights: Any) -> None:
        recipe = parts.recipe
        shape = parts.spans[-1][1], n_columns
        super().__init__(shape, recipe.metric, weights, recipe.workers, recipe.dtype)
        self.parts = parts
        self._firsts = np.array([first for first, _ in parts.spans])
        self._centers = np.empty((0, n_columns))  # that the rows were last assigned to
        self._assignments = 0
        self._totals: Totals | None = None
        self._cost: float | None = None
        self._weighted = False  # whether any part has weights; known once checked

    def assign(self, centers: Array, once: bool = False) -> int:
        self._centers = centers = np.array(centers, np.float64)
        self._totals = self._cost = None
        if once:
            return sum(self.parts.run_all(methodcaller("assign", centers, True), Effect.CHANGES))
        self.check()
        fresh = self._assignments % RESET_EVERY == 0
        self._assignments += 1
        effect = Effect.RESETS if fresh else Effect.CHANGES
        moved, cost, totals = 0, 0.0, None
        for answer in self.parts.run_all(partial(part_calls.advance, centers, fresh), effect):
            moved, cost = moved + answer.moved, cost + answer.cost
            totals = _merged(totals, answer.totals)
        self._totals, self._cost = totals, cost
        return moved

    @property
    def labels(self) -> Labels:
        return self._joined(attrgetter("labels"))

    def totals(self, fresh: bool = False) -> Totals:
        if fresh or self._totals is None:
            self._totals = None
            for totals in self.parts.run_all(partial(part_calls.totals_of, fresh), Effect.CHANGES):
                self._totals = _merged(self._totals, totals)
        assert self._totals is not None
        return self._totals

    def cost(self, centers: Floats) -> float:
        if self._cost is not None and np.array_equal(centers, self._centers):
            return self._cost
        return float(self.costs(centers).sum())

    def costs(self, centers: Array) -> Floats:
        return sum(self.parts.run_all(methodcaller("costs", centers)), np.zeros(len(centers)))

    def row_costs(self, centers: Array) -> Floats:
        return self._joined(methodcaller("row_costs", centers))

    def distances(self, centers: Array, dtype: Any = np.float64, as_costs: bool = True) -> Array:
        return self._joined(methodcaller("distances", centers, dtype, as_costs))

    def take(self, indices: Indices) -> Floats:
        return self._picked(DenseRows.take, indices)

    def subset(self, indices: Indices, weights: Floats | None) -> DenseRows:
        metric, workers, gaps, dtype = self.parts.recipe
        return dense_rows(
            self._picked(part_calls.cells_of, indices), metric, weights, workers, gaps, dtype
        )

    def in_memory(self) -> DenseRows:
        return self.subset(np.arange(self.n_rows), self._all_weights())

    def ties(self, centers: Floats) -> Ties:
        found: list[Ties] = list(self.parts.run_all(methodcaller("ties", centers)))
        offsets = np.cumsum([0, *(len(ties.weights) for ties in found[:-1])])
        shifted = [t._replace(rows=t.rows + o) for t, o in zip(found, offsets, strict=True)]
        return Ties(*map(np.concatenate, zip(*shifted, strict=True)))

    def renumber(self, order: Indices) -> None:
        list(self.parts.run_all(methodcaller("renumber", order), Effect.CHANGES))
        self._centers, self._totals = self._centers[order], None

    def variance(self) -> float:
        spreads = self.parts.run_all(part_calls.spread_of, Effect.CHANGES)
        weights, means, variances = map(np.array, zip(*spreads, strict=True))
        offsets = means - np.average(means, axis=0, weights=weights)
        return float(np.average(variances + np.square(offsets).mean(axis=1), weights=weights))

    def fingerprint(self) -> object:
        return tuple(self.parts.run_all(methodcaller("fingerprint"), Effect.CHANGES))

    def farthest(self, centers: Floats, count: int) -> Floats:
        found = self.parts.run_all(methodcaller("costliest", centers, count))
        return self.take(self._highest(found, count))

    def random_rows(self, count: int, rng: np.random.Generator) -> Indices:
        self.check()
        if not self._weighted:
            return super().random_rows(count, rng)
        if count == 1:  # the row that the same matrix in memory would give
            return self.draw(1, rng)[0]
        streams = enumerate(rng.spawn(len(self._firsts)))
        calls = {number: partial(part_calls.lottery, count, stream) for number, stream in streams}
        return self._highest(self.parts.run(calls), count)

    def draw(
        self, count: int, rng: np.random.Generator, centers: Floats | None = None
    ) -> tuple[Indices, Floats | None]:
        if count >= self.n_rows:
            return np.arange(self.n_rows), self._all_weights()
        self.check()
        masses, floor = self._weight_of_parts, 1.0
        if centers is not None:
            if len(centers) > 1:
                self.assign(centers, once=True)
            costs = np.array([*self.parts.run_all(methodcaller("costs", centers))]).sum(axis=1)
            floor = costs.sum() / masses.sum() or 1.0
            masses = costs + floor * masses
        ends = masses.cumsum()
        targets, share = even_targets(ends[-1], count, rng)
        homes = np.searchsorted(ends, targets, "right")
        targets -= np.append(0, ends)[homes]
        calls = {
            int(home): partial(part_calls.draw, centers, floor, targets[homes == home], share)
            for home in np.unique(homes)
        }
        rows, weights = zip(*self.parts.run(calls), strict=True)
        rows = tuple(found + self._firsts[home] for home, found in zip(calls, rows, strict=True))
        return np.concatenate(rows), np.concatenate(weights)

    def _measure_squares(self) -> float:
        metric = self.metric
        if metric.rule is Rule.MEDIAN and not metric.binary:
            raise InputError(
                f"the {metric.name} metric's medians need the rows in one piece: in memory, or in "
                "a C-ordered float32 or float64 file; center='mean' works on any data"
            )
        squares, gaps, weighted = zip(*self.parts.run_all(part_calls.inspect), strict=True)
        self.gaps, self._weighted = any(gaps), any(weighted)
        if self._weighted:
            require_some_weight(self._weight_of_parts.sum())
        return sum(squares)

    @cached_property
    def _weight_of_parts(self) -> Floats:
        if not self._weighted:
            return np.diff(self._firsts, append=self.n_rows).astype(np.float64)
        return np.array([*self.parts.run_all(part_calls.weight_of)])

    def _all_weights(self) -> Floats | None:
        return None if self.weights is None else np.asarray(self.weights, np.float64)

    def _joined(self, call: Call) -> Array:
        """One answer for each row."""
        joined = np.empty(0)
        for (first, last), answer in zip(self.parts.spans, self.parts.run_all(call), strict=True):
            if first == 0:
                joined = np.empty((self.n_rows, *answer.shape[1:]), answer.dtype)
            joined[first:last] = answer
        return joined

    def _picked(self, pick: Callable[..., Array], indices: Indices) -> Array:
        """`pick(rows, indices)` from the parts that hold these rows."""
        if not len(indices):
            return np.empty((0, self.n_columns))
        homes = np.searchsorted(self._firsts, indices, "right") - 1
        calls = {
            int(home): partial(pick, indices=indices[homes == home] - self._firsts[home])
            for home in np.unique(homes)
        }
        by_home = np.concatenate([*self.parts.run(calls)])
        return by_home[np.argsort(np.argsort(homes, kind="stable"))]

    def _highest(self, found: Iterable[tuple[Indices, Floats]], count: int) -> Indices:
        """The rows with the highest scores, given each part's best rows and their scores."""
        rows, scores = zip(*found, strict=True)
        numbers = np.concatenate([*map(np.add, rows, self._firsts)])
        return numbers[np.argsort(-np.concatenate(scores), kind="stable")[:count]]


def _merged(first: Totals | None, second: Totals) -> Totals:
    """Both together, about the origin of the first."""
    if first is None:
        return second

    def behind_cells(totals: Totals) -> Floats:
        return totals.weights[:, None] if totals.cell_weights is None else totals.cell_weights

    sums = first.sums + second.sums
    if (shift := second.origin - first.origin).any():
        sums += shift * behind_cells(second)
    gaps = first.cell_weights is not None or second.cell_weights is not None
    cell_weights = behind_cells(first) + behind_cells(second) if gaps else None
    weights, counts = first.weights + second.weights, first.counts + second.counts
    return Totals(first.origin, sums, weights, counts, cell_weights)
