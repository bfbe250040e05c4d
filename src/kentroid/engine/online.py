"""The online phase: single-row moves, pass after pass, until no move lowers the cost."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kentroid.engine.metrics import Rule
from kentroid.engine.rows import Rows
from kentroid.engine.threads import ranges, task_count
from kentroid.kernels import move_rules
from kentroid.kernels.arrays import Floats, Indices, Labels
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.move_rules import Partition
from kentroid.kernels.moves import Bounds, move_rows, tally
from kentroid.kernels.table import padded


class Pass(NamedTuple):
    moved: int
    cost: float
    labels: Labels  # of all the rows, until the next pass changes them


def online(rows: Rows, k: int) -> Iterator[Pass]:
    """Start from the rows' labels, which leave no cluster empty. The last pass moves nothing.

    The rows themselves are not relabeled, and those of no weight are not visited.
    """
    labels, counted = rows.labels, counted_rows(rows)
    rule, partition = partition_of(rows, counted, k)
    factor = rows.metric.cost_factor(rows.n_columns)
    spans = ranges(len(counted), task_count(len(counted) * visit_cycles(rows, k), 1))
    total = tallied = tally(rule, partition)
    bounds = _bounds_for(rule, partition)
    while True:
        moved = 0
        for first, last in spans:
            also_moved, gain = move_rows(rule, partition, bounds, first, last)
            moved, total = moved + also_moved, total - gain
        if total < tallied / 2:  # a huge value has moved, and left its rounding in the totals
            total = tallied = tally(rule, partition)
            bounds.drift[1] = np.inf
        if rows.weights is not None:
            labels[counted] = partition.labels
        yield Pass(moved, total * factor, partition.labels if rows.weights is None else labels)
        if not moved:
            return
        _begin_pass(bounds, partition)


def counted_rows(rows: Rows) -> Indices:
    return np.arange(rows.n_rows) if rows.weights is None else np.flatnonzero(rows.weights)


def visit_cycles(rows: Rows, k: int) -> float:
    """Roughly what it takes to price one row against every cluster."""
    cycles = 14 + 2 * rows.n_columns * (1 + padded(k, STRIP) // STRIP)
    return cycles * (2 if rows.metric.rule is Rule.MEDIAN else 1)


def partition_of(rows: Rows, counted: Indices, k: int) -> tuple[move_rules.Rule, Partition]:
    """A float64 copy of some rows with their labels, ready to be tallied."""
    cells, width = rows.take(counted), padded(k, STRIP)
    low = high = np.full((rows.n_columns, width), np.inf)
    rule: move_rules.Rule
    if rows.metric.rule is Rule.MEDIAN:
        rule, high = _median_rule(cells, k), low.copy()
    else:
        rule = move_rules.Direction() if rows.metric.rule is Rule.DIRECTION else move_rules.Mean()
    return rule, Partition(
        cells=cells,
        weights=np.ones(len(cells)) if rows.weights is None else rows.weights[counted],
        labels=rows.labels[counted],
        sizes=np.zeros(k, np.intp),
        masses=np.ones(width),
        totals=np.zeros((k, rows.n_columns)),
        low=low,
        high=high,
    )


def _median_rule(cells: Floats, k: int) -> move_rules.Median:
    order, ranks = np.empty((2, *cells.T.shape), np.int32)
    places = np.arange(len(cells), dtype=np.int32)
    for column, values in enumerate(cells.T):
        order[column] = by_value = values.copy().argsort()
        ranks[column][by_value] = places
    return move_rules.Median(order, ranks, np.zeros((k, len(order)), np.intp))


def _bounds_for(rule: move_rules.Rule, partition: Partition) -> Bounds:
    cells, heaviest = partition.cells, float(partition.weights.max())
    # Directions lie on the unit sphere, and no median's price depends on a mass.
    is_mean = type(rule) is move_rules.Mean
    diameter = float(np.linalg.norm(np.ptp(cells, axis=0))) if is_mean else 2.0
    return Bounds(
        safe_until=np.full(len(cells), -np.inf),
        drift=np.zeros(2),
        low=partition.low.copy(),
        high=partition.high.copy(),
        masses=partition.masses.copy(),
        heaviest=0.0 if isinstance(rule, move_rules.Median) else heaviest,
        diameter=diameter,
    )


def _begin_pass(bounds: Bounds, partition: Partition) -> None:
    bounds.low[:], bounds.high[:], bounds.masses[:] = (
        partition.low,
        partition.high,
        partition.masses,
    )
    drift = float(bounds.drift.sum())
    if drift == np.inf:  # no bound holds any more
        bounds.safe_until[:], drift = -np.inf, 0.0
    bounds.drift[:] = drift, 0.0
