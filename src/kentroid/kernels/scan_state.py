"""What the stages of the tuned scan hand to one another."""

from typing import NamedTuple

from kentroid.kernels.arrays import Array, Floats, Labels, Singles
from kentroid.kernels.compiling import inline
from kentroid.kernels.cpu import LANES
from kentroid.kernels.marks import Marks
from kentroid.kernels.screens import Batch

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


@inline
def queue_start(scratch: Scratch, group: int) -> int:
    return group * (len(scratch.queued) + 2) * LANES
