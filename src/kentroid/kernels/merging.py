"""The tuned scan's last stage: from each group's findings to labels and bounds."""

from typing import Any

import numpy as np

from kentroid.kernels.arrays import Floats
from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import LANES
from kentroid.kernels.norms import Norm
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
from kentroid.kernels.screens import compare
from kentroid.kernels.shuffles import load_spread, look_up, store_chosen
from kentroid.kernels.table import Table, reference_score
from kentroid.kernels.vectors import (
    at,
    bits,
    count_bits,
    lanes_of,
    larger,
    load,
    lowest_bit,
    mask_of,
    smaller,
    store,
    where,
)


@inline
def merge_findings(
    norm: Norm,
    table: Table,
    screen: Any,
    groups: Groups,
    bounds: Bounds,
    scratch: Scratch,
    row: int,
    local: int,
) -> tuple[int, int, int, int]:
    """Give a batch its new labels and bounds. The batch is number `local` in its block.

    Counts rows moved and unlabeled, and pairs compared and rechecked.
    """
    group_count, batch = len(scratch.lengths), row // LANES
    doubtful = at(scratch.queued, (local, group_count))
    upper = lowest = next_lowest = lanes_of(np.float32(np.inf))
    winner = lanes_of(np.int32(0))
    for group in range(group_count):
        chosen = at(scratch.queued, (local, group))
        if not chosen:
            continue
        position = queue_start(scratch, group) + at(scratch.lengths, group)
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
    store_chosen(bounds.upper, row, doubtful, upper)
    compared = rechecked = 0
    unsure = doubtful & bits(next_lowest <= upper)
    if unsure:
        compared, rechecked = _decide_exactly(
            norm, table, screen, groups, bounds, scratch, row, local, unsure
        )
        winner = load(scratch.spread_slots, (group_count, 0))

    for group in range(group_count):
        chosen = at(scratch.queued, (local, group))
        if chosen:
            holds_winner = load(scratch.spread_slots, (group, 0)) == winner
            low, second = load(scratch.spread, (group, 0, 0)), load(scratch.spread, (group, 1, 0))
            store_chosen(bounds.lower, (batch, group, 0), chosen, where(holds_winner, second, low))

    labels = load(bounds.marks.labels, row)
    nearest = winner
    if group_count > 1:
        nearest = where(winner < 0, winner, look_up(groups.label_of_slot, winner))
    store_chosen(bounds.marks.labels, row, doubtful, nearest)
    moved, unlabeled = doubtful & ~bits(nearest == labels), doubtful & bits(nearest < 0)
    if moved:
        bounds.marks.moved[batch] = moved
        store(bounds.marks.previous, row, labels)
    return count_bits(moved), count_bits(unlabeled), compared, rechecked


@inline
def _decide_exactly(
    norm: Norm,
    table: Table,
    screen: Any,
    groups: Groups,
    bounds: Bounds,
    scratch: Scratch,
    row: int,
    local: int,
    unsure: int,
) -> tuple[int, int]:
    """Each center that the screen left open for an unsure row challenges its winner so far."""
    group_count = len(scratch.lengths)
    upper, winners = load(bounds.upper, row), scratch.spread_slots
    store_chosen(winners, (group_count, 0), unsure, lanes_of(np.int32(-1)))
    store(scratch.exact, 0, lanes_of(np.inf))
    trusted = bits(upper < np.inf)
    compared = rechecked = tied = 0
    for group in range(group_count):
        chosen = at(scratch.queued, (local, group))
        open_rows = unsure & chosen & bits(load(scratch.spread, (group, 0, 0)) <= upper)
        several = bits(load(scratch.spread, (group, 1, 0)) <= upper)
        end = queue_start(scratch, group) + at(scratch.lengths, group)
        while open_rows:
            lane = lowest_bit(open_rows)
            open_rows &= open_rows - 1
            position = end - count_bits(chosen >> lane)
            slot = at(winners, (group, lane))
            if several >> lane & 1:
                slot = _next_close_slot(groups, scratch, group, position, 0)
            while slot >= 0:
                winner, behind = at(winners, (group_count, lane)), 0.0
                if trusted >> lane & 1:
                    behind = compare(screen, row + lane, slot, winner) if winner >= 0 else -1.0
                    compared += 1
                score = np.nan
                if behind == 0:
                    behind, score = _recheck(
                        norm, table, groups, row + lane, slot, winner, scratch.exact, lane
                    )
                    rechecked += 1
                if behind == 0:
                    tied |= 1 << lane
                    behind = at(groups.label_of_slot, slot) - at(groups.label_of_slot, winner)
                elif behind < 0:
                    tied &= ~(1 << lane)
                if behind < 0:
                    winners[group_count, lane], scratch.exact[lane] = slot, score
                offset = slot + 1 - group * groups.size
                slot = (
                    _next_close_slot(groups, scratch, group, position, offset)
                    if several >> lane & 1
                    else -1
                )
    bounds.marks.tied[row // LANES] = tied
    return compared, rechecked


@inline
def _next_close_slot(
    groups: Groups, scratch: Scratch, group: int, position: int, offset: int
) -> int:
    """The group's first slot from `offset` on that is marked close, or -1."""
    first = group * groups.size
    while offset < min(groups.size, len(groups.centers) - first):
        word = (at(scratch.close, (offset // WORD, position)) & (1 << WORD) - 1) >> offset % WORD
        if word:
            return first + offset + lowest_bit(word)
        offset += WORD - offset % WORD
    return -1


@inline
def _recheck(
    norm: Norm,
    table: Table,
    groups: Groups,
    row: int,
    slot: int,
    winner: int,
    exact: Floats,
    lane: int,
) -> tuple[float, float]:
    """How far a challenger is behind the winner, and its score. NaN if neither has a finite one."""
    if exact[lane] != exact[lane]:
        exact[lane] = _score(norm, table, row, groups.centers, at(groups.label_of_slot, winner))
    score = _score(norm, table, row, groups.centers, at(groups.label_of_slot, slot))
    return score - exact[lane], score


@step
def _score(norm: Norm, table: Table, row: int, centers: Floats, center: int) -> float:
    return reference_score(norm, table, row, centers, center)
