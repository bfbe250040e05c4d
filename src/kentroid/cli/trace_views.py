"""The two ways that `kentroid trace` prints a run. Each returns the steps, if asked, to draw."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kentroid import matlab, textbook
from kentroid.cli.terminal import print_table, say
from kentroid.engine.errors import RowError
from kentroid.engine.two_phase import Iteration
from kentroid.kernels.arrays import Array, Floats
from kentroid.tables.cells import counted

# A step's name, centers, labels, rows moved and cost.
Drawn: TypeAlias = tuple[str, Floats, Array, int, float]

_MOST_ROWS_LISTED = 500  # a longer file gets a glimpse of each group
_GLIMPSE, _GLIMPSE_AMONG = 10, 10_000  # rows, and how many are searched for them first
_ENDINGS = {
    "settled": "no center moves",
    "close enough": "that is close enough",
    "cycle": "the run is in a cycle",
}


class Data(NamedTuple):
    names: list[str]
    values: Array


def print_textbook(data: Data, k: int, settings: dict[str, Any], keep_steps: bool) -> list[Drawn]:
    run = textbook.kmeans(data.values, k, **settings)
    say(f"Start: rows {' '.join(map(str, run.start))}")
    for number, step in enumerate(run.steps):
        say(f"\nStep {number}: movement {step.movement:.2f}")
        groups = [_members(step.labels, cluster) for cluster in range(k)]
        _print_centers(data, step.centers, step.labels, "rows", groups)
    ending = f"the next movement is {run.movement:.2f}, and {_ENDINGS[run.stopped]}"
    say(f"\nStopped after {counted(len(run.steps), 'step')}: {ending}.")
    if run.movement:
        _print_centers(data, run.centers, run.labels, "rows", groups)
    return [
        (f"Step {number}", step.centers, step.labels, step.moved, step.cost)
        for number, step in enumerate(run.steps if keep_steps else [])
    ]


def print_matlab(data: Data, k: int, settings: dict[str, Any], keep_steps: bool) -> list[Drawn]:
    replicates: list[list[Drawn]] = []

    def keep(row: Iteration, labels: Array, centers: Floats) -> None:
        if row.number == 1:
            replicates.append([])
        name = f"Iteration {row.number}, phase {row.phase}"
        replicates[-1].append((name, centers, labels, row.moved, row.cost))

    if isinstance(start := settings.get("start"), list):
        rows = textbook.checked_row_numbers(start, k, len(data.values))
        if len(gaps := np.argwhere(np.isnan(data.values[rows]))):
            row, column = gaps[0]
            raise RowError(int(rows[row]), int(column), "is missing, so the row cannot be a start")
        settings = settings | {"start": data.values[rows]}
    labels, centers, costs, _ = matlab.kmeans(
        data.values, k, display="iter", on_iteration=keep if keep_steps else None, **settings
    )
    say()
    _print_centers(data, centers, labels, "sumd", [f"{cost:g}" for cost in costs])
    if left_out := np.count_nonzero(labels < 0):
        say(f"Rows left out for a missing cell: {left_out:,}")
    return next((steps for steps in replicates if np.array_equal(steps[-1][2], labels)), [])


def _print_centers(
    data: Data, centers: Floats, labels: Array, last_header: str, last_cells: list[str]
) -> None:
    sizes = np.bincount(labels + 1, minlength=len(centers) + 1)[1:]
    lines = [
        [
            str(cluster),
            *(f"{value:g}" for value in center),
            str(sizes[cluster]),
            last_cells[cluster],
        ]
        for cluster, center in enumerate(centers)
    ]
    print_table(["cluster", *data.names, "size", last_header], lines)


def _members(labels: Array, cluster: int) -> str:
    rows = np.flatnonzero(labels[:_GLIMPSE_AMONG] == cluster)
    if len(rows) <= _GLIMPSE:
        rows = np.flatnonzero(labels == cluster)
    shown = rows if len(labels) <= _MOST_ROWS_LISTED else rows[:_GLIMPSE]
    return " ".join(map(str, shown)) + " ..." * (len(shown) < len(rows))
