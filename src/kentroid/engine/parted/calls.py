"""What parts are asked. These run where the part is, and answer with little."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.totals import Totals
from kentroid.kernels.arrays import Array, Floats, Indices

# A part keeps its totals between passes up to this many cells, or this share of its own.
KEPT_CELLS = 2**17
KEPT_SHARE = 1 / 64


class Pass(NamedTuple):
    """A part's answer to new centers: all that an iteration needs from it."""

    moved: int
    cost: float
    totals: Totals


def advance(centers: Floats, fresh: bool, rows: DenseRows) -> Pass:
    rows.check()  # as the first pass did, so that a rebuilt part has the same figure
    moved = rows.assign(centers)
    rows.totals(fresh)
    return Pass(moved, rows.cost(centers), totals_of(False, rows))


def totals_of(fresh: bool, rows: DenseRows) -> Totals:
    totals = rows.totals(fresh)
    # Were every part to keep its tables of k by columns, they would outweigh the rows.
    if totals.sums.size > max(KEPT_CELLS, KEPT_SHARE * rows.table.cells.size):
        rows.relabel(rows.labels, len(totals.sums))
    return totals


def inspect(rows: DenseRows) -> tuple[float, bool, bool]:
    """The squares, whether there are gaps, and whether there are weights, as blank rows give."""
    return rows.check(), rows.gaps, rows.weights is not None


def weight_of(rows: DenseRows) -> float:
    return rows.n_rows if rows.weights is None else rows.weights.sum()


def spread_of(rows: DenseRows) -> tuple[float, Floats, float]:
    totals = rows.totals()
    if not totals.counts.any():
        return 0.0, totals.origin, 0.0
    weight = totals.weights.sum()
    return weight, totals.origin + totals.sums.sum(axis=0) / weight, rows.variance()


def cells_of(rows: DenseRows, indices: Indices) -> Array:
    return rows.table.cells[indices]


def lottery(count: int, rng: np.random.Generator, rows: DenseRows) -> tuple[Indices, Floats]:
    """Tickets whose highest, over all parts, are a draw by weight without replacement."""
    tickets = (1.0 if rows.weights is None else rows.weights) / rng.exponential(size=rows.n_rows)
    best = np.argsort(-tickets)[: min(count, int(np.count_nonzero(tickets)))]
    return best, tickets[best]


def draw(
    centers: Floats | None, floor: float, targets: Floats, share: float, rows: DenseRows
) -> tuple[Indices, Floats]:
    costs = np.zeros(rows.n_rows) if centers is None else rows.row_costs(centers)
    return rows.draw_at(costs + floor, targets, share)
