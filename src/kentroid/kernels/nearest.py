"""The tuned search for each row's nearest center.

Centers are split into groups of similar ones. Each row keeps an upper bound on the distance to its
own center and, for each group, a lower bound on the distance to the others. A block of rows goes
through three stages, each on whole vectors of rows:

1. `queueing` loosens the bounds by the centers' drift, and queues a row for each group left open.
2. `estimating` scans each group for its queue with a screen.
3. `merging` joins the groups' findings. Where they overlap, the reference distance decides.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats
from kentroid.kernels.atomics import count_up
from kentroid.kernels.cpu import LANES
from kentroid.kernels.estimating import scan_group
from kentroid.kernels.memory import borrow, give_back
from kentroid.kernels.merging import merge_findings
from kentroid.kernels.norms import Norm, length_of
from kentroid.kernels.queueing import UP, clear_bounds, queue_doubtful_rows
from kentroid.kernels.scan_state import (
    Bounds,
    Groups,
    scratch_at,
)
from kentroid.kernels.screens import (
    UNDERFLOW,
    bytes_a_row,
    for_block,
    place_center,
    sum_up_groups,
)
from kentroid.kernels.table import Table, bare_table, reference_score
from kentroid.kernels.team import Team, job_of, share, span_of, tasks_for
from kentroid.kernels.vectors import (
    at,
    lane_numbers,
    lanes_of,
    larger,
    smaller,
    store,
)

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
            clear_bounds(bounds, start, stop)
        queue_doubtful_rows(groups, bounds, scratch, start, stop)
        for group in range(len(scratch.lengths)):
            estimated += scratch.lengths[group] * groups.size
            scan_group(norm, table, screen, groups, scratch, group)
        for local in range((stop - start + LANES - 1) // LANES):
            if at(scratch.queued, (local, len(scratch.lengths))):
                row = start + local * LANES
                found = merge_findings(norm, table, screen, groups, bounds, scratch, row, local)
                moved, unlabeled = moved + found[0], unlabeled + found[1]
                compared, rechecked = compared + found[2], rechecked + found[3]
        for which, count in enumerate((moved, unlabeled, estimated, compared, rechecked)):
            if count:
                count_up(counts, MOVED + which, count)
