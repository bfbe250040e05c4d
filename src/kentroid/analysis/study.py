"""An experiment on the classroom algorithm: many random starts for each k, norm and scaling."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from kentroid.analysis.silhouette import silhouette_score
from kentroid.engine.errors import InputError
from kentroid.engine.lloyd import keep_empty, lloyd
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.textbook import METRICS

_MOST_ROWS = 5_000


class Setting(NamedTuple):
    scaling: str
    norm: float
    k: int


class Run(NamedTuple):
    start: list[int]  # row numbers
    iterations: int  # assignments, counting the last, in which no row moved
    cost: float
    solution: int  # 0 for the cheapest grouping in the setting, 1 for the next...
    stopped: str


@dataclass(frozen=True)
class Outcome:
    """The runs of one setting. `labels` and `silhouette` are those of the cheapest."""

    runs: list[Run]
    labels: Labels
    silhouette: float

    @property
    def cost(self) -> float:
        return min(run.cost for run in self.runs)

    @property
    def n_solutions(self) -> int:
        return len({run.solution for run in self.runs})

    @property
    def best_share(self) -> float:
        return sum(run.solution == 0 for run in self.runs) / len(self.runs)

    @property
    def iterations(self) -> float:
        return sum(run.iterations for run in self.runs) / len(self.runs)


@dataclass(frozen=True)
class Study:
    scalings: list[str]  # the first is what the others are compared with
    norms: Sequence[float]
    ks: Sequence[int]
    outcomes: dict[Setting, Outcome]
    variance_shares: dict[str, Floats]  # by scaling: each column's share of the total variance
    n_rows: int  # how many were clustered
    notes: list[str]  # on rows that were not

    def best_k(self, scaling: str, norm: float) -> int:
        """The k whose cheapest solution has the best silhouette."""
        widths = [self.outcomes[Setting(scaling, norm, k)].silhouette for k in self.ks]
        return self.ks[int(np.nan_to_num(widths, nan=-2).argmax())]

    def regrouped(self, setting: Setting) -> float:
        """The share of rows that rescaling moves to another cluster, once clusters are paired."""
        before = self.outcomes[setting._replace(scaling=self.scalings[0])].labels
        shared = np.zeros((setting.k, setting.k))
        np.add.at(shared, (before, self.outcomes[setting].labels), 1)
        return 1 - shared[linear_sum_assignment(shared, maximize=True)].sum() / len(before)

    def mean(self, measure: str, **fixed: object) -> float:
        """The mean of an outcome's measure over the settings that have the given fields."""
        values = [
            getattr(outcome, measure)
            for setting, outcome in self.outcomes.items()
            if fixed.items() <= setting._asdict().items()
        ]
        return sum(values) / len(values)

    def records(self) -> list[dict[str, object]]:
        """A flat record for each run."""
        return [
            setting._asdict()
            | {"norm": f"{setting.norm:g}", "run": number}
            | run._asdict()
            | {"start": " ".join(map(str, run.start))}
            for setting, outcome in self.outcomes.items()
            for number, run in enumerate(outcome.runs)
        ]


def run_study(
    matrices: Mapping[str, Array],
    ks: Sequence[int],
    norms: Sequence[float],
    n_runs: int,
    seed: int,
    on_setting: Callable[[int, int], None] = lambda number, total: None,
) -> Study:
    """Study one table under several scalings. All norms and scalings share the same starts."""
    rng = np.random.default_rng(seed)
    first = next(iter(matrices.values()))
    complete = np.flatnonzero(~np.isnan(first).any(axis=1))
    rows = np.sort(rng.permutation(complete)[:_MOST_ROWS])
    notes = []
    if len(complete) < len(first):
        notes.append(f"Rows left out for a missing cell: {len(first) - len(complete):,}.")
    if len(rows) < len(complete):
        notes.append(f"A random {len(rows):,} of the {len(complete):,} rows were used.")
    # Twin starting rows would leave a cluster empty, which is not what the study is about.
    distinct = np.unique(first[rows], axis=0, return_index=True)[1]
    if ks[-1] > len(distinct):
        raise InputError(f"cannot try k = {ks[-1]} on {len(distinct)} different, complete rows")
    starts = {k: [rng.choice(distinct, k, replace=False) for _ in range(n_runs)] for k in ks}

    samples = {scaling: X[rows] for scaling, X in matrices.items()}
    settings = [Setting(*parts) for parts in product(matrices, norms, ks)]
    outcomes = {}
    for number, setting in enumerate(settings, start=1):
        on_setting(number, len(settings))
        outcomes[setting] = _try(samples[setting.scaling], setting, starts[setting.k], rows)
    variances = {scaling: X.var(axis=0) for scaling, X in samples.items()}
    shares = {scaling: each / (each.sum() or 1.0) for scaling, each in variances.items()}
    return Study(list(matrices), norms, ks, outcomes, shares, len(rows), notes)


def _try(X: Array, setting: Setting, starts: list[Array], row_numbers: Array) -> Outcome:
    rows = rows_of(X, metric_named(METRICS[setting.norm], center="mean"))
    rows.check()
    runs, groupings = [], []
    for start in starts:
        seen = set()  # only the end is wanted, so no step is costed or kept as the textbook's are
        for step in lloyd(rows, rows.take(start), keep_empty, fresh=True):
            seen.add(step.centers.tobytes())
            if step.next_centers.tobytes() in seen:
                break
        cost = float(rows.costs(step.next_centers).sum())
        stopped = "settled" if np.array_equal(step.centers, step.next_centers) else "cycle"
        runs.append(Run(row_numbers[start].tolist(), step.iteration, cost, 0, stopped))
        groupings.append(_in_order_of_appearance(rows.labels).tobytes())
    costs = {grouping: run.cost for grouping, run in zip(groupings, runs, strict=True)}
    ranked = sorted(costs, key=costs.__getitem__)
    runs = [run._replace(solution=ranked.index(g)) for run, g in zip(runs, groupings, strict=True)]
    labels = np.frombuffer(ranked[0], np.int32)
    is_scorable = 1 < labels.max() + 1 < len(X)
    silhouette = silhouette_score(X, labels, METRICS[setting.norm]) if is_scorable else math.nan
    return Outcome(runs, labels, silhouette)


def _in_order_of_appearance(labels: Labels) -> Labels:
    """The same grouping gets the same numbers, however its clusters were numbered."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort().astype(np.int32)[inverse]
