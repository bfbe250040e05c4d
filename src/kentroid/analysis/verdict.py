"""Whether a fit found natural groups, stable segments, or neither."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kentroid.analysis.inputs import Partition
from kentroid.analysis.samples import SWEEP, Budget, draw, draw_by_cluster
from kentroid.analysis.valleys import Separation, find_valleys
from kentroid.kernels.arrays import Array, Floats

Verdict = Literal["natural", "stable", "unstable"]

STABLE = 0.75  # the usual bar for bootstrap Jaccard
_STABLE_SHARE = 0.9  # of the rows, to be in stable clusters
_FEW_ROWS = 10  # per cluster; under this, even a wide gap may be chance
_RESAMPLE = Budget(rows=3_000, cells=300_000, rows_a_cluster=20)
_ROUNDS, _CLUSTERS_REFITTED = (3, 20), 400  # many clusters average out in fewer rounds


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    headline: str
    explanation: str
    stability: Floats  # per cluster, from 0 to 1
    separation: Separation
    n_rows: int  # how many were searched for valleys


def judge(partition: Partition) -> Judgement:
    """Natural if valleys part all the clusters; else stable if resampling brings them back."""
    size = SWEEP.size(partition.X, partition.k)
    sample = draw(
        partition.X, partition.metric, partition.weights, partition.n_threads, size, partition.seed
    )
    separation = find_valleys(sample, partition.labels[sample.index], partition.k)
    stability = bootstrap_stability(partition)
    verdict: Verdict = "unstable"
    if separation.is_clean:
        verdict = "natural"
    elif partition.shares[stability >= STABLE].sum() >= _STABLE_SHARE:
        verdict = "stable"
    headline, explanation = _in_words(verdict, separation, stability, len(sample.index))
    return Judgement(verdict, headline, explanation, stability, separation, len(sample.index))


def bootstrap_stability(partition: Partition) -> Floats:
    """Each cluster's mean Jaccard overlap with its best match, over fits of resampled rows."""
    k = partition.k
    if k == 1:
        return np.ones(1)
    sample = draw_by_cluster(partition, _RESAMPLE.size(partition.X, k))
    labels = partition.labels[sample.index].astype(np.intp)
    rng = np.random.default_rng(partition.seed)
    overlaps, trials = np.zeros(k), np.zeros(k)
    for _ in range(int(np.clip(_CLUSTERS_REFITTED // k, *_ROUNDS))):
        copies = np.bincount(rng.integers(len(labels), size=len(labels)))
        drawn = np.flatnonzero(copies)
        resample = sample.subset(drawn, copies[drawn])
        refit = resample.fit(min(k, resample.n_distinct), rng).labels
        overlaps += _best_overlaps(labels[drawn], refit, sample.weights[drawn], k)
        trials += np.bincount(labels[drawn], minlength=k) > 0
    return overlaps / np.maximum(trials, 1)


def _best_overlaps(labels: Array, others: Array, weights: Floats, k: int) -> Floats:
    pairs, pair_of_row = np.unique(labels * k + others, return_inverse=True)
    shared = np.bincount(pair_of_row, weights)
    own, other = np.divmod(pairs, k)
    either = np.bincount(own, shared)[own] + np.bincount(other, shared)[other] - shared
    best = np.zeros(k)
    np.maximum.at(best, own, shared / either)
    return best


def _in_words(
    verdict: Verdict, separation: Separation, stability: Floats, n_rows: int
) -> tuple[str, str]:
    k, n_groups = len(stability), separation.n_groups
    if k == 1:
        return "One cluster", "All rows are in one cluster, so there is nothing to tell apart."
    n_shaky = int((stability < STABLE).sum())
    if verdict == "natural":
        headline = f"{n_groups} natural groups"
        sentences = ["Few rows lie between the groups, so they are really there in the data."]
        if n_groups < k:
            headline += ", and a few stray rows"
            sentences.append(f"The strays take up {k - n_groups} of the {k} clusters.")
        if n_shaky:
            sentences.append(
                f"Still, {n_shaky} of the {k} clusters changed when the rows were resampled, "
                "so another number of clusters may fit better."
            )
        return headline, " ".join(sentences)

    if n_groups > 1:
        headline = f"{k} {verdict} segments, within {n_groups} natural groups"
        shape = "Some of these clusters stand apart, but others run into each other."
    elif n_rows < _FEW_ROWS * k:
        headline = f"{k} {verdict} segments"
        shape = "There are too few rows to tell natural groups from chance."
    elif not separation.touching:
        return "No natural groups, only a few stray rows", (
            "One cluster holds all the rest. To divide it, remove the strays or raise k."
        )
    else:
        headline = f"No natural groups, but {k} stable segments"
        if verdict == "unstable":
            headline = f"No natural groups, and the {k} segments are unstable"
        shape = "The clusters run into each other, with no clear gaps between them."
    if verdict == "stable":
        exception = f" Still, {n_shaky} of the {k}, with few of the rows, came out differently."
        return headline, (
            f"{shape} Much the same segments come back when the rows are resampled, "
            f"so they are a dependable way to divide the data.{exception if n_shaky else ''}"
        )
    return headline, (
        f"{shape} When the rows were resampled, {n_shaky} of the {k} came out differently. "
        "Use them as one convenient division among several, not as a finding."
    )
