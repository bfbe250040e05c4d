"""Lloyd's algorithm: the one driver, as a stream of steps for others to watch and stop."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kentroid.engine.rows import Rows
from kentroid.kernels.arrays import Array, Floats

CANDIDATES_A_REFILL = 16

# Given rows with an empty cluster and their centers: new centers, and how many more rows moved.
OnEmpty: TypeAlias = Callable[[Any, Floats], tuple[Floats, int]]


class Step(NamedTuple):
    """One iteration. While it is the latest, the rows hold its labels."""

    iteration: int  # from 1
    centers: Floats  # that the rows were assigned to
    moved: int  # rows that changed cluster: all of them, at first
    next_centers: Floats  # where the new clusters put their centers


def refill(rows: Rows, centers: Floats, dtype: Any = np.float64) -> tuple[Floats, int]:
    """Move each empty cluster's center onto a row far from its own, until none is empty.

    Clusters are dropped when every row already has a center on it, at the precision of `dtype`.
    """
    moved, tried = 0, np.empty(0, np.intp)
    while len(empty := np.flatnonzero(rows.totals().counts == 0)):
        candidates = rows.farthest(centers, CANDIDATES_A_REFILL * len(empty)).astype(dtype)
        founders = _new_places(rows, np.delete(centers, empty, axis=0), candidates)[: len(empty)]
        # Founders that won no row differed from the rows' own centers only by rounding.
        if len(founders) and not np.array_equal(empty, tried):
            centers, tried = centers.copy(), empty
            centers[empty[: len(founders)]] = founders
        else:
            centers = np.delete(centers, empty, axis=0)
        moved += rows.assign(centers)
    return centers, min(moved, rows.n_given)


def keep_empty(rows: Rows, centers: Floats) -> tuple[Floats, int]:
    """Leave an empty cluster's center where it is."""
    return centers, 0


def lloyd(
    rows: Rows,
    centers: Array,
    on_empty: OnEmpty = refill,
    fresh: bool = False,
    assign: Callable[[Floats], int] | None = None,
    stretch: float = 1.0,
) -> Iterator[Step]:
    """Assign the rows, move the centers, and repeat for as long as the caller asks for steps.

    `fresh` sums every row at each step, so that the same clusters always give the same centers.
    `assign` stands in for `rows.assign`, to settle ties another way or to hurry on.
    `stretch` is as in `Pace`.
    """
    centers = np.array(centers, np.float64, order="C")
    for iteration in count(1):
        moved = (assign or rows.assign)(centers)
        if not rows.totals().all_occupied:
            centers, also_moved = on_empty(rows, centers)
            moved += also_moved
        moved = rows.n_given if iteration == 1 else min(moved, rows.n_given)
        following = rows.centers(centers, fresh)
        yield Step(iteration, centers, moved, following)
        centers = following if stretch == 1 else centers + stretch * (following - centers)


def _new_places(rows: Rows, taken: Floats, candidates: Array) -> Array:
    """The candidates that the metric can tell from the centers and from each other."""

    def places(points: Array) -> list[bytes]:
        return [point.tobytes() for point in rows.metric.prepared_centers(points) + 0.0]  # no -0

    first_at = dict.fromkeys(places(taken), -1)
    for number, place in enumerate(places(candidates)):
        first_at.setdefault(place, number)
    return candidates[[number for number in first_at.values() if number >= 0]]
