"""The tuned scan's second stage: from a group's queue to intervals around the nearest two."""

from typing import Any

import numpy as np

from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import LANES
from kentroid.kernels.norms import Norm, score_of
from kentroid.kernels.scan_state import (
    BEST_HIGH,
    BEST_LOW,
    SECOND_LOW,
    SPARE_BATCHES,
    WORD,
    Groups,
    Scratch,
    queue_start,
)
from kentroid.kernels.screens import (
    CENTERS_AT_ONCE,
    INSIDE,
    estimate,
    fill_tile,
    interval,
)
from kentroid.kernels.table import Table
from kentroid.kernels.vectors import (
    Vector,
    at,
    bits,
    lanes_of,
    larger,
    load,
    reinterpret,
    smaller,
    store,
    where,
)

FARTHEST = 2.0**120  # stands in for the score of a spare slot, whose infinity would breed NaN


@step
def scan_group(
    norm: Norm, table: Table, screen: Any, groups: Groups, scratch: Scratch, group: int
) -> None:
    start = queue_start(scratch, group)
    end = start + scratch.lengths[group]
    scratch.lengths[group] = 0  # the merge counts back up
    if start == end:
        return
    last_row = lanes_of(at(scratch.queues, end - 1))
    for spare in range(SPARE_BATCHES):
        store(scratch.queues, end + spare * LANES, last_row)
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
    Only the lowest one's place is whole.
    """
    best = second = reinterpret(lanes_of(np.float32(FARTHEST)), np.int32)
    for offset in range(0, slots, CENTERS_AT_ONCE):
        scores = estimate(screen, norm, scratch.batch.tile, first + offset)
        for i in range(CENTERS_AT_ONCE):
            store(scratch.estimates, (offset + i, 0), scores[i])
        one, other = _pair_in_order(scores, 0, tag), _pair_in_order(scores, 2, tag)
        lowest, next_lowest = _lowest_two(one, other)
        best, second = _lowest_two((best, second), (lowest | offset, next_lowest))
    return best, second


@inline
def _pair_in_order(scores: tuple[Vector, ...], place: int, tag: int) -> tuple[Vector, Vector]:
    one = reinterpret(scores[place], np.int32) & ~tag | place
    other = reinterpret(scores[place + 1], np.int32) & ~tag | place + 1
    return smaller(one, other), larger(one, other)


@inline
def _lowest_two(one: tuple[Vector, Vector], other: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
    """Of two pairs that are each in order."""
    return smaller(one[0], other[0]), smaller(larger(one[0], other[0]), smaller(one[1], other[1]))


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
