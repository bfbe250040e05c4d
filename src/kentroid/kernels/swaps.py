"""Random swap: disturb the clusters, settle with single-row moves, keep the cheapest."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Floats, Indices, Labels
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.move_rules import Partition, Rule
from kentroid.kernels.moves import move_rows_step, scores_of, tally_step
from kentroid.kernels.norms import fold, score_of
from kentroid.kernels.vectors import at, lane, smaller

SAME_COST = 1e-10
RESTLESSNESS = 0.3
PATIENCE = 5  # a trial ends when this many more passes like its last would not win
# Work is counted in passes over the rows. These are what other things cost beside one.
PASSES_A_TRIAL = 2
VISITS_A_MOVE = 4
OWN, RUNNER_UP, DRAWN, BEST = 0, 1, 2, 2


class Search(NamedTuple):
    # (3, rows): each row's OWN and RUNNER_UP cluster in the solution that trials start from, and
    # its cluster in the BEST so far
    labels: Labels
    scores: Floats  # (3, rows): its score against the first two, and against the DRAWN row
    losses: Floats  # (k,): what it would cost to remove each center, once the drawn row is one
    draws: Indices  # a row for each trial
    noise: Floats  # (trials + rows,) uniform; each trial reads on from its own number


@kernel
def try_swaps(rule: Rule, partition: Partition, search: Search, passes: float) -> float:
    """Spend about `passes` on trials, the first being the partition as it is.

    Returns the total score of the best solution: infinity if the partition had an empty cluster.
    """
    n_rows, k = len(partition.labels), len(partition.sizes)
    best = current = np.inf
    stuck_since = passes
    for trial in range(len(search.draws)):
        total = tally_step(rule, partition)
        passes -= PASSES_A_TRIAL
        # The longer nothing better turns up, the dearer a solution that it will go on from.
        bar = current * (
            1 + RESTLESSNESS * at(search.noise, trial + k) * (stuck_since - passes) / k**3
        )
        while passes > 0 and total < np.inf and abs(total - current) > SAME_COST * total:
            moved, gain = move_rows_step(rule, partition, None, 0, n_rows)
            total -= gain
            passes -= 1 + VISITS_A_MOVE * moved / n_rows
            if moved == 0 or total - PATIENCE * gain > bar:
                break
        if total < bar and abs(total - current) > SAME_COST * total:
            total = tally_step(rule, partition)  # afresh: the gains may have dwarfed what was left
            if total < bar:
                is_best = total < best * (1 - SAME_COST)
                if is_best or total > current:
                    stuck_since = passes
                best, current = total if is_best else best, total
                _adopt(rule, partition, search, is_best)
        if passes <= 0 or best == np.inf:
            break
        if trial % 3 == 2:
            _shake(rule, partition, search, trial)
        else:
            _swap(rule, partition, search, trial)
    return best


@inline
def _adopt(rule: Rule, partition: Partition, search: Search, is_best: bool) -> None:
    for row in range(len(partition.labels)):
        home = search.labels[OWN, row] = at(partition.labels, row)
        if is_best:
            search.labels[BEST, row] = home
        least = np.inf
        for cluster in range(len(partition.sizes)):
            if cluster % STRIP == 0:
                scores = scores_of(rule, partition, row, cluster)
            score = lane(scores, cluster % STRIP)
            if cluster == home:
                search.scores[OWN, row] = score
            elif score < least:
                least, search.labels[RUNNER_UP, row] = score, cluster
        search.scores[RUNNER_UP, row] = least


@inline
def _shake(rule: Rule, partition: Partition, search: Search, trial: int) -> None:
    """Send some rows near a border across it: many optima differ by just a few such rows."""
    labels, scores, _, _, noise = search
    for row in range(len(partition.labels)):
        stretch = 1 + at(noise, trial) * at(noise, trial + row)  # up to twice the distance
        reach = at(scores, (OWN, row)) * score_of(rule.norm, stretch)
        choice = RUNNER_UP if at(scores, (RUNNER_UP, row)) < reach else OWN
        partition.labels[row] = at(labels, (choice, row))


@inline
def _swap(rule: Rule, partition: Partition, search: Search, trial: int) -> None:
    """Move a center, most likely the least missed, onto the drawn row."""
    labels, scores, losses, draws, noise = search
    cells, drawn = partition.cells, at(draws, trial)
    for cluster in range(len(losses)):
        losses[cluster] = 0.0
    for row in range(len(cells)):
        score = 0.0
        for column in range(cells.shape[1]):
            score = fold(rule.norm, score, at(cells, (row, column)) - at(cells, (drawn, column)))
        scores[DRAWN, row] = score
        loss = smaller(score, at(scores, (RUNNER_UP, row))) - smaller(score, at(scores, (OWN, row)))
        losses[at(labels, (OWN, row))] += at(partition.weights, row) * loss
    removed, least = 0, np.inf
    for cluster in range(len(losses)):
        loss = at(losses, cluster) * at(noise, trial + cluster) ** 0.4
        if loss < least:
            removed, least = cluster, loss
    for row in range(len(cells)):
        choice = RUNNER_UP if at(labels, (OWN, row)) == removed else OWN
        joins = at(scores, (DRAWN, row)) < at(scores, (choice, row))
        partition.labels[row] = removed if joins else at(labels, (choice, row))
