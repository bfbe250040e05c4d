"""Kernels that use the reference distance alone."""

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.marks import Marks
from kentroid.kernels.norms import Norm
from kentroid.kernels.table import Table, reference_score, strip_at, weight_of
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    at,
    lane_max,
    lane_numbers,
    lane_sum,
    larger,
    smaller,
    strip_of,
    where,
)


@kernel
def assign_plainly(norm: Norm, table: Table, centers: Floats, marks: Marks) -> tuple[int, int]:
    """What `nearest.assign_rows` does, with no bounds or screen: quicker on very few rows."""
    moved = unlabeled = 0
    for row in range(len(table.cells)):
        best, second, nearest = np.inf, np.inf, -1
        for center in range(len(centers)):
            score = reference_score(norm, table, row, centers, center)
            nearest = center if score < best else nearest
            second = smaller(larger(best, score), second)
            best = smaller(score, best)
        batch, lane, changed = row // LANES, row % LANES, nearest != marks.labels[row]
        if lane == 0:
            marks.moved[batch] = marks.tied[batch] = 0
        marks.moved[batch] |= changed << lane
        marks.tied[batch] |= (best == second) << lane
        marks.previous[row] = marks.labels[row]
        marks.labels[row] = nearest
        moved += changed
        unlabeled += nearest < 0
    return moved, unlabeled


@kernel
def score_all_pairs(
    norm: Norm, table: Table, centers: Floats, first: int, last: int, scores: Floats
) -> None:
    """scores[row - first, center], for each row in the range."""
    for row in range(first, last):
        for center in range(len(centers)):
            scores[row - first, center] = reference_score(norm, table, row, centers, center)


@kernel
def score_own_centers(
    norm: Norm,
    table: Table,
    centers: Floats,
    labels: Labels,
    first: int,
    last: int,
    cluster_scores: Floats,
    row_scores: Floats,
) -> None:
    """Each cluster's weighted score and, unless `row_scores` is empty, each row's own.

    With no labels, every row is scored against center 0.
    """
    for row in range(first, last):
        label = at(labels, row) if len(labels) else 0
        if label >= 0:
            score = reference_score(norm, table, row, centers, label)
            if table.gaps and score != score:
                continue
            cluster_scores[label] += weight_of(table, row) * score
            if len(row_scores):
                row_scores[row] = score


@kernel
def measure_directions(table: Table, centered: bool, first: int, last: int, out: Array) -> None:
    """The preparation that gives each row unit length, after centering it if asked.

    A row with no direction gets an infinite or NaN factor.
    """
    columns = table.cells.shape[1]
    for row in range(first, last):
        # Measured from the first cell, so that a constant row is centered exactly.
        shift = np.float64(table.cells[row, 0]) if centered else 0.0
        unit = 1.0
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
        out[row, 0] = shift
        out[row, 1] = unit / length


@inline
def _shifted_strip(table: Table, row: int, column: int, shift: float) -> Vector:
    values = strip_at(table, row, column)
    return where(lane_numbers(values) < table.cells.shape[1] - column, values - shift, 0.0)
