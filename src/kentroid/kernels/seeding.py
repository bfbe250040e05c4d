"""Greedy k-means++ on rows held in float32 tiles."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Floats, Labels, Singles
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import LANES
from kentroid.kernels.norms import Norm
from kentroid.kernels.screens import CENTERS_AT_ONCE, estimate_floats
from kentroid.kernels.team import Team, cancelled, job_of, share, span_of
from kentroid.kernels.vectors import lane_sum, lanes_of, load, smaller, store


class Pool(NamedTuple):
    """The rows that seeds are drawn from, padded to whole batches with rows of no weight."""

    tiles: Singles  # (batches * columns, LANES)
    weights: Singles  # (rows,)
    nearest: Singles  # (rows,): the score against the nearest seed so far
    cumulative: Floats  # (batches,): running total of weight times `nearest`


class Trials(NamedTuple):
    """Scratch for the candidates of one round, padded to whole fours."""

    rows: Labels  # (trials,)
    points: Singles  # (trials, columns)
    nearest: Singles  # (trials, rows): `Pool.nearest`, were this one chosen
    gains: Singles  # (stripes, trials, LANES): in stripes of rows that threads can share


class _Trying(NamedTuple):
    norm: Norm
    pool: Pool
    trials: Trials

    def run(self, worker: int, stripe: int) -> None:
        norm, pool, (_, points, nearer_by_trial, gains) = self
        count, columns = points.shape
        for trial in range(count):
            store(gains, (stripe, trial, 0), lanes_of(np.float32(0)))
        start, stop = span_of(stripe, len(gains), len(pool.cumulative))
        for batch in range(start, stop):
            nearest, weights = load(pool.nearest, batch * LANES), load(pool.weights, batch * LANES)
            for first in range(0, count, CENTERS_AT_ONCE):
                scores = estimate_floats(norm, pool.tiles, batch * columns, columns, points, first)
                for i in range(CENTERS_AT_ONCE):
                    nearer, place = smaller(scores[i], nearest), (stripe, first + i, 0)
                    store(nearer_by_trial, (first + i, batch * LANES), nearer)
                    store(gains, place, load(gains, place) + (nearest - nearer) * weights)


@kernel
def add_seeds(
    team: Team, norm: Norm, pool: Pool, trials: Trials, chances: Floats, seeds: Labels
) -> int:
    """Choose a seed for each row of `chances`, which holds a random number for each candidate.

    Returns how many were chosen: fewer when every row already has a seed on it.
    """
    columns, batches = trials.points.shape[1], len(pool.cumulative)
    job = job_of(_Trying(norm, pool, trials))
    for round_ in range(len(chances)):
        total = 0.0
        for batch in range(batches):
            total += lane_sum(load(pool.weights, batch * LANES) * load(pool.nearest, batch * LANES))
            pool.cumulative[batch] = total
        if total <= 0 or cancelled(team):
            return round_
        for trial in range(chances.shape[1]):
            row = trials.rows[trial] = _draw(pool, chances[round_, trial] * total)
            for column in range(columns):
                trials.points[trial, column] = pool.tiles[
                    row // LANES * columns + column, row % LANES
                ]

        share(team, job, len(trials.gains))
        best, best_gain = 0, -1.0
        for trial in range(chances.shape[1]):
            gain = 0.0
            for stripe in range(len(trials.gains)):
                gain += lane_sum(load(trials.gains, (stripe, trial, 0)))
            if gain > best_gain:
                best, best_gain = trial, gain
        seeds[round_] = trials.rows[best]
        for batch in range(batches):
            store(pool.nearest, batch * LANES, load(trials.nearest, (best, batch * LANES)))
    return len(chances)


@inline
def _draw(pool: Pool, target: float) -> int:
    """The row at which the running total passes `target`; never one that adds nothing to it."""
    low, high = 0, len(pool.cumulative) - 1
    while low < high:
        middle = (low + high) >> 1
        if pool.cumulative[middle] > target:
            high = middle
        else:
            low = middle + 1
    total = pool.cumulative[low - 1] if low else 0.0
    drawn = low * LANES
    for row in range(low * LANES, (low + 1) * LANES):
        cost = pool.weights[row] * pool.nearest[row]
        if cost > 0 and total <= target:
            drawn = row
        total += cost
    return drawn
