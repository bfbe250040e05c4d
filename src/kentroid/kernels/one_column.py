"""Cut sorted values into runs, at the least squared error plus a penalty for each run.

A run is summarised as (origin, weight, offset, error): its mean is origin + offset, and error is
the weighted squared distance to that mean. Summaries are only ever merged. Differences of prefix
sums would be quicker, but lose every digit of a tight group that lies far from the others.
"""

from typing import NamedTuple, TypeAlias

from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.compiling import inline, kernel, step

Summary: TypeAlias = tuple[float, float, float, float]

PAGE = 8  # atoms


class Atoms(NamedTuple):
    """Sorted, indivisible summaries, indexed so that any run of them takes three merges."""

    single: Floats  # (atoms, 4)
    heads: Floats  # from the start of each atom's page to the atom
    tails: Floats  # from each atom to the end of its page
    # A disjoint sparse table of pages, (levels, pages, 4): level L is divided into stretches of
    # 2**(L + 1) pages, and holds the run from each page to the middle of its stretch.
    spans: Floats
    levels: Indices  # the highest set bit of each number


class Paths(NamedTuple):
    """The dynamic programme. Position p is the cut before atom p."""

    # Penalties are counted apart: a large one added to a small error would erase it.
    error: Floats  # of the best solution for the atoms before each position
    runs: Indices  # in that solution
    previous: Indices  # where the last run of that solution starts
    queue: Indices  # starts that will be the best at some later position
    takeover: Indices  # the first such position for each


@inline
def _read(table: Floats, at: int) -> Summary:
    return table[at, 0], table[at, 1], table[at, 2], table[at, 3]


@step
def _write(table: Floats, at: int, summary: Summary) -> None:
    table[at, 0], table[at, 1], table[at, 2], table[at, 3] = summary


@inline
def _merge(one: Summary, other: Summary) -> Summary:
    weight = one[1] + other[1]
    gap = (other[0] - one[0]) + (other[2] - one[2])
    shift = gap * (other[1] / weight)
    return one[0], weight, one[2] + shift, one[3] + other[3] + one[1] * shift * gap


@step
def _accumulate(parts: Floats, first: int, stop: int, direction: int, runs: Floats) -> None:
    run = _read(parts, first)
    _write(runs, first, run)
    for at in range(first + direction, stop, direction):
        run = _merge(run, _read(parts, at))
        _write(runs, at, run)


@kernel
def index_atoms(atoms: Atoms, forward: int) -> None:
    """Fill the tables. `forward` is 1: as a literal it would compile `_accumulate` twice."""
    n_atoms, n_pages = len(atoms.single), atoms.spans.shape[1]
    pages = atoms.spans[0]
    for page in range(n_pages):
        first, stop = page * PAGE, min(page * PAGE + PAGE, n_atoms)
        _accumulate(atoms.single, first, stop, forward, atoms.heads)
        _accumulate(atoms.single, stop - 1, first - 1, -forward, atoms.tails)
        _write(pages, page, _read(atoms.tails, first))
    for level in range(1, len(atoms.spans)):
        half = 1 << level
        for middle in range(half, n_pages, 2 * half):
            _accumulate(pages, middle, min(middle + half, n_pages), forward, atoms.spans[level])
            _accumulate(pages, middle - 1, middle - half - 1, -forward, atoms.spans[level])


@inline
def _error(atoms: Atoms, start: int, stop: int) -> float:
    low, high = start // PAGE + 1, (stop - 1) // PAGE - 1  # the pages strictly inside
    if low > high + 1:
        run = _read(atoms.single, start)
        for at in range(start + 1, stop):
            run = _merge(run, _read(atoms.single, at))
        return run[3]
    left, right = _read(atoms.tails, start), _read(atoms.heads, stop - 1)
    if low <= high:
        spans = atoms.spans[atoms.levels[low ^ high]]
        left = _merge(left, _read(spans, low))
        if low < high:
            right = _merge(right, _read(spans, high))
    return _merge(left, right)[3]


@kernel
def cheapest_paths(atoms: Atoms, penalty: float, paths: Paths) -> None:
    """Solve every prefix. Once a later start beats an earlier one, it does so from then on."""
    error, runs, previous, queue, takeover = paths
    end = len(error)
    front = back = 0
    error[0], runs[0], queue[0], takeover[0] = 0.0, 0, 0, 1
    for position in range(1, end):
        if front < back and takeover[front + 1] <= position:
            front += 1
        start = previous[position] = queue[front]
        error[position] = error[start] + _error(atoms, start, position)
        runs[position] = runs[start] + 1

        # Find where a run that starts here takes over: gallop from the rival's own takeover,
        # which is usually close, then bisect. A rival beaten from the outset leaves the queue.
        loses, wins, stride = max(takeover[back] - 1, position), end, 1
        while loses + 1 < wins:
            rival, probe = queue[back], min(loses + stride, (loses + wins) // 2)
            ours = error[position] + _error(atoms, position, probe)
            theirs = error[rival] + _error(atoms, rival, probe)
            if theirs - ours <= penalty * (runs[position] - runs[rival]):
                loses, stride = probe, 2 * stride
            elif probe == takeover[back] and back > front:
                back -= 1
                loses, wins, stride = max(takeover[back] - 1, position), probe, 1
            else:
                wins = probe
        if wins < end:
            back += 1
            queue[back], takeover[back] = position, wins


@kernel
def summarise(values: Floats, weights: Floats, edges: Indices, blocks: Floats) -> None:
    """Make an atom of the values between each pair of edges. Its own error is left out."""
    for block in range(len(blocks)):
        origin = values[edges[block]]
        weight = moment = 0.0
        for at in range(edges[block], edges[block + 1]):
            weight += weights[at]
            moment += weights[at] * (values[at] - origin)
        _write(blocks, block, (origin, weight, moment / weight, 0.0))


@kernel
def merge_repeats(values: Floats, weights: Floats) -> int:
    """Pack the distinct sorted values and their weights to the front; returns how many."""
    last = 0
    for at in range(1, len(values)):
        if values[at] == values[last]:
            weights[last] += weights[at]
        else:
            last += 1
            values[last], weights[last] = values[at], weights[at]
    return last + 1
