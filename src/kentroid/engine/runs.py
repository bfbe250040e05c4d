"""One run of Lloyd's algorithm: when it stops, and how its end becomes a solution."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from kentroid.engine.lloyd import lloyd, refill
from kentroid.engine.numbering import largest_first
from kentroid.engine.rows import Rows
from kentroid.kernels.arrays import Array, Floats, Labels

MOST_RENUMBERINGS = 8


class Record(NamedTuple):
    iteration: int
    moved: int  # rows that changed cluster
    cost: float  # once they had


class Stop(Enum):
    SETTLED = auto()  # no row moved
    TOLERANCE = auto()
    CYCLE = auto()
    MAX_ITER = auto()


class Limits(NamedTuple):
    max_iter: int
    tol: float  # on the centers' total squared movement, as a share of the columns' mean variance


class Run(NamedTuple):
    centers: Floats
    history: list[Record]
    stop: Stop


@dataclass(frozen=True)
class Solution:
    centers: Array
    labels: Labels
    sizes: Array
    costs: Floats
    history: list[Record]  # of the winning start
    stop: Stop

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @property
    def converged(self) -> bool:
        return self.stop in (Stop.SETTLED, Stop.TOLERANCE)


class Cycles:
    """Notices when a run comes back to labels it has had, as it may if its cost can rise."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    def revisited(self, rows: Rows) -> bool:
        state = rows.fingerprint()
        seen = state in self._seen
        self._seen.add(state)
        return seen


def run_lloyd(
    rows: Rows, start: Array, limits: Limits, on_step: Callable[[Record], None] | None = None
) -> Run:
    """Iterate to a stop. Where the cost can rise, keep the cheapest centers visited."""
    history: list[Record] = []
    cycles, cheapest, least_cost, threshold = Cycles(), start, np.inf, 0.0
    for step in lloyd(rows, start):
        rows.check()  # free by now: the first step has summed the rows
        cost = rows.cost(step.centers)
        history.append(Record(step.iteration, step.moved, cost))
        if on_step is not None:
            on_step(history[-1])
        if cost == 0:  # averaging equal rows could only add rounding
            return Run(step.centers, history, Stop.SETTLED)
        if cost < least_cost and not rows.descends:
            cheapest, least_cost = step.centers, cost
        if step.iteration == 1 and limits.tol:
            threshold = limits.tol * rows.variance()
        movement = rows.movement(step.centers, step.next_centers)
        if step.moved == 0 or movement == 0:
            stop = Stop.SETTLED
        elif movement <= threshold:
            stop = Stop.TOLERANCE
        elif not rows.descends and cycles.revisited(rows):
            stop = Stop.CYCLE
        elif step.iteration == limits.max_iter:
            stop = Stop.MAX_ITER
        else:
            del step  # its old centers, while the next are found
            continue
        break
    centers = step.next_centers
    del step
    # A running sum has far more good digits than a float32 center keeps.
    centers = rows.centers(centers, fresh=rows.dtype != np.float32)
    if not rows.descends:
        rows.assign(centers)
        if rows.cost(centers) > least_cost * (1 + 1e-12) or not rows.totals().all_occupied:
            centers = cheapest
    return Run(centers, history, stop)


def solution_of(rows: Rows, run: Run, limits: Limits, renumber: bool, sampled: bool) -> Solution:
    """The run's centers as they will be returned, with the labels and costs that they give.

    A run on a sample is not continued on the rows, so they need no bounds.
    """
    centers = _settled(rows, run.centers, once=sampled)
    rounds = 0
    while renumber:
        ties = rows.ties(centers)
        order = largest_first(centers, rows.totals(fresh=rows.weights is not None).weights, ties)
        if (order == np.arange(len(order))).all():
            break
        rows.renumber(order)
        centers = centers[order]
        if not len(ties.rows) or not rows.assign(centers):
            break
        # Tied rows went to other clusters, so the centers can do better, or one may be left empty.
        rounds += 1
        if (
            run.stop is Stop.SETTLED
            and rows.descends
            and not sampled
            and rounds < MOST_RENUMBERINGS
        ):
            centers = run_lloyd(rows, centers, limits).centers
        elif rows.totals().all_occupied:
            break
        centers = _settled(rows, centers)
    return Solution(
        centers.astype(rows.dtype, copy=False),
        rows.labels,
        rows.sizes(),
        rows.costs(centers),
        run.history,
        run.stop,
    )


def _settled(rows: Rows, centers: Floats, once: bool = False) -> Floats:
    """Assign the rows to the centers rounded to the data's type, leaving no cluster empty."""
    centers = centers.astype(rows.dtype, copy=False).astype(np.float64, copy=False)
    rows.assign(centers, once)
    return refill(rows, centers, rows.dtype)[0]
