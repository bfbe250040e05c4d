"""A search for a lower cost that suits any metric and size: Fritzke's breathing k-means.

Each breath adds centers where the cost is, lets Lloyd's algorithm settle, takes as many away where
they are least missed, and settles again. A breath that gains nothing makes the next one shallower.
"""

from typing import NamedTuple

import numpy as np

from kentroid.engine.mergers import merger_prices, promise
from kentroid.engine.metrics import Rule
from kentroid.engine.rows import Rows
from kentroid.engine.runs import descend
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.iterating import Pace

# Shares of one cluster's cost: what a breath must save, and what an iteration must to go on.
WORTHWHILE = 0.01
ROUGHLY_SETTLED = 0.02
SETTLED = 0.0005
MOST_ITERATIONS = 40
STRETCH = 1.8
SHALLOW = 5  # once breaths are no deeper than this, their depth is drawn at random
DEEPEST = 64
MOST_FINALISTS = 3
DIFFERENT = 0.03  # the share of the weight by which two solutions' sizes must differ
NUDGE = 0.1
MOST_BLUR = 0.7  # the spread of its logarithm


class State(NamedTuple):
    centers: Floats
    cost: float
    sizes: Array  # ascending: tells one solution from another, however they are numbered
    iterations: int  # that it took


class Burden(NamedTuple):
    """Who bears a state's cost."""

    rows: Indices  # by cluster
    running: Floats  # the running total of their weighted costs
    clusters: Array  # each one's cost
    promise: float  # the share of the patience that they deserve


def breathe(
    rows: Rows,
    centers: Floats,
    iterations: float,
    patience: float,
    doubt: float,
    rng: np.random.Generator,
) -> list[Floats]:
    """The cheapest centers found within about `iterations`, or `patience` failures in a row.

    Then any different ones whose cost is within the share `doubt` of theirs.
    """
    k, depth, failures = len(centers), len(centers) // 8, 0
    best = _settle(rows, centers, SETTLED)
    if len(best.centers) < k:  # the sample has too few distinct rows to say anything
        return []
    burden, finalists = _burden(rows, best.centers), [best]
    while iterations > 0 and failures < patience * burden.promise:
        if depth > SHALLOW:
            count = depth
        elif failures % 5 == 0:  # even a cheap cluster may be two groups, so try them all
            count = min(k, DEEPEST)
        else:
            count = int(rng.integers(1, min(SHALLOW, k) + 1))
        grown = _with_more(rows, best.centers, burden, count, failures, rng)
        inhaled = _settle(rows, grown, ROUGHLY_SETTLED * count)
        shrunk = _with_fewer(rows, inhaled.centers, k, failures if count <= SHALLOW else 0, rng)
        exhaled = _settle(rows, shrunk, SETTLED * count, best.cost * (1 + doubt))
        iterations -= inhaled.iterations + exhaled.iterations + 2
        gain = (best.cost - exhaled.cost) * k / best.cost
        if len(exhaled.centers) == k:
            finalists = _best_different([*finalists, exhaled], doubt)
        if finalists[0] is not best:
            best, burden = exhaled, _burden(rows, exhaled.centers)
        if gain > WORTHWHILE * min(count, max(depth, SHALLOW)):
            failures = 0
        elif depth > SHALLOW:
            depth //= 2
        else:
            failures += 1
    return [state.centers for state in finalists]


def _best_different(states: list[State], doubt: float) -> list[State]:
    best, *others = sorted(states, key=lambda state: state.cost)
    kept = [best]
    for state in others:
        gaps = [np.abs(state.sizes - other.sizes).sum() / state.sizes.sum() for other in kept]
        if state.cost < best.cost * (1 + doubt) and min(gaps) > DIFFERENT:
            kept.append(state)
    return kept[:MOST_FINALISTS]


