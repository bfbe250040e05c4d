"""What sets each cluster apart: its values column by column, a name, and example rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kentroid.analysis.inputs import Column, Partition
from kentroid.analysis.samples import Budget, Sample, cluster_members, draw_by_cluster
from kentroid.engine.metrics import Rule
from kentroid.kernels.arrays import Array, Floats, Indices

_PROFILED = Budget(rows=20_000_000, cells=20_000_000)
_MOST_CATEGORIES = 30
_NOTABLE, _EXTREME = 0.4, 2.0  # in standard deviations from the overall value
_EXAMPLES = 3


@dataclass(frozen=True)
class NumberProfile:
    column: Column
    explained: float  # the share of the column's variance that lies between clusters
    standing: Floats  # per cluster: standard deviations from the overall value
    centers: Floats
    overall: float
    spread: float

    def trait(self, cluster: int) -> str:
        standing = self.standing[cluster]
        very = "very " if abs(standing) >= _EXTREME else ""
        return f"{very}{'high' if standing > 0 else 'low'} {self.column.name}"


@dataclass(frozen=True)
class CategoryProfile:
    column: Column
    explained: float
    categories: list[str]  # commonest first, with the rarest merged
    places: Indices  # where each of the column's codes, plus one, stands in `categories`
    shares: Floats  # clusters x categories
    standings: Floats  # likewise
    overall: Floats

    @cached_property
    def standing(self) -> Floats:
        """That of each cluster's commonest category; 0 unless most members have it."""
        return np.where(self.shares > 0.5, np.maximum(self.standings, 0), 0).max(axis=1)

    def trait(self, cluster: int) -> str:
        return f"{self.column.name} {self.categories[self.shares[cluster].argmax()]}"


ColumnProfile = NumberProfile | CategoryProfile


@dataclass(frozen=True)
class ClusterProfile:
    name: str
    features: list[ColumnProfile]  # the most distinctive first


@dataclass(frozen=True)
class Profile:
    clusters: list[ClusterProfile]
    features: list[ColumnProfile]  # the best explained first
    descriptions: list[ColumnProfile]  # likewise
    n_rows: int  # how many were looked at


def profile(partition: Partition, columns: Sequence[Column]) -> Profile:
    """Compare each cluster with the whole, column by column."""
    sample = _draw(partition)
    labels = partition.labels[sample.index].astype(np.intp)
    profiles: list[ColumnProfile] = [
        _numbers(column, sample, labels, partition.k)
        if column.categories is None
        else _categories(column, column.categories, sample, labels, partition.k)
        for column in columns
    ]
    profiles.sort(key=lambda each: -each.explained)
    features = [each for each in profiles if each.column.clustered]
    standings = np.array([each.standing for each in features]).reshape(-1, partition.k)
    ranked = [
        [features[place] for place in np.argsort(-np.abs(standing), kind="stable")]
        for standing in standings.T
    ]
    return Profile(
        [ClusterProfile(*both) for both in zip(_names(ranked), ranked, strict=True)],
        features,
        [each for each in profiles if not each.column.clustered],
        len(labels),
    )


def example_rows(partition: Partition) -> list[tuple[Indices, Indices]]:
    """For each cluster, the rows nearest to its center and the rows farthest from it."""
    sample = _draw(partition)
    costs = sample.row_costs(partition.centers)
    examples = []
    for members in cluster_members(partition.labels[sample.index], partition.k):
        by_cost = sample.index[members[np.argsort(costs[members])]]
        examples.append((by_cost[:_EXAMPLES], by_cost[_EXAMPLES:][::-1][:_EXAMPLES]))
    return examples


def _draw(partition: Partition) -> Sample:
    return draw_by_cluster(partition, _PROFILED.size(partition.X, partition.k))


def _numbers(column: Column, sample: Sample, labels: Array, k: int) -> NumberProfile:
    values, weights = column.values[sample.index].astype(np.float64), sample.weights
    present = np.isfinite(values)
    if not present.all():
        values, weights, labels = values[present], weights[present], labels[present]
    totals = np.bincount(labels, weights, k)
    with np.errstate(invalid="ignore", divide="ignore"):  # a cluster may have no value here
        overall = (weights * values).sum() / totals.sum()
        values -= overall
        weighted = weights * values
        shifts = np.bincount(labels, weighted, k) / totals
        squares = (weighted * values).sum()
        spread = np.sqrt(squares / totals.sum())
        varies = spread > 1e-12 * abs(overall)
        explained = np.nansum(totals * shifts**2) / squares if varies else 0.0
        standing = np.nan_to_num(shifts / spread) if varies else np.zeros(k)
    centers = overall + shifts if column.centers is None else np.asarray(column.centers)
    has_medians = sample.metric.rule is Rule.MEDIAN and not sample.metric.binary
    if has_medians and varies and column.centers is not None:  # compare like with like
        overall += _median(values, weights)
        standing = (centers - overall) / spread
    return NumberProfile(column, float(explained), standing, centers, overall, spread)


def _median(values: Floats, weights: Floats) -> float:
    """The midpoint on an even split, as for a center."""
    if (weights == weights[0]).all():
        return float(np.median(values))
    low, high = (
        np.quantile(v, 0.5, weights=weights, method="inverted_cdf") for v in (values, -values)
    )
    return float(low - high) / 2


def _categories(
    column: Column, names: Sequence[str], sample: Sample, labels: Array, k: int
) -> CategoryProfile:
    codes = column.values[sample.index].astype(np.intp) + 1
    names = ["(missing)", *names]
    totals = np.bincount(codes, sample.weights, len(names))
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    kept = order[:_MOST_CATEGORIES]
    categories = [names[code] for code in kept] + ["(other)"] * (len(order) > len(kept))
    places = np.full(len(names), len(kept))
    places[kept] = np.arange(len(kept))
    width = len(categories)
    table = np.bincount(labels * width + places[codes], sample.weights, k * width).reshape(k, width)

    sizes = table.sum(axis=1) / table.sum()
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    overall = sizes @ shares
    variances = np.maximum(overall * (1 - overall), 1e-12)
    explained = sizes @ ((shares - overall) ** 2).sum(axis=1) / variances.sum()
    standings = (shares - overall) / np.sqrt(variances)
    return CategoryProfile(column, explained, categories, places, shares, standings, overall)


def _names(ranked: list[list[ColumnProfile]]) -> list[str]:
    """Name each cluster for its two strongest traits, or three where two are not enough."""
    if len(ranked) == 1:
        return ["All rows"]
    traits = [
        [each.trait(cluster) for each in features[:3] if abs(each.standing[cluster]) >= _NOTABLE]
        for cluster, features in enumerate(ranked)
    ]
    uses = Counter(frozenset(own[:2]) for own in traits)
    return [_name(own if uses[frozenset(own[:2])] > 1 else own[:2]) for own in traits]


def _name(traits: list[str]) -> str:
    name = ", ".join(traits) or "close to the average"
    return name[0].upper() + name[1:]
