"""Choosing the number of clusters.

Scores such as the silhouette prefer a few distant families to the groups within them, and reward
cutting off outliers. So the choice is the k that finds the most groups with valleys between them
all, and the silhouette decides only where there is no such k.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kentroid.analysis.inputs import Partition
from kentroid.analysis.samples import SWEEP, Sample, cluster_means, draw
from kentroid.analysis.scores import Scorer, Scores, with_gap_statistic
from kentroid.analysis.valleys import Separation, find_valleys
from kentroid.analysis.verdict import Verdict, judge
from kentroid.engine.errors import InputError
from kentroid.engine.fitting import Solution
from kentroid.engine.metrics import Metric, metric_named
from kentroid.engine.randomness import generator_from
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array, Floats

_OPEN_RANGES = [range(2, 11), range(2, 21), range(2, 41)]  # each is tried if the last is too short
_MOST_KS = 500
_SLIVER = 0.1  # of an even share; a segment this small is not worth having
_NEGLIGIBLE = 0.02  # a gain in silhouette that does not pay for more clusters


@dataclass(frozen=True)
class Sweep:
    k: int
    reason: str  # completes "k was chosen because"
    runners_up: list[int]
    scores: dict[int, Scores]
    notes: list[str]


@dataclass(frozen=True)
class Choice(Sweep):
    verdict: Verdict
    explanation: str
    stability: Floats  # bootstrap Jaccard per cluster, largest cluster first


class _Candidate(NamedTuple):
    solution: Solution
    scores: Scores
    separation: Separation
    slivers: Array  # True for each cluster too small to be a useful segment


def choose_k(
    X: Any,
    ks: Iterable[int] = _OPEN_RANGES[0],
    *,
    metric: str = "euclidean",
    center: str | None = None,
    sample_weight: Any = None,
    gap_statistic: bool = False,
    n_threads: int | None = None,
    random_state: Any = None,
) -> Choice:
    """Recommend a number of clusters from `ks`, and say whether those clusters are real.

    The result has `k`, `runners_up`, `scores` by k, and a `verdict`: "natural" groups, "stable"
    segments or "unstable" ones. Its `notes` say if large data was sampled or `ks` was too short.
    `X` is used as it is, so scale its columns first.
    """
    rows = rows_of(X, metric_named(metric, center), sample_weight, n_threads=n_threads)
    rows.check()
    seed = int(generator_from(random_state).integers(2**63))
    swept, fitted = _sweep(
        rows.table.cells, ks, rows.metric, rows.weights, n_threads, seed, gap_statistic
    )
    judgement = judge(fitted)
    return Choice(
        **vars(swept),
        verdict=judgement.verdict,
        explanation=f"{judgement.headline}. {judgement.explanation}",
        stability=judgement.stability,
    )


def sweep(
    X: Array,
    ks: Iterable[int] | None,
    metric: Metric,
    weights: Floats | None = None,
    n_threads: int | None = None,
    seed: int = 0,
) -> Sweep:
    """Fit and score each k. With no `ks`, go on past 10 for as long as more groups turn up."""
    return _sweep(X, ks, metric, weights, n_threads, seed, gap_statistic=False)[0]


def _sweep(
    X: Array,
    ks: Iterable[int] | None,
    metric: Metric,
    weights: Floats | None,
    n_threads: int | None,
    seed: int,
    gap_statistic: bool,
) -> tuple[Sweep, Partition]:
    """The sweep, and the chosen fit of its sample."""
    ranges = _OPEN_RANGES if ks is None else [_checked_range(ks)]
    size = SWEEP.size(X, ranges[0][-1])
    sample = draw(X, metric, weights, n_threads, size, seed)
    trials = _Trials(sample, ranges[0][-1], seed)
    for wanted in ranges:
        possible = [k for k in wanted if k <= trials.most] or [trials.most]
        candidates = trials.candidates(possible)
        best, reason = _recommend(candidates)
        n_more = trials.groups_beyond(possible[-1])
        if not n_more:
            break

    notes = []
    if possible[-1] < wanted[-1]:
        notes.append(f"The data has too few different rows to try more than k = {trials.most}.")
    elif n_more:
        notes.append(
            f"The range of k is too short: it ends at {wanted[-1]}, "
            f"and there are signs of at least {n_more} groups."
        )
    elif best == wanted[-1] > wanted[0] and not candidates[best].separation.is_clean:
        notes.append(f"The range of k may be too short: its last value, {best}, scored best.")
    n_seen = max(candidate.separation.n_groups for candidate in candidates.values())
    if not n_more and n_seen > best:
        notes.append(f"Larger k show signs of {n_seen} groups, but no k gives each one cluster.")
    notes += _sampling_notes(len(X), size, len(sample.index), len(trials.score.silhouette_rows))

    scores = {k: candidate.scores for k, candidate in candidates.items()}
    if gap_statistic:
        scores = with_gap_statistic(scores, sample, np.random.default_rng(seed))
    others = sorted(set(candidates) - {1, best}, key=lambda k: _rank(candidates[k]), reverse=True)
    solution = candidates[best].solution
    fitted = Partition(
        sample.X, solution.labels, solution.centers, metric, sample.weights, n_threads, seed
    )
    return Sweep(best, reason, others[:2], scores, notes), fitted


class _Trials:
    """The cheapest fit found so far for each k, all of one sample."""

    def __init__(self, sample: Sample, largest_k: int, seed: int) -> None:
        self._sample, self._seed = sample, seed
        self._found: dict[int, _Candidate] = {}
        self.score = Scorer(sample, largest_k, np.random.default_rng(seed))
        self.most = max(1, min(sample.n_distinct, len(sample.index) - 1))

    def candidates(self, ks: list[int]) -> dict[int, _Candidate]:
        for k in ks:
            if k not in self._found:
                self._keep_if_cheaper(k, self._fit(k))
                self._retry_from_groups(self._found[k])
        return {k: self._found[k] for k in ks}

    def groups_beyond(self, k: int) -> int:
        """How many groups a finer fit finds, if that is more than k; else 0."""
        if k >= self.most:
            return 0
        n_groups = self._valleys(self._fit(min(k + max(2, k // 2), self.most))).n_groups
        return n_groups if n_groups > k else 0

    def _retry_from_groups(self, finer: _Candidate) -> None:
        """A fit may halve one group and merge two others; a finer fit shows where they all are."""
        groups, solution = finer.separation.groups, finer.solution
        k = int(groups.max()) + 1
        if 1 < k < len(groups) and k in self._found and not self._found[k].separation.is_clean:
            means = cluster_means(solution.centers, groups, solution.sizes, k)
            largest_first = np.argsort(-np.bincount(groups, solution.sizes))
            self._keep_if_cheaper(k, self._fit(k, means[largest_first]))

    def _keep_if_cheaper(self, k: int, solution: Solution) -> None:
        if k not in self._found or solution.cost < self._found[k].solution.cost:
            is_small = solution.sizes < _SLIVER * solution.sizes.mean()
            slivers = is_small | (np.bincount(solution.labels) == 1)
            scores, separation = self.score(solution), self._valleys(solution)
            self._found[k] = _Candidate(solution, scores, separation, slivers)

    def _fit(self, k: int, start: Floats | None = None) -> Solution:
        return self._sample.fit(k, np.random.default_rng([self._seed, k]), start)

    def _valleys(self, solution: Solution) -> Separation:
        return find_valleys(self._sample, solution.labels, len(solution.centers))


def _rank(candidate: _Candidate) -> tuple[bool, bool, float]:
    """Best are fits that divide the bulk of the rows, then those that cut off no outliers."""
    slivers = candidate.slivers
    silhouette = np.nan_to_num(candidate.scores.silhouette, nan=-2)
    return (~slivers).sum() > 1, not slivers.any(), silhouette


def _recommend(candidates: dict[int, _Candidate]) -> tuple[int, str]:
    favourite = max(candidates, key=lambda k: _rank(candidates[k]))
    rival, width = candidates[favourite].separation, candidates[favourite].scores.silhouette
    # Many splits are tried, so one that the silhouette does not favour needs firm evidence.
    clean = [
        (each.separation.n_groups, each.scores.silhouette, k)
        for k, each in candidates.items()
        if each.separation.is_firm or (k == favourite and rival.is_clean)
    ]
    # Many groups, of which a few overlap, still beat a coarse split with clean gaps.
    if clean and (finest := max(clean)[2]) >= rival.n_groups + rival.strays.sum():
        return finest, "it finds the most groups that all stand apart"
    if len(candidates) == 1:
        return favourite, "no other could be tried"
    simplest = min(
        k
        for k, each in candidates.items()
        if _rank(each)[:2] == _rank(candidates[favourite])[:2]
        and each.scores.silhouette >= width - _NEGLIGIBLE
        and each.separation.n_groups >= rival.n_groups
    )
    reason = "it has the best silhouette"
    if simplest < favourite:
        reason = "no larger number has a clearly better silhouette"
    if any(each.scores.silhouette > width for each in candidates.values()):
        reason += ", apart from fits that cut off a few outliers"
    return simplest, reason


def _checked_range(ks: Iterable[int]) -> list[int]:
    given = list(islice(ks, _MOST_KS + 1)) if isinstance(ks, Iterable) else []
    if len(given) > _MOST_KS:
        raise InputError(f"at most {_MOST_KS} values of k can be tried at once")
    if not given or not all(isinstance(k, int | np.integer) and k >= 1 for k in given):
        raise InputError(f"ks must hold whole numbers from 1 up, such as range(2, 11), not {ks!r}")
    return sorted(set(map(int, given)))


def _sampling_notes(n_rows: int, size: int, n_fitted: int, n_scored: int) -> list[str]:
    if n_rows > size:
        return [
            f"Each k was tried on a sample of {n_fitted:,} of the {n_rows:,} rows, "
            f"and its silhouette measured on {n_scored:,}."
        ]
    if n_fitted > n_scored:
        return [f"Silhouettes were measured on a random sample of {n_scored:,} rows."]
    return []
