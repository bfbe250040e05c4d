"""Sparse rows as kernels see them."""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.team import Team, job_of, share, span_of
from kentroid.kernels.vectors import at

MALFORMED = -1


class Matrix(NamedTuple):
    """Compressed rows. A row's columns may be in any order, but none comes twice."""

    starts: Array  # (rows + 1,) int32, or int64 if the cells are too many
    columns: Labels
    values: Array  # float32 or float64
    factors: Floats  # (rows,): what a row is multiplied by before it is used; or empty
    squares: Floats  # (rows,): of the row so multiplied


@inline
def factor_of(matrix: Matrix, row: int) -> float:
    return at(matrix.factors, row) if len(matrix.factors) else 1.0


@inline
def value_at(matrix: Matrix, entry: int) -> float:
    return np.float64(at(matrix.values, entry))


@kernel
def share_out(team: Team, plan: Any) -> None:
    """Run each of the plan's `tasks`."""
    share(team, job_of(plan), plan.tasks)


class Inspection(NamedTuple):
    """Fills in the rows' squares."""

    tasks: int
    matrix: Matrix
    last_seen: Array  # (workers, columns) uint32 zeros: one more than the last row with each
    repeats: Indices  # (tasks,): cells that repeat a column of their row; or MALFORMED

    def run(self, worker: int, task: int) -> None:
        matrix, last_seen, repeats = self.matrix, self.last_seen[worker], 0
        first, last = span_of(task, self.tasks, len(matrix.squares))
        self.repeats[task] = MALFORMED
        for row in range(first, last):
            start, stop, total = at(matrix.starts, row), at(matrix.starts, row + 1), 0.0
            if not 0 <= start <= stop <= len(matrix.columns):
                return
            for entry in range(start, stop):
                column = np.uint32(at(matrix.columns, entry))
                if column >= len(last_seen):
                    return
                repeats += last_seen[column] == np.uint32(row + 1)
                last_seen[column] = row + 1
                total += value_at(matrix, entry) * value_at(matrix, entry)
            matrix.squares[row] = total
        self.repeats[task] = repeats


@kernel
def mark_columns(columns: Labels, used: Array) -> None:
    for column in columns:
        used[np.uint32(column)] = True


@kernel
def renumber_columns(columns: Labels, places: Labels, renumbered: Labels) -> None:
    for entry in range(len(columns)):
        renumbered[entry] = at(places, at(columns, entry))


@kernel
def measure_columns(matrix: Matrix, weights: Floats, squares: Floats, counts: Indices) -> None:
    """Add up each column's weighted squares, and count its cells."""
    for row in range(len(matrix.squares)):
        weight = weights[row] * factor_of(matrix, row) * factor_of(matrix, row)
        for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
            column = np.uint32(at(matrix.columns, entry))
            squares[column] += weight * value_at(matrix, entry) * value_at(matrix, entry)
            counts[column] += 1


@kernel
def keep_cells(
    matrix: Matrix, places: Labels, starts: Array, columns: Labels, values: Array
) -> None:
    """List the cells whose columns have a place, which is their new column."""
    count = starts[0] = 0
    for row in range(len(matrix.squares)):
        for entry in range(at(matrix.starts, row), at(matrix.starts, row + 1)):
            place = at(places, at(matrix.columns, entry))
            columns[np.uint64(count)], values[np.uint64(count)] = place, at(matrix.values, entry)
            count += place >= 0
        starts[row + 1] = count


@kernel
def compress(dense: Floats, starts: Array, columns: Labels, values: Floats) -> None:
    """List the cells that are not zero. There must be room for them all and one more."""
    count = starts[0] = 0
    for row in range(len(dense)):
        for column in range(dense.shape[1]):
            value = at(dense, (row, column))
            columns[np.uint64(count)], values[np.uint64(count)] = column, value
            count += value != 0
        starts[row + 1] = count
