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

from kentroid.kernels.arrays import Array, Floats, Labels, Singles
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import LANES
from kentroid.kernels.marks import Marks
from kentroid.kernels.norms import Norm, length_of, score_of
from kentroid.kernels.screens import (
    CENTERS_AT_ONCE,
    INSIDE,
    UNDERFLOW,
    Batch,
    estimate,
    fill_tile,
    interval,
)
from kentroid.kernels.shuffles import load_spread, look_up, store_packed
from kentroid.kernels.table import Table, fetch_early, reference_score
from kentroid.kernels.vectors import (
    Vector,
    at,
    bits,
    count_bits,
    lane_numbers,
    lanes_of,
    larger,
    load,
    lowest_bit,
    mask_of,
    reinterpret,
    smaller,
    store,
    where,
)

# A float32 result times one of these is past the exact result.
UP = 1 + 2.0**-22
DOWN = 1 - 2.0**-22
FARTHEST = 2.0**120  # stands in for the score of a spare slot, whose infinity would breed NaN
WORD = 32  # centers in one word of `Scratch.close`

# What a scan finds for a row and a group.
BEST_LOW, BEST_HIGH, SECOND_LOW = 0, 1, 2


class Groups(NamedTuple):
    """The centers, and their layout in slots. Group g holds the `size` slots from g * size.

    With one group, a center's slot is its label.
    """

    centers: Floats  # (k, columns), by label
    size: int
    tag: int  # a mask of enough low bits to number a group's slots
    # These three are padded to whole batches.
    label_of_slot: Labels
    group_of_label: Labels
    drift: Singles  # by label: how far each center has moved since the bounds were set
    group_drift: Singles  # (groups, 2): the most in each group, and the next most
    fastest: Labels  # (groups,): the label with that most


class Bounds(NamedTuple):
    """What is known about each row, padded to whole batches. Distances are in the frame."""

    marks: Marks
    upper: Singles  # (rows,)
    lower: Singles  # (batches, groups, LANES)