def polish(rows: Rows, finalists: list[Floats]) -> Floats:
    """The best of the centers found on a sample, brought nearly to rest on all the rows."""
    best = _settle(rows, finalists[0], SETTLED)
    for centers in finalists[1:]:
        best = min(best, _settle(rows, centers, SETTLED, best.cost), key=lambda state: state.cost)
    return best.centers


def _settle(rows: Rows, centers: Floats, share: float, goal: float = np.inf) -> State:
    """Iterate while it pays, and while the goal is within reach at the present pace."""
    # On sparse rows, stretching the centers takes longer than the iterations that it saves.
    pays = rows.descends and rows.cells_a_row >= rows.n_columns
    stretch = STRETCH if pays and rows.metric.rule is not Rule.MEDIAN else 1.0
    pace = Pace(MOST_ITERATIONS, 0.0, share / len(centers), float(goal), stretch)
    step, history, _, _ = descend(rows, centers, pace)
    return State(step.centers, history[-1].cost, np.sort(rows.sizes()), len(history))


def _burden(rows: Rows, centers: Floats) -> Burden:
    labels = rows.labels.clip(0)  # a row with no label has no cost
    costs = rows.row_costs(centers) * (1.0 if rows.weights is None else rows.weights)
    order = np.argsort(labels.astype(np.min_scalar_type(len(centers))), kind="stable")
    clusters = np.bincount(labels, costs, len(centers))
    deserved = promise(rows, centers, rows.sizes(), clusters)
    return Burden(order, costs[order].cumsum(), clusters, deserved)


def _shaken(values: Floats, failures: int, rng: np.random.Generator) -> Floats:
    """Values blurred more with each failure, so that a breath is not tried twice."""
    return values * rng.lognormal(0, min(0.02 + 0.3 * failures, MOST_BLUR), len(values))


def _with_more(
    rows: Rows, centers: Floats, burden: Burden, count: int, failures: int, rng: np.random.Generator
) -> Floats:
    """Split the costliest clusters, each towards one of its rows, drawn by cost."""
    split = np.argsort(-_shaken(burden.clusters, failures, rng))[:count]
    split = split[burden.clusters[split] > 0]
    targets = burden.clusters.cumsum()[split] - burden.clusters[split] * rng.random(len(split))
    drawn = burden.rows.take(np.searchsorted(burden.running, targets), mode="clip")
    towards = rows.take(drawn) - centers[split]
    # A nudge halves a cluster; a jump all the way can pick off a remote corner of it.
    reach = 1.0 if failures and rng.random() < 0.5 else NUDGE
    return np.concatenate([centers, centers[split] + reach * towards])


def _with_fewer(
    rows: Rows, centers: Floats, k: int, failures: int, rng: np.random.Generator
) -> Floats:
    """Merge the pairs of clusters that are cheapest to merge, a few at a time."""
    centers, weights = centers.copy(), rows.sizes().astype(np.float64)
    while len(centers) > k:
        partners, prices = _cheapest_mergers(rows, centers, weights)
        wanted = min(len(centers) - k, len(centers) // 6 + 1)
        kept, merged = np.ones(len(centers), bool), set[int]()
        for one in np.argsort(_shaken(prices, failures, rng))[: 2 * wanted].tolist():
            other = partners[one]
            if len(merged) < 2 * wanted and merged.isdisjoint((one, other)):
                merged.update((one, other))
                weights[other] += weights[one]
                centers[other] += weights[one] / weights[other] * (centers[one] - centers[other])
                kept[one] = False
        centers, weights = centers[kept], weights[kept]
    return centers


def _cheapest_mergers(rows: Rows, centers: Floats, weights: Floats) -> tuple[Indices, Floats]:
    """Each cluster's best partner, and Ward's price for merging with it."""
    blocks = merger_prices(rows, centers, weights)
    partners, prices = zip(*((each.argmin(1), each.min(1)) for each in blocks), strict=True)
    return np.concatenate(partners), np.concatenate(prices)
