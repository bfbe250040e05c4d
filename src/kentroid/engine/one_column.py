"""The global optimum of Euclidean k-means on one column, in linear memory.

Optimal clusters are runs of the sorted values. With a penalty for each run, one pass of dynamic
programming finds the best cuts, and some penalty gives exactly k runs (Aggarwal, Schieber and
Tokuyama, 1994). The passes work on blocks of values, and a block is divided only while a lower
bound leaves it possible that an optimal cut lies inside.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.one_column import (
    PAGE,
    Atoms,
    Paths,
    cheapest_paths,
    index_atoms,
    merge_repeats,
    summarise,
)

LIMIT = 10**9  # distinct values × k

_ORIGIN, _WEIGHT, _OFFSET = range(3)
_PARTS = 8  # into which a block is divided


class _Cuts(NamedTuple):
    positions: Indices  # from 0 to the number of atoms
    error: float

    @property
    def runs(self) -> int:
        return len(self.positions) - 1


def optimal_centers(values: Array, weights: Array | None, k: int) -> Floats | None:
    """The k centers of least cost, ascending, or None if distinct values × k is past `LIMIT`.

    There are fewer centers if fewer distinct values have any weight.
    """
    values, weights = _distinct(values, weights)
    k = min(k, len(values))
    if len(values) * k > LIMIT:
        return None
    # A power of two changes no digit, and this one leaves squares the most room at both ends.
    exponent = 400 - np.frexp(max(-values[0], values[-1]))[1]
    np.ldexp(values, exponent, out=values)
    clusters = _blocks(values, weights, _optimal_edges(values, weights, k))
    return np.ldexp(clusters[:, _ORIGIN] + clusters[:, _OFFSET], -exponent)


def _distinct(values: Array, weights: Array | None) -> tuple[Floats, Floats]:
    """Ascending values, each with its total weight: new arrays, without the weightless."""
    if weights is None:
        values, weights = np.sort(values), np.ones(len(values))
    else:
        counted = np.flatnonzero(weights)
        order = counted[np.argsort(values[counted])]
        values = values[order]
        weights = np.ldexp(weights[order], -np.frexp(weights.max())[1], dtype=np.float64)
    values = values.astype(np.float64, copy=False)
    n_distinct = merge_repeats(values, weights)
    return values[:n_distinct], weights[:n_distinct]


def _blocks(values: Floats, weights: Floats, edges: Indices) -> Floats:
    blocks = np.empty((len(edges) - 1, 4))
    summarise(values, weights, edges, blocks)
    return blocks


def _optimal_edges(values: Floats, weights: Floats, k: int) -> Indices:
    n_values = len(values)
    n_blocks = n_values if n_values <= 1000 + 32 * k else 200 + 8 * k
    edges = np.arange(n_blocks + 1) * n_values // n_blocks
    undecided = np.ones(n_blocks, bool)  # an optimal cut may lie inside
    penalty = None
    while True:
        blocks = _blocks(values, weights, edges)
        cuts, penalty = _cut_into(blocks, k, penalty)
        widths = values[edges[1:] - 1] - blocks[:, _ORIGIN]
        undecided &= widths > 0
        if undecided.any():
            undecided[undecided] = _may_beat(cuts, penalty, blocks, widths, undecided)
        if not undecided.any():
            return edges[cuts.positions]

        # The widest blocks go first: one that hides an outlier spoils the bounds of all the rest.
        looseness = np.where(undecided, blocks[:, _WEIGHT] * widths**2, 0.0)
        divided = np.flatnonzero(undecided & (looseness >= looseness.max() / _PARTS**3))[:, None]
        marks = values[edges[divided]] + widths[divided] * (np.arange(1, _PARTS) / _PARTS)
        inner = np.searchsorted(values, marks).clip(edges[divided] + 1, edges[divided + 1] - 1)
        finer = np.sort(np.append(edges, inner))
        finer = finer[np.diff(finer, prepend=-1) > 0]
        undecided = undecided[np.searchsorted(edges, finer[:-1], "right") - 1]
        edges = finer


def _may_beat(cuts: _Cuts, penalty: float, blocks: Floats, widths: Floats, asked: Array) -> Array:
    """For each block asked about, whether a solution that cuts through it could be cheaper.

    Moving a block's weight out to its two ends, keeping its mean, adds a known error to every
    solution that leaves the block whole, and no more than that to any other. So the cheapest path
    through the gap between those two ends is a lower bound.
    """
    weight, width = blocks[asked, _WEIGHT], widths[asked]
    upper_share = (blocks[asked, _OFFSET] / width).clip(2.0**-52, 1 - 2.0**-52)
    gaps = np.cumsum(1 + asked)[asked] - 1
    ends = np.repeat(blocks, 1 + asked, axis=0)
    ends[gaps - 1, _WEIGHT], ends[gaps - 1, _OFFSET] = weight * (1 - upper_share), 0.0
    ends[gaps, _WEIGHT], ends[gaps, _OFFSET] = weight * upper_share, width
    added = np.sum(weight * upper_share * (1 - upper_share) * width**2)

    before, after = (_solve(_indexed(atoms), penalty) for atoms in (ends, ends[::-1].copy()))
    error = before.error[gaps] + after.error[len(ends) - gaps]
    runs = before.runs[gaps] + after.runs[len(ends) - gaps]
    return error + penalty * (runs - cuts.runs) <= (cuts.error + added) * (1 + 1e-12)


def _cut_into(blocks: Floats, k: int, penalty: float | None) -> tuple[_Cuts, float]:
    """The best k runs of whole blocks, and a penalty under which no other count is better."""
    atoms = _indexed(blocks)
    fewer = _with_error(blocks, np.array([0, len(blocks)]))
    more = _Cuts(np.arange(len(blocks) + 1), 0.0)
    if k == more.runs:
        return more, 0.0
    if k == 1:
        return fewer, fewer.error
    # Error tends to fall as 1/k², so the penalty as 1/k³. Where that guess gains nothing, the
    # slope between the nearest two solutions finds one between them, or shows that they tie.
    guess = 4 * fewer.error / k**3 if penalty is None else penalty
    guessing = True
    while True:
        penalty = guess if guessing else (fewer.error - more.error) / (more.runs - fewer.runs)
        found = _with_error(blocks, _trace_back(_solve(atoms, penalty)))
        if found.runs == k:
            return found, penalty
        if fewer.runs < found.runs < more.runs:
            fewer, more = (found, more) if found.runs < k else (fewer, found)
            guess = min(penalty * (found.runs / k) ** 3, 4 * fewer.error / k)
            guessing = more.runs - fewer.runs > 3
        elif guessing:
            guessing = False
        else:
            return _with_error(blocks, _splice(fewer.positions, more.positions, k)), penalty


def _splice(fewer: Indices, more: Indices, k: int) -> Indices:
    """From two solutions that tie, one with k runs: cross where a run nests in the other's."""
    extra = k + 1 - len(fewer)
    crossing = 1 + np.argmax(more[extra + 1 : k + 1] <= fewer[1:])
    return np.concatenate([more[: crossing + extra], fewer[crossing:]])


