"""One run of Lloyd's algorithm: when it stops, and how its end becomes a solution."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from kentroid.engine.lloyd import Step, lloyd, refill
from kentroid.engine.numbering import largest_first
from kentroid.engine.rows import Record, Rows
from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.iterating import Pace

MOST_RENUMBERINGS = 8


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


class Descent(NamedTuple):
    step: Step  # the last, whose labels the rows hold
    history: list[Record]
    stop: Stop
    cheapest: Floats | None  # of the centers visited, if the cost can rise


def descend(
    rows: Rows,
    start: Array,
    pace: Pace,
    tol: float = 0.0,
    on_step: Callable[[Record], None] | None = None,
) -> Descent:
    """Iterate for as long as the pace and `tol` allow. It stops a cycle too."""
    history: list[Record] = []
    cycles, cheapest, least_cost, shown = Cycles(), None, np.inf, 0

    def assign(centers: Floats) -> int:
        if not history:
            return rows.assign(centers)
        passed, moved = rows.hurry(centers, pace, history[-1])
        history.extend(passed)
        return moved

    for step in lloyd(rows, start, assign=assign, stretch=pace.stretch):
        rows.check()  # free by now: the first step has summed the rows
        if tol and not history:
            pace = pace._replace(least_movement=tol * rows.variance())
        cost = rows.cost(step.centers)
        gain = (history[-1].cost if history else np.inf) - cost
        history.append(Record(len(history) + 1, step.moved, cost))
        while on_step is not None and shown < len(history):
            on_step(history[shown])
            shown += 1
        if cost < least_cost and not rows.descends:
            cheapest, least_cost = step.centers, cost
        movement = rows.movement(step.centers, step.next_centers)
        cycling = not rows.descends and cycles.revisited(rows)
        if not cycling and pace.goes_on(*history[-1], gain, movement):
            del step  # its old centers, while the next are found
            continue
        break
    if 0 in (cost, history[-1].moved, movement):
        stop = Stop.SETTLED
    elif movement <= pace.least_movement:
        stop = Stop.TOLERANCE
    else:
        stop = Stop.CYCLE if cycling else Stop.MAX_ITER
    return Descent(step, history, stop, cheapest)


def run_lloyd(
    rows: Rows, start: Array, limits: Limits, on_step: Callable[[Record], None] | None = None
) -> Run:
    """Iterate to a stop. Where the cost can rise, keep the cheapest centers visited."""
    pace = Pace(min(int(limits.max_iter), sys.maxsize))
    step, history, stop, cheapest = descend(rows, start, pace, float(limits.tol), on_step)
    if history[-1].cost == 0:  # averaging equal rows could only add rounding
        return Run(step.centers, history, stop)
    centers = step.next_centers
    del step
    # A running sum has far more good digits than a float32 center keeps.
    if rows.dtype != np.float32:
        centers = rows.centers(centers, fresh=True)
    if cheapest is not None:
        rows.assign(centers)
        least_cost = min(record.cost for record in history)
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
