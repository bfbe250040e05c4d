"""The tuned search for each row's nearest center.

Centers are split into groups of similar ones. Each row keeps an upper bound on the distance to its
own center and, for each group, a lower bound on the distance to the others. A block of rows goes
through three stages, each on whole vectors of rows:

1. Loosen the bounds by the centers' drift, and queue a row for each group it cannot rule out.
2. Scan each group for its queue with a screen, which gives intervals around the nearest two.
3. Merge the groups' findings. Where intervals overlap, the reference distance decides.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.atomics import count_up
from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import LANES
from kentroid.kernels.memory import borrow, give_back
from kentroid.kernels.merging import merge_findings
from kentroid.kernels.norms import Norm, length_of, score_of
from kentroid.kernels.scan_state import (
    BEST_HIGH,
    BEST_LOW,
    SECOND_LOW,
    WORD,
    Bounds,
    Groups,
    Scratch,
    queue_start,
    scratch_at,
)
from kentroid.kernels.screens import (
    CENTERS_AT_ONCE,
    INSIDE,
    UNDERFLOW,
    bytes_a_row,
    estimate,
    fill_tile,
    for_block,
    interval,
    place_center,
    sum_up_groups,
)
from kentroid.kernels.shuffles import look_up, store_packed
from kentroid.kernels.table import Table, bare_table, reference_score
from kentroid.kernels.team import Team, job_of, share, span_of, tasks_for
from kentroid.kernels.vectors import (
    Vector,
    at,
    bits,
    count_bits,
    lane_numbers,
    lanes_of,
    larger,
    load,
    reinterpret,
    smaller,
    store,
    where,
)

# A float32 result times one of these is past the exact result.
UP = 1 + 2.0**-22
DOWN = 1 - 2.0**-22
FARTHEST = 2.0**120  # stands in for the score of a spare slot, whose infinity would breed NaN
PLACING_CYCLES = 3  # for a cell of a center

# What a scan counts: its passes; rows in the latest; and pairs that were estimated, compared again
# by the screen, and rechecked by the reference, since the caller last looked.
PASSES, MOVED, UNLABELED, ESTIMATED, COMPARED, RECHECKED = range(6)


class Tuned(NamedTuple):
    screen: Any
    groups: Groups
    bounds: Bounds
    block: int  # rows in one task: whole batches
    counts: Array  # int64, from PASSES to RECHECKED

    def label_rows(self, team: Team, norm: Norm, table: Table, centers: Floats) -> tuple[int, int]:
        screen, groups, _, block, counts = self
        tasks = tasks_for(team, centers.size * PLACING_CYCLES)
        placing = _Centers(norm, screen, groups, bare_table(centers), counts[PASSES] > 0, tasks)
        share(team, job_of(placing), tasks)
        sum_up_groups(screen, len(centers), groups.size)
        for slot in range(len(centers)):
            drift, group = groups.drift[groups.label_of_slot[slot]], slot // groups.size
            most = groups.group_drift[group] if slot % groups.size else drift
            groups.group_drift[group] = larger(drift, most)

        size = scratch_at(0, groups, block, len(screen.frame.origin))[1]
        size += block * bytes_a_row(screen)
        address, loan = borrow(size * team.threads)
        counts[MOVED] = counts[UNLABELED] = 0
        blocks = (len(table.cells) + block - 1) // block
        share(team, job_of(_Blocks(norm, table, self, address, size)), blocks)
        give_back(loan)
        counts[PASSES] += 1
        return counts[MOVED], counts[UNLABELED]


class _Centers(NamedTuple):
    """Records how far each center has moved in the frame, rounded up, and screens the new one."""

    norm: Norm
    screen: Any
    groups: Groups
    new: Table
    drifted: bool  # or else they are still the groups' own
    tasks: int

    def run(self, worker: int, task: int) -> None:
        norm, screen, groups, new, drifted, tasks = self
        first, last = span_of(task, tasks, len(groups.centers))
        for slot in range(first, last):
            label = at(groups.label_of_slot, slot)
            place_center(screen, new, label, slot)
            if not drifted:
                continue
            length = length_of(norm, reference_score(norm, new, label, groups.centers, label))
            groups.drift[label] = np.float32(length * screen.frame.unit * UP + UNDERFLOW)
            for column in range(new.cells.shape[1]):
                groups.centers[np.uint32(label), np.uint32(column)] = at(new.cells, (label, column))


class _Blocks(NamedTuple):
    norm: Norm
    table: Table
    scan: Tuned
    scratch_address: int
    scratch_size: int  # for each worker

    def run(self, worker: int, task: int) -> None:
        norm, table, (screen, groups, bounds, block, counts), address, size = self
        start, columns = task * block, len(screen.frame.origin)
        stop = smaller(start + block, len(table.cells))
        scratch, spare = scratch_at(address + worker * size, groups, block, columns)
        store(scratch.batch.in_order, 0, lane_numbers(lanes_of(np.int32(0))))
        screen = for_block(screen, table, (start, stop), counts[PASSES], scratch.batch, spare)
        moved = unlabeled = estimated = compared = rechecked = 0
        if not counts[PASSES]:
            _clear_bounds(bounds, start, stop)
        _queue_doubtful_rows(groups, bounds, scratch, start, stop)
        for group in range(len(scratch.lengths)):
            estimated += scratch.lengths[group] * groups.size
            _scan_group(norm, table, screen, groups, scratch, group)
        for local in range((stop - start + LANES - 1) // LANES):
            if at(scratch.queued, (local, len(scratch.lengths))):
                row = start + local * LANES
                found = merge_findings(norm, table, screen, groups, bounds, scratch, row, local)
                moved, unlabeled = moved + found[0], unlabeled + found[1]
                compared, rechecked = compared + found[2], rechecked + found[3]
        for which, count in enumerate((moved, unlabeled, estimated, compared, rechecked)):
            if count:
                count_up(counts, MOVED + which, count)


@inline
def _clear_bounds(bounds: Bounds, start: int, stop: int) -> None:
    """Equal bounds rule nothing out. Fresh pages of zeros, read and then written, fault twice."""
    for row in range(start, stop, LANES):
        store(bounds.upper, row, lanes_of(np.float32(0)))
        for group in range(bounds.lower.shape[1]):
            store(bounds.lower, (row // LANES, group, 0), lanes_of(np.float32(0)))


@step
def _queue_doubtful_rows(
    groups: Groups, bounds: Bounds, scratch: Scratch, start: int, stop: int
) -> None:
    group_count = len(scratch.lengths)
    for group in range(group_count):
        scratch.lengths[group] = 0
    for row in range(start, stop, LANES):
        batch, local = row // LANES, (row - start) // LANES
        labels = load(bounds.marks.labels, row)
        upper = (load(bounds.upper, row) + look_up(groups.drift, labels)) * UP
        store(bounds.upper, row, upper)
        rows = lane_numbers(upper) + row
        real = bits(rows < stop)
        doubtful = 0
        for group in range(group_count):
            lower = (load(bounds.lower, (batch, group, 0)) - at(groups.group_drift, group)) * DOWN
            store(bounds.lower, (batch, group, 0), lower)
            failed = real & ~bits(upper < lower)
            scratch.queued[local, group] = failed
            doubtful |= failed
        scratch.queued[local, group_count] = doubtful
        bounds.marks.tied[batch] = bounds.marks.moved[batch] = 0
        if not doubtful:
            continue
        # A doubtful row needs its own group too, for the distance to its own center.
        own_group = lanes_of(np.int32(0))
        if group_count > 1:
            own_group = look_up(groups.group_of_label, labels)
        for group in range(group_count):
            chosen = at(scratch.queued, (local, group)) | (doubtful & bits(own_group == group))
            scratch.queued[local, group] = chosen
            end = queue_start(scratch, group) + at(scratch.lengths, group)
            store_packed(scratch.queues, end, chosen, rows)
            scratch.lengths[group] += count_bits(chosen)


@step
def _scan_group(
    norm: Norm, table: Table, screen: Any, groups: Groups, scratch: Scratch, group: int
) -> None:
    start = queue_start(scratch, group)
    end = start + scratch.lengths[group]
    scratch.lengths[group] = 0  # the merge counts back up
    if start == end:
        return
    last_row = lanes_of(at(scratch.queues, end - 1))
    store(scratch.queues, end, last_row)
    store(scratch.queues, end + LANES, last_row)
    first_slot = group * groups.size
    slots = min(groups.size, len(groups.centers) - first_slot)
    lost = (groups.tag + 4) * 2.0**-23
    for position in range(start, end, LANES):
        length, radius = fill_tile(screen, norm, table, scratch.queues, position, scratch.batch)
        best, second = _best_two(norm, screen, scratch, first_slot, slots, groups.tag)
        store(scratch.found_slots, position, (best & groups.tag) + first_slot)
        best, second = _score_in(best, groups.tag), _score_in(second, groups.tag)
        best_low, best_high = interval(screen, norm, group, length, radius, best, lost)
        best_high = where(length + best_high < INSIDE, best_high, np.inf)
        second_low = interval(screen, norm, group, length, radius, second, lost)[0]
        store(scratch.found, (BEST_LOW, position), best_low)
        store(scratch.found, (BEST_HIGH, position), best_high)
        store(scratch.found, (SECOND_LOW, position), second_low)
        if bits(second_low <= best_high):
            reach = interval(screen, norm, group, length, radius, score_of(norm, best_high), lost)
            _mark_close_slots(scratch, position, slots, score_of(norm, reach[1]))


@inline
def _best_two(
    norm: Norm, screen: Any, scratch: Scratch, first: int, slots: int, tag: int
) -> tuple[Vector, Vector]:
    """The tile's two lowest keys: estimates with their place in the group in the `tag` bits.

    Keys are compared as integers, which sort as positive floats do, and take the place along.
    """
    best = second = reinterpret(lanes_of(np.float32(FARTHEST)), np.int32)
    place = lanes_of(np.int32(0))
    for offset in range(0, slots, CENTERS_AT_ONCE):
        scores = estimate(screen, norm, scratch.batch.tile, first + offset)
        for i in range(CENTERS_AT_ONCE):
            store(scratch.estimates, (offset + i, 0), scores[i])
            key = reinterpret(scores[i], np.int32) & ~tag | place
            best, second = smaller(key, best), smaller(larger(key, best), second)
            place += 1
    return best, second


@inline
def _score_in(key: Vector, tag: int) -> Vector:
    return reinterpret(larger(key, 0) & ~tag, np.float32)


@inline
def _mark_close_slots(scratch: Scratch, position: int, slots: int, limit: Vector) -> None:
    for start in range(0, slots, WORD):
        word = lanes_of(np.int32(0))
        for bit in range(min(WORD, slots - start)):
            far = limit < load(scratch.estimates, (start + bit, 0))
            word = where(far, word, word | (1 << bit))
        store(scratch.close, (start // WORD, position), word)
