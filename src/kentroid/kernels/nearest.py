"""The tuned search for each row's nearest center.

Centers are split into groups of similar ones. Each row keeps an upper bound on the distance to its
own center and, for each group, a lower bound on the distance to the others. A block of rows goes
through three stages, each on whole vectors of rows:

1. Loosen the bounds by the centers' drift, and queue a row for each group it cannot rule out.
2. Scan each group for its queue with a screen, which gives intervals around the nearest two.
3. Merge the groups' findings. Where intervals overlap, the reference distance decides.
"""

from typing import Any

import numpy as np

from kentroid.kernels.arrays import Floats
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import LANES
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
)
from kentroid.kernels.screens import (
    CENTERS_AT_ONCE,
    INSIDE,
    UNDERFLOW,
    estimate,
    fill_tile,
    interval,
)
from kentroid.kernels.shuffles import look_up, store_packed
from kentroid.kernels.table import Table, reference_score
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


@kernel
def assign_rows(
    norm: Norm,
    table: Table,
    screen: Any,
    groups: Groups,
    bounds: Bounds,
    scratch: Scratch,
    first: int,
    last: int,
) -> tuple[int, int, int, int, int]:
    """Label the rows in a range that starts on a batch. A row with no finite score gets -1.

    Returns counts of rows moved and left unlabeled, and of pairs estimated, compared again by
    the screen, and rechecked by the reference.
    """
    block = len(scratch.queued) * LANES
    moved = unlabeled = estimated = compared = rechecked = 0
    for start in range(first, last, block):
        stop = min(start + block, last)
        _queue_doubtful_rows(groups, bounds, scratch, start, stop)
        for group in range(len(scratch.lengths)):
            estimated += scratch.lengths[group] * groups.size
            _scan_group(norm, table, screen, groups, scratch, group)
        for local in range((stop - start + LANES - 1) // LANES):
            if at(scratch.queued, (local, len(scratch.lengths))):
                row = start + local * LANES
                counts = merge_findings(norm, table, screen, groups, bounds, scratch, row, local)
                moved, unlabeled = moved + counts[0], unlabeled + counts[1]
                compared, rechecked = compared + counts[2], rechecked + counts[3]
    return moved, unlabeled, estimated, compared, rechecked


@kernel
def measure_drift(norm: Norm, new: Table, old: Floats, unit: float, groups: Groups) -> None:
    """Record how far each center has moved in the frame, rounded up."""
    for group in range(len(groups.group_drift)):
        groups.group_drift[group] = 0
    for label in range(len(old)):
        length = length_of(norm, reference_score(norm, new, label, old, label))
        drift = groups.drift[label] = np.float32(length * unit * UP + UNDERFLOW)
        group = groups.group_of_label[label]
        groups.group_drift[group] = larger(drift, groups.group_drift[group])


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
    share = (groups.tag + 4) * 2.0**-23
    for position in range(start, end, LANES):
        length, radius = fill_tile(screen, norm, table, scratch.queues, position, scratch.batch)
        best, second = _best_two(norm, screen, scratch, first_slot, slots, groups.tag)
        store(scratch.found_slots, position, (best & groups.tag) + first_slot)
        best, second = _score_in(best, groups.tag), _score_in(second, groups.tag)
        best_low, best_high = interval(screen, norm, group, length, radius, best, share)
        best_high = where(length + best_high < INSIDE, best_high, np.inf)
        second_low = interval(screen, norm, group, length, radius, second, share)[0]
        store(scratch.found, (BEST_LOW, position), best_low)
        store(scratch.found, (BEST_HIGH, position), best_high)
        store(scratch.found, (SECOND_LOW, position), second_low)
        if bits(second_low <= best_high):
            reach = interval(screen, norm, group, length, radius, score_of(norm, best_high), share)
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
