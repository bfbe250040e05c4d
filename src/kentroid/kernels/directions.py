"""Rows and centers as directions, for the cosine and correlation metrics."""

import numpy as np

from kentroid.kernels.arrays import Floats
from kentroid.kernels.compiling import inline, kernel, step
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.table import Table, bare_table, strip_at
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    lane_max,
    lane_numbers,
    lane_sum,
    larger,
    nearest_whole,
    store_part,
    strip_of,
    where,
)

# Unit centers are rounded to this grid, so that two that differ only by rounding are seen as twins.
GRID = 2.0**46


@kernel
def measure_directions(table: Table, centered: bool, first: int, last: int, out: Floats) -> None:
    """The preparation that gives each row unit length, after centering it if asked."""
    for row in range(first, last):
        out[row, 0], out[row, 1] = _direction(table, row, centered)


@kernel
def make_units(centers: Floats, centered: bool, units: Floats) -> None:
    for center in range(len(centers)):
        make_unit(centers, center, centered, units)


@step
def make_unit(centers: Floats, center: int, centered: bool, units: Floats) -> bool:
    """Whether the center has a direction. If not, its unit is left at zero."""
    table, columns = bare_table(centers), centers.shape[1]
    shift, factor = _direction(table, center, centered)
    scale = factor * GRID if factor < np.inf else 0.0
    for column in range(0, columns, STRIP):
        values = nearest_whole(_shifted_strip(table, center, column, shift) * scale)
        store_part(units, (center, column), columns - column, values * (1 / GRID))
    return factor < np.inf


@inline
def _direction(table: Table, row: int, centered: bool) -> tuple[float, float]:
    """A shift and a factor, which is infinite or NaN for a row with no direction."""
    columns = table.cells.shape[1]
    # Measured from the first cell, so that a constant row is centered exactly.
    shift = np.float64(table.cells[row, 0]) if centered else 0.0
    unit = length = 1.0
    # Only correlation, and squares that leave float64's range, need this first look.
    for attempt in range(2):
        if centered or attempt:
            total, peak = strip_of(0.0), strip_of(0.0)
            for column in range(0, columns, STRIP):
                values = _shifted_strip(table, row, column, shift)
                total += values
                peak = larger(absolute(values), peak)
            shift += lane_sum(total) / columns if centered else 0.0
            unit = 1.0 / lane_max(peak) if attempt else 1.0
        squares = strip_of(0.0)
        for column in range(0, columns, STRIP):
            values = _shifted_strip(table, row, column, shift) * unit
            squares += values * values
        length = np.sqrt(lane_sum(squares))
        if 1e-140 < length < 1e140:
            break
    return shift, unit / length


@inline
def _shifted_strip(table: Table, row: int, column: int, shift: float) -> Vector:
    values = strip_at(table, row, column)
    return where(lane_numbers(values) < table.cells.shape[1] - column, values - shift, 0.0)
