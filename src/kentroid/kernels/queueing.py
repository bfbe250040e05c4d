"""The tuned scan's first stage: from each row's bounds to the groups that it needs."""

import numpy as np

from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import LANES
from kentroid.kernels.marks import ROWS_AHEAD, fetch_batch
from kentroid.kernels.scan_state import (
    Bounds,
    Groups,
    Scratch,
    queue_start,
)
from kentroid.kernels.shuffles import look_up, store_packed
from kentroid.kernels.vectors import (
    at,
    bits,
    cells_a_line,
    count_bits,
    lane_numbers,
    lanes_of,
    load,
    prefetch,
    store,
)

# A float32 result times one of these is past the exact result.
UP = 1 + 2.0**-22
DOWN = 1 - 2.0**-22


@inline
def clear_bounds(bounds: Bounds, start: int, stop: int) -> None:
    """Equal bounds rule nothing out. Fresh pages of zeros, read and then written, fault twice."""
    for row in range(start, stop, LANES):
        store(bounds.upper, row, lanes_of(np.float32(0)))
        for group in range(bounds.lower.shape[1]):
            store(bounds.lower, (row // LANES, group, 0), lanes_of(np.float32(0)))


@step
def queue_doubtful_rows(
    groups: Groups, bounds: Bounds, scratch: Scratch, start: int, stop: int
) -> None:
    group_count = len(scratch.lengths)
    for group in range(group_count):
        scratch.lengths[group] = 0
    for row in range(start, stop, LANES):
        batch, local = row // LANES, (row - start) // LANES
        fetch_batch(bounds.marks.labels, row + ROWS_AHEAD)
        fetch_batch(bounds.upper, row + ROWS_AHEAD)
        labels = load(bounds.marks.labels, row)
        upper = (load(bounds.upper, row) + look_up(groups.drift, labels)) * UP
        store(bounds.upper, row, upper)
        rows = lane_numbers(upper) + row
        real = bits(rows < stop)
        doubtful = 0
        for group in range(group_count):
            for lane in range(0, LANES, cells_a_line(bounds.lower)):
                prefetch(bounds.lower, (batch + ROWS_AHEAD // LANES, group, lane))
            lower = (load(bounds.lower, (batch, group, 0)) - at(groups.group_drift, group)) * DOWN
            store(bounds.lower, (batch, group, 0), lower)
            failed = real & ~bits(upper < lower)
            scratch.queued[local, group] = failed
            doubtful |= failed
        scratch.queued[local, group_count] = doubtful
        bounds.marks.tied[batch] = bounds.marks.moved[batch] = 0
        if not doubtful:
            continue
        fetch_batch(bounds.marks.previous, row)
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
