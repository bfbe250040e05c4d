"""Where a table's rows lie, from a glimpse of some of them."""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Floats
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.table import Table, padded, strip_at
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    lane_max,
    larger,
    load_strip,
    smaller,
    store,
    strip_of,
    where,
)

GLIMPSE_ROWS = 3**4
TYPICAL = 2.0**10  # a frame brings the data to about this size
FAR_FROM_ZERO = 64  # a column this many times its range from zero is summed about its middle


class Frame(NamedTuple):
    """Any frame gives the right labels; a good one, sooner."""

    origin: Floats  # (columns,), padded to whole strips
    unit: float


def frame_of(table: Table) -> tuple[Frame, Floats]:
    """A frame that suits the rows, and an origin for their sums.

    That is zero where it costs no accuracy, so that a mean is just a sum over a count.
    """
    middle, origin = np.empty((2, padded(table.cells.shape[1], STRIP)))
    size = _glimpse(table, np.empty((GLIMPSE_ROWS, STRIP)), middle, origin)
    return Frame(middle, TYPICAL * 2.0 ** -min(max(math.frexp(size)[1], -400), 500)), origin


@kernel
def _glimpse(table: Table, strips: Floats, middles: Floats, origin: Floats) -> float:
    """Finds each column's median of medians of three, and returns half the furthest from one."""
    reaches = sizes = strip_of(0.0)
    for column in range(0, len(middles), STRIP):
        low, high = strip_of(np.inf), strip_of(-np.inf)
        for place in range(GLIMPSE_ROWS):
            # Out of order, so that each three come from far apart.
            row = place * 28 % GLIMPSE_ROWS * len(table.cells) // GLIMPSE_ROWS
            values = strip_at(table, row, column)
            finite = absolute(values) < np.inf
            low = where(finite, smaller(values, low), low)
            high = where(finite, larger(values, high), high)
            store(strips, (place, 0), where(finite, values, 0.0))
        count = GLIMPSE_ROWS
        while count > 1:
            count //= 3
            for place in range(count):
                store(strips, (place, 0), _middle_of_three(strips, 3 * place))
        middle = load_strip(strips, (0, 0))
        reach = larger(larger(high / 2 - middle / 2, middle / 2 - low / 2), 0.0)
        store(middles, column, middle)
        store(origin, column, where(reach < absolute(middle) / (2 * FAR_FROM_ZERO), middle, 0.0))
        reaches, sizes = larger(reach, reaches), larger(absolute(middle), sizes)
    return lane_max(reaches) if lane_max(reaches) else lane_max(sizes)


@inline
def _middle_of_three(strips: Floats, first: int) -> Vector:
    one, two = load_strip(strips, (first, 0)), load_strip(strips, (first + 1, 0))
    return larger(smaller(one, two), smaller(larger(one, two), load_strip(strips, (first + 2, 0))))