class Scratch(NamedTuple):
    """One thread's working memory for a block."""

    batch: Batch
    queued: Array  # (batches, groups + 1) int64: bits of the rows queued for each, then for any
    lengths: Array  # (groups,) int64: of the queues
    queues: Labels  # (groups * room,): row numbers
    found: Singles  # (3, groups * room): beside the queues
    found_slots: Labels  # (groups * room,): the best estimate's
    close: Labels  # (words, groups * room): bits of the slots that may beat the best estimate
    estimates: Singles  # (size, LANES)
    spread: Singles  # (groups, 2, LANES): BEST_LOW and SECOND_LOW, back in their rows' lanes
    spread_slots: Labels  # (groups + 1, LANES): likewise, then the winners
    exact: Floats  # (LANES,): the best reference scores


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
) -> tuple[int, int, int, int]:
    """Label the rows in a range that starts on a batch. A row with no finite score gets -1.

    Returns counts of rows moved and left unlabeled, and of pairs estimated and rechecked.
    """
    block = len(scratch.queued) * LANES
    moved = unlabeled = estimated = rechecked = 0
    for start in range(first, last, block):
        stop = min(start + block, last)
        _queue_doubtful_rows(groups, bounds, scratch, start, stop)
        for group in range(len(scratch.lengths)):
            estimated += scratch.lengths[group] * groups.size
            _scan_group(norm, table, screen, groups, scratch, group)
        for row in range(start, stop, LANES):
            if at(scratch.queued, ((row - start) // LANES, len(scratch.lengths))):
                counts = _merge(norm, table, groups, bounds, scratch, row, (row - start) // LANES)
                moved += counts[0]
                unlabeled += counts[1]
                rechecked += counts[2]
    return moved, unlabeled, estimated, rechecked


@kernel
def measure_drift(norm: Norm, new: Table, old: Floats, unit: float, groups: Groups) -> None:
    """Record how far each center has moved in the frame, rounded up."""
    for group in range(len(groups.group_drift)):
        groups.group_drift[group, 0] = groups.group_drift[group, 1] = 0
    for label in range(len(old)):
        length = length_of(norm, reference_score(norm, new, label, old, label))
        drift = groups.drift[label] = np.float32(length * unit * UP + UNDERFLOW)
        group = groups.group_of_label[label]
        most, next_most = groups.group_drift[group, 0], groups.group_drift[group, 1]
        groups.group_drift[group, 0] = larger(drift, most)
        groups.group_drift[group, 1] = larger(smaller(drift, most), next_most)
        if drift > most:
            groups.fastest[group] = label


@inline
def _queue_start(scratch: Scratch, group: int) -> int:
    return group * (len(scratch.queued) + 2) * LANES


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
            most, next_most = at(groups.group_drift, (group, 0)), at(groups.group_drift, (group, 1))
            drift = where(labels == at(groups.fastest, group), lanes_of(next_most), most)
            lower = (load(bounds.lower, (batch, group, 0)) - drift) * DOWN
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
            end = _queue_start(scratch, group) + at(scratch.lengths, group)
            store_packed(scratch.queues, end, chosen, rows)
            scratch.lengths[group] += count_bits(chosen)


@step
def _scan_group(
    norm: Norm, table: Table, screen: Any, groups: Groups, scratch: Scratch, group: int
) -> None:
    start = _queue_start(scratch, group)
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


@inline
def _merge(
    norm: Norm,
    table: Table,
    groups: Groups,
    bounds: Bounds,
    scratch: Scratch,
    row: int,
    local: int,
) -> tuple[int, int, int]:
    """Give a batch its new labels and bounds. Counts rows moved and unlabeled, and rechecks."""
    group_count, batch = len(scratch.lengths), row // LANES
    doubtful = at(scratch.queued, (local, group_count))
    upper = lowest = next_lowest = lanes_of(np.float32(np.inf))
    winner = lanes_of(np.int32(0))
    for group in range(group_count):
        chosen = at(scratch.queued, (local, group))
        if not chosen:
            continue
        position = _queue_start(scratch, group) + at(scratch.lengths, group)
        scratch.lengths[group] += count_bits(chosen)
        scanned = mask_of(chosen)
        low = where(scanned, load_spread(scratch.found, (BEST_LOW, position), chosen), np.inf)
        high = where(scanned, load_spread(scratch.found, (BEST_HIGH, position), chosen), np.inf)
        second = where(scanned, load_spread(scratch.found, (SECOND_LOW, position), chosen), np.inf)
        slot = load_spread(scratch.found_slots, position, chosen)
        store(scratch.spread, (group, 0, 0), low)
        store(scratch.spread, (group, 1, 0), second)
        store(scratch.spread_slots, (group, 0), slot)
        winner = where(high < upper, slot, winner)
        upper = smaller(high, upper)
        next_lowest = smaller(smaller(larger(low, lowest), second), next_lowest)
        lowest = smaller(low, lowest)

    store(scratch.spread_slots, (group_count, 0), winner)
    store(bounds.upper, row, where(mask_of(doubtful), upper, load(bounds.upper, row)))
    rechecked = 0
    unsure = doubtful & bits(next_lowest <= upper)
    if unsure:
        rechecked = _decide_exactly(norm, table, groups, bounds, scratch, row, local, unsure)
        winner = load(scratch.spread_slots, (group_count, 0))

    for group in range(group_count):
        chosen = at(scratch.queued, (local, group))
        if chosen:
            holds_winner = load(scratch.spread_slots, (group, 0)) == winner
            low, second = load(scratch.spread, (group, 0, 0)), load(scratch.spread, (group, 1, 0))
            kept = load(bounds.lower, (batch, group, 0))
            lower = where(mask_of(chosen), where(holds_winner, second, low), kept)
            store(bounds.lower, (batch, group, 0), lower)

    labels = load(bounds.marks.labels, row)
    nearest = winner
    if group_count > 1:
        nearest = where(winner < 0, winner, look_up(groups.label_of_slot, winner))
    store(bounds.marks.labels, row, where(mask_of(doubtful), nearest, labels))
    moved, unlabeled = doubtful & ~bits(nearest == labels), doubtful & bits(nearest < 0)
    if moved:
        bounds.marks.moved[batch] = moved
        store(bounds.marks.previous, row, labels)
    return count_bits(moved), count_bits(unlabeled), rechecked


@step
def _decide_exactly(
    norm: Norm,
    table: Table,
    groups: Groups,
    bounds: Bounds,
    scratch: Scratch,
    row: int,
    local: int,
    unsure: int,
) -> int:
    """Pick the winners of a batch's unsure rows among all centers that the screen left open."""
    group_count = len(scratch.lengths)
    upper, winners = load(bounds.upper, row), scratch.spread_slots
    store(winners, (group_count, 0), where(mask_of(unsure), -1, load(winners, (group_count, 0))))
    store(scratch.exact, 0, lanes_of(np.inf))
    rechecked = tied = 0
    waiting = unsure
    while waiting:  # so that the rows come from memory together, not one after another
        fetch_early(table.cells, row + lowest_bit(waiting))
        waiting &= waiting - 1
    for group in range(group_count):
        chosen = at(scratch.queued, (local, group))
        open_rows = unsure & chosen & bits(load(scratch.spread, (group, 0, 0)) <= upper)
        several = bits(load(scratch.spread, (group, 1, 0)) <= upper)
        first_slot = group * groups.size
        slots = min(groups.size, len(groups.centers) - first_slot)
        while open_rows:
            lane = lowest_bit(open_rows)
            open_rows &= open_rows - 1
            end = _queue_start(scratch, group) + at(scratch.lengths, group)
            position = end - count_bits(chosen >> lane)
            for start in range(0, slots if several >> lane & 1 else 1, WORD):
                if several >> lane & 1:
                    base = first_slot + start
                    close = at(scratch.close, (start // WORD, position)) & ((1 << WORD) - 1)
                else:
                    base, close = at(winners, (group, lane)), 1
                while close:
                    slot = base + lowest_bit(close)
                    close &= close - 1
                    rechecked += 1
                    label = at(groups.label_of_slot, slot)
                    score = reference_score(norm, table, row + lane, groups.centers, label)
                    if score < scratch.exact[lane]:
                        scratch.exact[lane] = score
                        winners[group_count, lane] = slot
                        tied &= ~(1 << lane)
                    elif score == scratch.exact[lane]:
                        tied |= 1 << lane
                        if label < at(groups.label_of_slot, winners[group_count, lane]):
                            winners[group_count, lane] = slot
    bounds.marks.tied[row // LANES] = tied
    return rechecked
