"""The classroom algorithm, with every step kept: centers are means under all three norms."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.fitting import require_k, require_number
from kentroid.engine.lloyd import keep_empty, lloyd
from kentroid.engine.metrics import metric_named
from kentroid.engine.randomness import generator_from
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array, Floats, Labels

METRICS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}

Stopped: TypeAlias = Literal["settled", "close enough", "cycle"]


class Step(NamedTuple):
    centers: Floats
    movement: float  # the centers' total distance from the previous ones, which begin at zero
    labels: Labels  # each row's nearest center
    moved: int  # rows whose label changed: all of them, at first
    cost: float  # the rows' total distance to their centers; under the 2-norm, of squares


@dataclass(frozen=True)
class Run:
    start: list[int]  # the rows that were the first centers
    steps: list[Step]
    centers: Floats  # the means of the last step's groups
    movement: float  # from the last step's centers to those
    cost: float  # of those groups about their means
    stopped: Stopped

    @property
    def labels(self) -> Labels:
        return self.steps[-1].labels


def kmeans(
    X: ArrayLike,
    k: int,
    norm: float = 2,
    start: Sequence[int] | None = None,
    close_enough: float = 0.1,
    random_state: int | np.random.Generator | None = None,
) -> Run:
    """Group the rows by their nearest center, move each center to its group's mean, and repeat.

    norm: 1, 2 or `math.inf`, for both distance and movement.
    start: the row numbers of the first centers; k different rows at random if None.
    close_enough: stop when movement is under this. At 0, run until no row moves.
    """
    if not isinstance(norm, Real) or norm not in METRICS:
        raise InputError(f"norm must be 1, 2 or math.inf; got {norm!r}")
    require_number("close_enough", close_enough, Real, 0)
    rows = rows_of(as_matrix(X), metric_named(METRICS[norm], center="mean"))
    require_k(k, rows.n_rows)
    rows.check()
    if start is None:
        first_rows = rows.random_rows(k, generator_from(random_state))
    else:
        first_rows = checked_row_numbers(start, k, rows.n_rows)

    centers = rows.take(first_rows)
    steps, seen, movement = [], set(), _movement(centers, norm)
    stopped: Stopped
    for step in lloyd(rows, centers, keep_empty, fresh=True):
        steps.append(Step(step.centers, movement, rows.labels, step.moved, rows.cost(step.centers)))
        seen.add(step.centers.tobytes())
        centers = step.next_centers
        movement = _movement(centers - step.centers, norm)
        if movement == 0:
            stopped = "settled"
        elif movement < close_enough:
            stopped = "close enough"
        elif centers.tobytes() in seen:
            stopped = "cycle"
            message = f"stopped in a cycle: step {len(steps)} would repeat an earlier one"
            warnings.warn(message, ClusteringWarning, stacklevel=2)
        else:
            continue
        break
    cost = float(rows.costs(centers).sum())
    return Run(first_rows.tolist(), steps, centers, movement, cost, stopped)


def as_matrix(X: ArrayLike) -> Array:
    """X as an array in which a vector is one column."""
    cells = np.asarray(X)
    return cells[:, None] if cells.ndim == 1 else cells


def _movement(shifts: Floats, norm: float) -> float:
    return float(np.linalg.norm(shifts, norm, axis=1).sum())


def checked_row_numbers(given: Sequence[int], k: int, n_rows: int) -> Array:
    start = np.asarray(given)
    if start.shape != (k,) or start.dtype.kind not in "iu":
        raise InputError(f"start must list {k} row numbers, one for each cluster")
    for row in start:
        if not 0 <= row < n_rows:
            raise InputError(f"there is no row {row} to start from: rows are 0 to {n_rows - 1}")
    return start
