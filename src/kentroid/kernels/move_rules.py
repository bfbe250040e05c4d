"""What each center rule keeps about a cluster, and what it charges for one row.

A row's *price* is the rise in a cluster's cost when the row joins, or the fall when it leaves,
per unit of the row's weight. Leaving is joining with the weight negated.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kentroid.kernels.arrays import Floats, Indices, Labels
from kentroid.kernels.compiling import by_kind, inline
from kentroid.kernels.norms import Absolutes, Squares
from kentroid.kernels.vectors import Vector, at, larger, load_strip, square_root

as_index: Any = np.intp  # a 32-bit label would compile each step that takes a cluster twice


class Partition(NamedTuple):
    """Rows in clusters. Any point from `low` to `high` is a best center; only medians have room."""

    cells: Floats  # (rows, columns), prepared
    weights: Floats  # all positive
    labels: Labels
    sizes: Indices  # (k,) rows
    masses: Floats  # (k in whole strips,) total weight; for directions, the length of the sum
    totals: Floats  # (k, columns)
    low: Floats  # (columns, k in whole strips), infinite past k
    high: Floats


class Mean(NamedTuple):
    """Totals are weighted sums, and `high` is the same array as `low`."""

    norm: Squares = Squares()

    def gap(self, partition: Partition, value: float, column: int, first: int) -> Vector:
        return value - load_strip(partition.low, (column, first))

    def price(self, score: float, mass: float, weight: float) -> float:
        # What is left of a mass beside a vastly heavier row is rounding error: that row stays.
        return score * mass / (mass + weight) if mass + weight > 1e-9 * mass else 0.0

    def add(self, partition: Partition, row: int, cluster: int, weight: float) -> None:
        for column in range(partition.cells.shape[1]):
            partition.totals[cluster, column] += weight * at(partition.cells, (row, column))

    def add_all(self, partition: Partition) -> None:
        for cluster in range(len(partition.sizes)):
            for column in range(partition.cells.shape[1]):
                partition.totals[cluster, column] = 0.0
        for row in range(len(partition.labels)):
            cluster = as_index(at(partition.labels, row))
            add(self, partition, row, cluster, at(partition.weights, row))

    def recenter(self, partition: Partition, cluster: int) -> None:
        mass = at(partition.masses, cluster)
        for column in range(partition.cells.shape[1]):
            partition.low[column, cluster] = at(partition.totals, (cluster, column)) / mass


class Direction(Mean):
    """Rows and centers have unit length, so that a score is 2(1 − cos)."""

    def price(self, score: float, mass: float, weight: float) -> float:
        # The cost is twice (total weight − mass). Both forms are exact; each avoids cancelling.
        aligned = mass + weight
        new_mass = square_root(larger(aligned * aligned - mass * weight * score, 0.0))
        if aligned > 0:
            return 2 * mass * score / (aligned + new_mass)
        return 2 * (aligned - new_mass) / weight

    def recenter(self, partition: Partition, cluster: int) -> None:
        squares = 0.0
        for column in range(partition.cells.shape[1]):
            squares += at(partition.totals, (cluster, column)) ** 2
        mass = partition.masses[cluster] = square_root(squares)
        for column in range(partition.cells.shape[1]):
            total = at(partition.totals, (cluster, column))
            # Where the rows cancel out, any direction is as good.
            partition.low[column, cluster] = total / mass if mass else np.float64(column == 0)


class Median(NamedTuple):
    """Each median is a place in its column's sorted order, and walks along it after a move.

    A total is the cluster's weight up to and at that place, less its weight beyond. Prices are
    exact for equal weights. Otherwise they understate a move's gain, so each move still helps.
    """

    order: Labels  # (columns, rows): row numbers, by value
    ranks: Labels  # (columns, rows): the reverse
    places: Indices  # (k, columns)
    norm: Absolutes = Absolutes()

    def gap(self, partition: Partition, value: float, column: int, first: int) -> Vector:
        below = load_strip(partition.low, (column, first)) - value
        return larger(larger(below, value - load_strip(partition.high, (column, first))), 0.0)

    def price(self, score: float, mass: float, weight: float) -> float:
        return score

    def add(self, partition: Partition, row: int, cluster: int, weight: float) -> None:
        for column in range(partition.cells.shape[1]):
            beyond = at(self.ranks, (column, row)) > at(self.places, (cluster, column))
            partition.totals[cluster, column] += -weight if beyond else weight

    def add_all(self, partition: Partition) -> None:
        for column in range(partition.cells.shape[1]):
            for cluster in range(len(partition.sizes)):
                partition.totals[cluster, column] = -at(partition.masses, cluster)
            for place in range(len(partition.labels)):
                row = at(self.order, (column, place))
                cluster = at(partition.labels, row)
                if at(partition.totals, (cluster, column)) < 0:
                    partition.totals[cluster, column] += 2 * at(partition.weights, row)
                    self.places[cluster, column] = place

    def recenter(self, partition: Partition, cluster: int) -> None:
        for column in range(partition.cells.shape[1]):
            line = self.order[column]
            place, surplus = (
                at(self.places, (cluster, column)),
                at(partition.totals, (cluster, column)),
            )
            # Down past the median, then up to the first member that tips the balance.
            while surplus >= 0 and place >= 0:
                surplus -= _twice_weight(partition, at(line, place), cluster)
                place -= 1
            while (surplus < 0 or place < 0) and place + 1 < len(line):
                place += 1
                surplus += _twice_weight(partition, at(line, place), cluster)
            self.places[cluster, column], partition.totals[cluster, column] = place, surplus
            partition.low[column, cluster] = at(partition.cells, (at(line, place), column))
            while surplus == 0 and place + 1 < len(line):
                place += 1
                surplus += _twice_weight(partition, at(line, place), cluster)
            partition.high[column, cluster] = at(partition.cells, (at(line, place), column))


Rule: TypeAlias = Mean | Direction | Median


@inline
def _twice_weight(partition: Partition, row: int, cluster: int) -> float:
    return 2 * at(partition.weights, row) if at(partition.labels, row) == cluster else 0.0


@by_kind
def gap(rule: Rule, partition: Partition, value: float, column: int, first: int) -> Vector:
    """How far a cell lies from the best centers of a strip of clusters."""


@by_kind
def price(rule: Rule, score: float, mass: float, weight: float) -> Vector:
    """From the row's score against the nearest best center to join, or the farthest to leave."""


@by_kind
def add(rule: Rule, partition: Partition, row: int, cluster: int, weight: float) -> None:
    """Count a row into a cluster's totals, or out of them if `weight` is negative."""


@by_kind
def add_all(rule: Rule, partition: Partition) -> None:
    """Make all totals afresh from the labels. Masses hold total weights."""


@by_kind
def recenter(rule: Rule, partition: Partition, cluster: int) -> None:
    """Bring a cluster's center up to date with its totals."""
