"""Hartigan's single-row moves: a row goes at once to the cluster that lowers the cost most."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Floats
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.move_rules import (
    Partition,
    Rule,
    add,
    add_all,
    as_index,
    gap,
    price,
    recenter,
)
from kentroid.kernels.norms import fold, fold_quickly, length_of
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    at,
    bits,
    lane,
    larger,
    load_strip,
    lowest_bit,
    strip_of,
)

# A gain within rounding is a tie. Acting on one could pass a row back and forth for ever.
TIE = 1e-12
CELL_ROUNDING = 2.0**-50


class Bounds(NamedTuple):
    """Lets a pass skip each row until prices have drifted enough to give it a move.

    Drift is in lengths: the roots of prices, where those are squares. It is measured from the
    start of each pass, so that a center's steps to and fro cancel.
    """

    safe_until: Floats  # for each row, the drift that it can bear
    drift: Floats  # [in all earlier passes, the most so far in this one]
    low: Floats  # the partition's, as this pass began
    high: Floats
    masses: Floats
    heaviest: float  # row weight; 0 where prices do not depend on mass
    diameter: float  # no row is farther from a center


def _tally(rule: Rule, partition: Partition) -> float:
    """Work out every cluster from the labels. Returns the total score; infinity if one is empty."""
    cells, weights, labels, sizes, masses = partition[:5]
    for cluster in range(len(sizes)):
        sizes[cluster], masses[cluster] = 0, 0.0
    for row in range(len(labels)):
        sizes[at(labels, row)] += 1
        masses[at(labels, row)] += at(weights, row)
    add_all(rule, partition)
    for cluster in range(len(sizes)):
        if at(sizes, cluster) == 0:
            return np.inf
        recenter(rule, partition, cluster)
    total = 0.0
    for row in range(len(labels)):
        score = 0.0
        for column in range(cells.shape[1]):
            difference = at(cells, (row, column)) - at(partition.low, (column, at(labels, row)))
            score = fold(rule.norm, score, difference)
        total += at(weights, row) * score
    return total


def _move_rows(
    rule: Rule, partition: Partition, bounds: Bounds | None, first: int, last: int
) -> tuple[int, float]:
    """Visit the rows in order. Returns how many moved, and the fall in the total score."""
    cells, weights, labels, sizes, masses, _, low, high = partition
    moved, gain = 0, 0.0
    for row in range(first, last):
        if bounds is not None:
            if at(bounds.safe_until, row) > at(bounds.drift, 0) + at(bounds.drift, 1):
                continue
            bounds.safe_until[row] = -np.inf
        home, weight = as_index(at(labels, row)), at(weights, row)
        if at(sizes, home) == 1:
            continue
        score = size = 0.0
        for column in range(cells.shape[1]):
            value = at(cells, (row, column))
            reach = larger(value - at(low, (column, home)), at(high, (column, home)) - value)
            score = fold(rule.norm, score, reach)
            size += absolute(value)
        leaving = price(rule, score, at(masses, home), -weight)

        # A bound needs the cheapest other cluster even when it is dearer than staying.
        target, joining = home, leaving if bounds is None else np.inf
        for strip in range(0, len(sizes), STRIP):
            scores, mass = scores_of(rule, partition, row, strip), load_strip(masses, strip)
            # No rule's price is below the mean's, which can be tested without dividing.
            hopeful = bits(scores * mass < (mass + weight) * joining)
            while hopeful:
                offset = lowest_bit(hopeful)
                hopeful &= hopeful - 1
                if strip + offset != home:
                    offer = price(rule, lane(scores, offset), lane(mass, offset), weight)
                    if offer < joining * (1 - TIE):
                        target, joining = strip + offset, offer
        if target == home:
            continue

        stay = length_of(rule.norm, leaving) * (1 - TIE) - CELL_ROUNDING * size
        slack = length_of(rule.norm, joining) - stay
        if slack >= 0:
            if bounds is not None:  # the prices of both clusters may drift, hence the half
                bounds.safe_until[row] = slack / 2 + at(bounds.drift, 0) - at(bounds.drift, 1)
            continue
        labels[row] = target
        moved += 1
        gain += weight * (leaving - joining)
        for sign in range(-1, 2, 2):
            cluster = home if sign < 0 else target
            sizes[cluster] += sign
            masses[cluster] += sign * weight
            add(rule, partition, row, cluster, sign * weight)
            recenter(rule, partition, cluster)
            if bounds is not None:
                drift = _drift(rule, partition, bounds, cluster)
                bounds.drift[1] = larger(drift, at(bounds.drift, 1))
    return moved, gain


# Compiled code has its own versions, which spares it compiling the entries from Python.
tally, move_rows = kernel(_tally), kernel(_move_rows)
tally_step, move_rows_step = step(_tally), step(_move_rows)


@inline
def scores_of(rule: Rule, partition: Partition, row: int, first: int) -> Vector:
    """A row's scores against a strip of clusters."""
    scores = strip_of(0.0)
    for column in range(partition.cells.shape[1]):
        value = at(partition.cells, (row, column))
        scores = fold_quickly(rule.norm, scores, gap(rule, partition, value, column, first))
    return scores


@inline
def _drift(rule: Rule, partition: Partition, bounds: Bounds, cluster: int) -> float:
    """The most that the length of any row's price in this cluster has changed in this pass."""
    score = 0.0
    for column in range(partition.cells.shape[1]):
        cell = column, cluster
        lower = absolute(at(partition.low, cell) - at(bounds.low, cell))
        upper = absolute(at(partition.high, cell) - at(bounds.high, cell))
        score = fold(rule.norm, score, larger(lower, upper))
    # A length is the distance to the center times (1 ± share) ** -0.5, where share is the row's
    # weight over the mass. For directions, it is the root mean square distance to the center as
    # the row's weight is added, which changes no faster.
    share = bounds.heaviest / at(partition.masses, cluster)
    earlier_share = bounds.heaviest / at(bounds.masses, cluster)
    rest = 1 - larger(share, earlier_share)
    change = length_of(rule.norm, score) + bounds.diameter * absolute(share - earlier_share)
    return change / (rest * rest) if rest > 0 else np.inf