def _indexed(blocks: Floats) -> Atoms:
    n_pages = -(-len(blocks) // PAGE)
    n_levels = n_pages.bit_length()
    levels = np.frexp(np.arange(1 << n_levels) | 1)[1].astype(np.intp) - 1
    heads, tails = np.empty((2, *blocks.shape))
    atoms = Atoms(blocks, heads, tails, np.empty((n_levels, n_pages, 4)), levels)
    index_atoms(atoms, 1)
    return atoms


def _solve(atoms: Atoms, penalty: float) -> Paths:
    n_positions = len(atoms.single) + 1
    paths = Paths(np.empty(n_positions), *np.empty((4, n_positions), np.intp))
    cheapest_paths(atoms, penalty, paths)
    return paths


def _trace_back(paths: Paths) -> Indices:
    positions = [len(paths.previous) - 1]
    while positions[-1]:
        positions.append(paths.previous[positions[-1]])
    return np.array(positions[::-1])


def _with_error(blocks: Floats, positions: Indices) -> _Cuts:
    starts, lengths = positions[:-1], positions[1:] - positions[:-1]
    origins, weights = blocks[:, _ORIGIN], blocks[:, _WEIGHT]
    offsets = origins - origins[starts].repeat(lengths) + blocks[:, _OFFSET]
    means = np.add.reduceat(weights * offsets, starts) / np.add.reduceat(weights, starts)
    return _Cuts(positions, float(np.sum(weights * (offsets - means.repeat(lengths)) ** 2)))
