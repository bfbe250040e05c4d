"""The search for a lower cost on small data: hundreds of random swaps in one compiled call."""

import math

import numpy as np

from kentroid.engine.metrics import Rule
from kentroid.engine.online import counted_rows, partition_of, visit_cycles
from kentroid.engine.rows import Rows
from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.move_rules import Partition
from kentroid.kernels.swaps import BEST, PASSES_A_TRIAL, Search, try_swaps

# At effort 1 the search may take this many passes over the rows, and this many cycles more.
PASSES = 120
CYCLES = 8_000_000
# It takes this many whatever they cost, so it is left to smaller data than these limits in cycles.
FEWEST_PASSES_A_CLUSTER = 30
LONGEST_PASS = 150_000
LONGEST_SEARCH = 36_000_000


def suits(rows: Rows, k: int) -> bool:
    """Whether single-row moves lower this metric's cost, and enough trials are affordable."""
    longest = min(LONGEST_PASS, LONGEST_SEARCH / (FEWEST_PASSES_A_CLUSTER * k))
    return rows.descends and rows.n_rows * visit_cycles(rows, k) <= longest


def swap_search(rows: Rows, centers: Floats, effort: float, rng: np.random.Generator) -> Floats:
    """Centers that cost no more than those given. Leaves the rows assigned to the given ones."""
    k, counted = len(centers), counted_rows(rows)
    rows.assign(centers)
    costs = rows.row_costs(centers)[counted]
    if not 1 < k < len(counted) or effort == 0 or not costs.any():
        return centers
    rule, partition = partition_of(rows, counted, k)
    # Far rows are the likelier places for a center, but a near one may split its cluster well.
    appeal = np.sqrt(costs / costs.max())
    chances = np.cumsum(partition.weights * (appeal + appeal.mean() / 4))
    rounds = math.ceil(effort)
    passes = _passes(rows, k) * effort / rounds
    for _ in range(rounds):
        search = _search(partition, chances, int(passes / PASSES_A_TRIAL) + 1, rng)
        if not try_swaps(rule, partition, search, passes) < np.inf:
            return centers
        partition.labels[:] = search.labels[BEST]
    try_swaps(rule, partition, search, 0.0)  # no trials: it only works out the centers
    return np.ascontiguousarray((partition.low / 2 + partition.high / 2).T[:k])


def _passes(rows: Rows, k: int) -> float:
    """Local optima multiply with k. Medians, which ties hold in place, have many even at k = 2."""
    wanted = 20 * k * k + (200 if rows.metric.rule is Rule.MEDIAN else 100)
    affordable = PASSES + CYCLES / (rows.n_rows * visit_cycles(rows, k))
    return max(min(wanted, affordable), FEWEST_PASSES_A_CLUSTER * k)


def _search(partition: Partition, chances: Floats, trials: int, rng: np.random.Generator) -> Search:
    n_rows = len(partition.labels)
    draws: Indices = np.searchsorted(chances, rng.random(trials) * chances[-1])
    return Search(
        labels=np.zeros((3, n_rows), np.int32),
        scores=np.empty((3, n_rows)),
        losses=np.empty(len(partition.sizes)),
        draws=draws,
        noise=rng.random(trials + n_rows),
    )
