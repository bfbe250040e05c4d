"""A short rule for each cluster, such as "spend > 250 and region is North".

Conditions are added one at a time, each the one that most improves the F1 score. That gives every
cluster one line, where a decision tree would scatter it over several leaves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kentroid.analysis.inputs import Partition
from kentroid.analysis.profiles import ColumnProfile, NumberProfile, Profile
from kentroid.analysis.samples import Sample, draw_by_cluster
from kentroid.kernels.arrays import Array, Floats

_ROWS = 5_000
_COLUMNS = 8  # tried per cluster, the most distinctive first
_MOST_CONDITIONS = 3
_WORTH_A_CONDITION = 0.02  # gain in F1


@dataclass(frozen=True)
class Rule:
    conditions: list[str]
    precision: float  # the share of matching rows that are in the cluster
    recall: float  # the share of the cluster's rows that match
    accuracy: float  # the share of all rows that the rule puts on the right side
    n_rows: int  # how many it was found and scored on

    def __str__(self) -> str:
        return " and ".join(self.conditions)


class _Condition(NamedTuple):
    text: str
    holds: Array  # per row; never for a missing cell


def find_rules(partition: Partition, profile: Profile, n_clusters: int) -> list[Rule | None]:
    """Rules for the first clusters; None where no condition picks the cluster out."""
    sample = draw_by_cluster(partition, _ROWS)
    labels = partition.labels[sample.index]
    return [
        _grow(sample, labels == cluster, each.features[:_COLUMNS])
        for cluster, each in enumerate(profile.clusters[:n_clusters])
    ]


def _grow(sample: Sample, is_member: Array, features: Sequence[ColumnProfile]) -> Rule | None:
    weights = sample.weights
    inside = weights * is_member
    if not inside.any():
        return None

    columns = [(feature, feature.column.values[sample.index]) for feature in features]

    def matching(conditions: list[_Condition]) -> Array:
        return np.all([np.ones_like(is_member), *(each.holds for each in conditions)], axis=0)

    def f1(conditions: list[_Condition]) -> float:
        matches = matching(conditions)
        return float(_f1((inside * matches).sum(), (weights * matches).sum(), inside.sum()))

    def extended(conditions: list[_Condition]) -> list[_Condition]:
        matches = matching(conditions)
        options = (
            [*conditions, option]
            for feature, values in columns
            for option in (
                _thresholds(feature, values, matches, weights, inside)
                if isinstance(feature, NumberProfile)
                else _memberships(feature, values, matches, inside)
            )
        )
        return max(options, key=f1, default=conditions)

    conditions: list[_Condition] = []
    for _ in range(_MOST_CONDITIONS):
        longer = extended(conditions)
        for _ in conditions:  # each was chosen to stand without the new one, so choose it again
            longer = max(extended(longer[1:]), [*longer[1:], longer[0]], key=f1)
        if f1(longer) <= f1(conditions) + (_WORTH_A_CONDITION if conditions else 0):
            break
        conditions = longer
    if not conditions:
        return None
    matches = matching(conditions)
    hits = inside[matches].sum()
    accuracy = weights[matches == is_member].sum() / weights.sum()
    precision, recall = hits / weights[matches].sum(), hits / inside.sum()
    return Rule([each.text for each in conditions], precision, recall, accuracy, len(weights))


def _f1(hits: Array | float, matched: Array | float, members: float) -> Array:
    return np.divide(2 * hits, matched + members)


def _thresholds(
    feature: NumberProfile, values: Array, matches: Array, weights: Floats, inside: Floats
) -> list[_Condition]:
    """The best upper limit and the best lower limit on a column, among the rows that match."""
    rows = np.flatnonzero(matches & np.isfinite(values))
    rows = rows[np.argsort(values[rows])]
    ordered = values[rows]
    cuts = np.flatnonzero(ordered[1:] > ordered[:-1])
    if not len(cuts):
        return []
    hits, matched = inside[rows].cumsum(), weights[rows].cumsum()
    below = cuts[_f1(hits[cuts], matched[cuts], inside.sum()).argmax()]
    above = cuts[_f1(hits[-1] - hits[cuts], matched[-1] - matched[cuts], inside.sum()).argmax()]
    upper, lower = (_roundest(ordered[i], ordered[i + 1], feature.spread) for i in (below, above))
    name = feature.column.name
    return [
        _Condition(f"{name} ≤ {upper:,.15g}", values <= upper),
        _Condition(f"{name} > {lower:,.15g}", values > lower),
    ]


def _roundest(low: float, high: float, spread: float) -> float:
    """A number with few digits from `low` up to `high`, or within a sliver of the spread."""
    middle = float(low + high) / 2
    slack = spread / 1000
    coarsest = -math.ceil(math.log10(high - low + slack))
    candidates = (round(middle, digits) + 0.0 for digits in range(coarsest, coarsest + 3))
    fitting = (value for value in candidates if low <= value < max(high, low + slack))
    return next(fitting, float(low))


def _memberships(
    feature: ColumnProfile, codes: Array, matches: Array, inside: Floats
) -> list[_Condition]:
    """Being the category that members have most, or not being the one that the others have most."""
    names = feature.column.categories or []
    present = codes >= 0
    if not (matches & present).any():
        return []
    candidates = codes[matches & present]
    members = inside[matches & present]
    usual, foreign = (
        int(np.bincount(candidates, side).argmax()) for side in (members, members == 0)
    )
    return [
        _Condition(f"{feature.column.name} is {names[usual]}", codes == usual),
        _Condition(f"{feature.column.name} is not {names[foreign]}", present & (codes != foreign)),
    ]
