"""What the stages of the tuned scan hand to one another."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels, Singles
from kentroid.kernels.compiling import inline, step
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.marks import Marks
from kentroid.kernels.memory import array_at
from kentroid.kernels.screens import Batch

WORD = 32  # centers in one word of `Scratch.close`
SPARE_BATCHES = 3  # after each queue: one to fill up its last, and two to fetch ahead

# What a scan finds for a row and a group.
BEST_LOW, BEST_HIGH, SECOND_LOW = 0, 1, 2


class Groups(NamedTuple):
    """The centers, and their layout in slots. Group g holds the `size` slots from g * size.

    With one group, a center's slot is its label.
    """

    centers: Floats  # (k, columns), by label: those of the latest pass, or else of the first
    size: int
    tag: int  # a mask of enough low bits to number a group's slots
    # These three are padded to whole batches.
    label_of_slot: Labels
    group_of_label: Labels
    drift: Singles  # by label: how far each center has moved since the bounds were set
    group_drift: Singles  # (groups,): the most in each group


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
    exact: Floats  # (LANES,): the winners' reference scores, or NaN until one is needed


@step
def scratch_at(address: int, groups: Groups, block: int, columns: int) -> tuple[Scratch, int]:
    """Lay out the scratch for a block of rows with padded `columns`. Returns where it ends too."""
    group_count, batches = len(groups.group_drift), block // LANES
    room = group_count * (batches + SPARE_BATCHES) * LANES
    staged, end = array_at(address, (LANES, columns), np.float32)
    in_order, end = array_at(end, (LANES,), np.int32)
    tile, end = array_at(end, (columns + STRIP, LANES), np.float32)
    queued, end = array_at(end, (batches, group_count + 1), np.int64)
    lengths, end = array_at(end, (group_count,), np.int64)
    queues, end = array_at(end, (room,), np.int32)
    found, end = array_at(end, (3, room), np.float32)
    found_slots, end = array_at(end, (room,), np.int32)
    close, end = array_at(end, ((groups.size + WORD - 1) // WORD, room), np.int32)
    estimates, end = array_at(end, (groups.size, LANES), np.float32)
    spread, end = array_at(end, (group_count, 2, LANES), np.float32)
    spread_slots, end = array_at(end, (group_count + 1, LANES), np.int32)
    exact, end = array_at(end, (LANES,), np.float64)
    batch = Batch(staged, in_order, tile)
    findings = found, found_slots, close, estimates, spread, spread_slots, exact
    return Scratch(batch, queued, lengths, queues, *findings), end


@inline
def queue_start(scratch: Scratch, group: int) -> int:
    return group * (len(scratch.queued) + SPARE_BATCHES) * LANES
