"""A whole fit: starts, Lloyd runs, the search, and the solution."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.mergers import promise
from kentroid.engine.repeats import merged_repeats
from kentroid.engine.rows import Record, Rows
from kentroid.engine.runs import Limits, Run, Solution, Stop, run_lloyd, solution_of
from kentroid.engine.search import one_column_optimum, search
from kentroid.engine.seeding import kmeans_plusplus
from kentroid.kernels.arrays import Array, Floats

__all__ = ["MOST_CLUSTERS", "Record", "Settings", "Solution", "fit"]

MOST_CLUSTERS = 2**20
SAME_COST = 1e-9  # a later start must be better by more than rounding
STARTS = ("k-means++", "random")
RANDOM_STARTS = 10  # without a search, as in scikit-learn


@dataclass(frozen=True)
class Settings:
    """The options of a fit, as `KMeans` documents them. A callable `init` takes no arguments."""

    init: str | Array | Callable[[], Array] = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    effort: float | str = "auto"
    max_samples: int | float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.init, str) and self.init not in STARTS:
            choices = "'k-means++', 'random', an array or a callable"
            raise InputError(f"init must be {choices}; got {self.init!r}")
        require_number("n_init", self.n_init, Integral, 1, also="auto")
        require_number("max_iter", self.max_iter, Integral, 1)
        require_number("tol", self.tol, Real, 0)
        require_number("effort", self.effort, Real, 0, also="auto")
        if not isinstance(self.max_samples, float):
            require_number("max_samples", self.max_samples, Integral, 1, also=None)
        elif not 0 < self.max_samples <= 1:
            kinds = "a whole number of rows, or a share above 0 and at most 1"
            raise InputError(f"max_samples must be {kinds}; got {self.max_samples!r}")

    @property
    def limits(self) -> Limits:
        return Limits(self.max_iter, self.tol)


def require_number(name: str, value: Any, kind: type, least: int, also: object = ...) -> None:
    """Refuse an option that is neither a finite number from `least` up nor the word `also`."""
    if value is also or (isinstance(value, str) and value == also):
        return
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value < np.inf:  # type: ignore[operator]
        number = "a whole number" if kind is Integral else "a number"
        other = "" if also is ... else f" or {also!r}"
        raise InputError(f"{name} must be {number} of at least {least}{other}; got {value!r}")


def require_k(k: Any, n_rows: int) -> None:
    require_number("the number of clusters", k, Integral, 1)
    if k > MOST_CLUSTERS:
        raise InputError(f"the number of clusters may be at most {MOST_CLUSTERS:,}; got {k:,}")
    if k > n_rows:
        raise InputError(f"cannot make {k} clusters from {n_rows} row{'s' * (n_rows != 1)}")


def fit(
    rows: Rows,
    k: int,
    settings: Settings,
    rng: np.random.Generator,
    on_step: Callable[[Record], None] | None = None,
    warn: bool = True,
) -> Solution:
    require_k(k, rows.n_rows)
    merged = merged_repeats(rows, k) if settings.max_samples is None else None
    solution = _solve(merged or rows, k, settings, rng, on_step)
    if warn and (count := len(solution.centers)) < k:
        message = f"asked for {k} clusters, but the data has only {count} distinct row"
        warnings.warn(message + "s" * (count != 1), ClusteringWarning, stacklevel=3)
    return solution if merged is None else merged.for_every_copy(solution)


def _solve(
    rows: Rows,
    k: int,
    settings: Settings,
    rng: np.random.Generator,
    on_step: Callable[[Record], None] | None,
) -> Solution:
    limits, own_start = settings.limits, isinstance(settings.init, str)
    training = _training_rows(rows, k, settings, rng)
    sampled = training is not rows
    optimum = one_column_optimum(training, k) if own_start and settings.effort != 0 else None
    if optimum is None:
        run, effort = _best_start(training, k, settings, rng, on_step)
    else:
        run, effort = run_lloyd(training, optimum, limits, on_step), 0.0
    if len(run.centers) < k and sampled:  # twins, for a refill from all the rows
        run, effort = run._replace(centers=np.resize(run.centers, (k, rows.n_columns))), 0.0
    solution = solution_of(rows, run, limits, own_start, sampled)

    if effort and promise(rows, solution.centers, solution.sizes, solution.costs):
        found = search(training, run.centers, effort, rng)
        if found is not None:
            polished = run._replace(centers=run_lloyd(training, found, limits).centers)
            searched = solution_of(rows, polished, limits, own_start, sampled)
            solution = searched if searched.cost < solution.cost else solution
    return solution


def _training_rows(rows: Rows, k: int, settings: Settings, rng: np.random.Generator) -> Rows:
    limit = settings.max_samples
    if limit is None:
        return rows
    rows.check()  # while a bad row still has its own number
    count = round(limit * rows.n_rows) if isinstance(limit, float) else limit
    if count < k:
        raise InputError(f"max_samples leaves {count} rows, too few for {k} clusters")
    return rows if count >= rows.n_rows else rows.subset(*rows.draw(count, rng))


def _best_start(
    rows: Rows,
    k: int,
    settings: Settings,
    rng: np.random.Generator,
    on_step: Callable[[Record], None] | None,
) -> tuple[Run, float]:
    """The cheapest run, and the effort of the search that should follow it."""
    init = settings.init

    def new_run() -> Run:
        return run_lloyd(rows, _start(rows, k, init, rng), settings.limits, on_step)

    def effort_after(run: Run) -> float:
        if not isinstance(settings.effort, str):
            return settings.effort
        return float(isinstance(init, str) and run.stop is not Stop.MAX_ITER)

    def cost_of(run: Run) -> float:
        rows.assign(run.centers)
        return rows.cost(run.centers)

    best = new_run()
    haphazard = callable(init) or (isinstance(init, str) and init == "random")
    if isinstance(settings.n_init, str):
        starts = RANDOM_STARTS if haphazard and not effort_after(best) else 1
    else:
        starts = settings.n_init if callable(init) or isinstance(init, str) else 1
    least = cost_of(best) if starts > 1 else 0.0
    for _ in range(1, starts):
        run = new_run()
        if (cost := cost_of(run)) < least * (1 - SAME_COST):
            best, least = run, cost
    return best, effort_after(best)


def _start(rows: Rows, k: int, init: Any, rng: np.random.Generator) -> Array:
    if not isinstance(init, str):
        given = init() if callable(init) else init
        checked_centers(rows, given, k)
        return np.asarray(given)  # not the float64 copy, which would be held for the whole run
    if init == "random":
        return rows.take(np.resize(rows.random_rows(k, rng), k))
    return rows.take(kmeans_plusplus(rows, k, rng))


def checked_centers(rows: Rows, given: Any, k: int) -> Floats:
    centers = np.asarray(given, np.float64)
    if centers.shape != (k, rows.n_columns):
        wanted = f"{k} clusters by {rows.n_columns} columns"
        raise InputError(f"the starting centers must be {wanted}; got shape {centers.shape}")
    if not np.isfinite(centers).all():
        center, column = np.argwhere(~np.isfinite(centers))[0]
        raise InputError(f"starting center {center}, column {column} is not a finite number")
    if rows.metric.unit_length and not (usable := rows.metric.has_direction(centers)).all():
        raise InputError(f"starting center {usable.argmin()} has no {rows.metric.name} distance")
    return centers
