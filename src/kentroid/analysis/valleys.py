"""Whether clusters are parted by valleys of few rows, or are slices of one cloud.

The rows of two neighbouring clusters are projected onto the line between their means, with one
mean at 0 and the other at 1. A single cloud, however skewed, is never thinner in the middle than
at both ends. So the pair is apart when some stretch in between is much thinner than the stretch
around each mean, by more than chance allows. Comparing with each end separately lets a group of
twenty rows stand out beside one of thousands, which Hartigan's dip test cannot see.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kentroid.analysis.samples import Sample, cluster_means, cluster_members
from kentroid.kernels.arrays import Array, Floats, Labels

_SMALLEST_GROUP = 4  # a cluster of fewer rows, or of less weight, is a few strays
_NEIGHBOURS = 6
_THINNER = 0.5  # a valley is at most this dense, relative to the ends
_ENOUGH, _FIRM = 4.0, 6.0  # log-likelihood ratio against being no thinner than `_FLAT`
_FLAT = 0.9  # k-means cells narrow where they meet, so even one cloud dips a little
_SELF_PULL = 2.0  # once for the row's own pull, and once for the rows that follow it

_STEPS = 16  # stretches start and end at multiples of 1 / _STEPS
_LOW, _HIGH = (ends[:, None] + 1 for ends in np.triu_indices(_STEPS - 1, k=2))
_REACH = np.array([1, 2, 3, 4, 6])  # half-widths of the stretches around a mean


@dataclass(frozen=True)
class Separation:
    evidence: dict[tuple[int, int], float]  # of a valley, for each pair of neighbouring clusters
    strays: Array  # True for a cluster too small to test; it touches nothing

    @cached_property
    def touching(self) -> list[tuple[int, int]]:
        return [pair for pair, evidence in self.evidence.items() if evidence < _ENOUGH]

    def runs_into(self, cluster: int) -> list[int]:
        return sorted(sum(pair) - cluster for pair in self.touching if cluster in pair)

    @cached_property
    def groups(self) -> Array:
        """For each cluster, a number that it shares with all those it touches, directly or not."""
        groups = np.arange(len(self.strays))
        for first, second in self.touching:
            groups[groups == groups[first]] = groups[second]
        return np.unique(groups, return_inverse=True)[1]

    @property
    def n_groups(self) -> int:
        """How many separate groups there are, strays aside."""
        return len(set(self.groups[~self.strays]))

    @property
    def is_clean(self) -> bool:
        """Whether there are several groups, with one cluster each."""
        return self.n_groups > 1 and not self.touching

    @property
    def is_firm(self) -> bool:
        return min(self.evidence.values(), default=0) >= _FIRM


def find_valleys(sample: Sample, labels: Labels, k: int) -> Separation:
    """Test each cluster against its nearest ones."""
    points, weights, rng = sample.points, sample.weights, np.random.default_rng(0)
    members = cluster_members(labels, k)
    masses = np.bincount(labels, weights / weights.mean(), k).round()
    strays = np.minimum(list(map(len, members)), masses) < _SMALLEST_GROUP
    tested = np.flatnonzero(~strays).tolist()
    means = cluster_means(points, labels, weights, k)

    pairs = set()
    for cluster in tested:
        distances = np.nansum((means[tested] - means[cluster]) ** 2, axis=1)
        nearest = [tested[place] for place in np.argsort(distances)[: _NEIGHBOURS + 1]]
        pairs |= {
            (min(cluster, other), max(cluster, other)) for other in nearest if other != cluster
        }

    evidence = {}
    for first, second in sorted(pairs):
        line = np.nan_to_num(means[second] - means[first])
        near, near_weights = _project(points, weights, members[first], means[first], line)
        far, far_weights = _project(points, weights, members[second], means[second], -line)
        places = np.concatenate([near, 1 - far])
        places += _blur(line, sample.rounding_steps) * rng.uniform(-0.5, 0.5, len(places))
        if sample.metric.unit_length and line.any():
            places = _along_the_arc(places, means[first], line)
        evidence[first, second] = _evidence(places, np.concatenate([near_weights, far_weights]))
    return Separation(evidence, strays)


def _project(
    points: Floats, weights: Floats, members: Array, mean: Floats, line: Floats
) -> tuple[Floats, Floats]:
    """How far along the line each member lies, with its weight."""
    offsets, weights = points[members] - mean, weights[members]
    length = ~np.isnan(offsets) @ line**2
    placed = length > (line @ line) / 2  # a row needs the cells that tell the two apart
    offsets = np.nan_to_num(offsets[placed])
    # Each row pulls its own mean, and through it the other rows, toward itself. With few rows and
    # many columns that alone opens a gap, so push the row back.
    pull = np.einsum("ij,ij->i", offsets, offsets) * weights[placed] / weights.sum()
    push = np.minimum(_SELF_PULL * pull / length[placed], 0.5)
    return offsets @ line / length[placed] + push, weights[placed]


def _blur(line: Floats, steps: Floats) -> float:
    """The width of the gaps that rounding leaves along the line, which are no valleys.

    It is the sum of two columns' steps, because a change of category changes two columns.
    """
    return float(np.sort(np.abs(line) * steps)[-2:].sum() / (line @ line or 1.0))


def _along_the_arc(places: Floats, mean: Floats, line: Floats) -> Floats:
    """Places as angles, because directions spread evenly round a circle crowd a chord's ends."""
    sines = (mean @ line + np.append(places, [0, 1]) * (line @ line)) / np.linalg.norm(line)
    angles = np.arcsin(sines.clip(-1, 1))
    return (angles[:-2] - angles[-2]) / (angles[-1] - angles[-2] or 1.0)


def _evidence(places: Floats, weights: Floats) -> float:
    """For the likeliest valley, how strongly the weaker of the two ends stands above it."""
    if not len(places):
        return 0.0
    shares = weights / weights.sum()
    counts = shares / (shares @ shares)  # uneven weights carry the evidence of fewer rows
    bins = np.clip(np.floor(places * _STEPS) + _STEPS + 1, 0, 3 * _STEPS + 1).astype(int)
    totals = np.bincount(bins, counts, 3 * _STEPS + 2).cumsum()

    def between(low: Array, high: Array) -> Floats:
        return totals[high + _STEPS] - totals[low + _STEPS]

    valley, width = between(_LOW, _HIGH), _HIGH - _LOW
    ends = []
    for end, room in (0, _LOW), (_STEPS, _STEPS - _HIGH):
        peak = between(end - _REACH, end + _REACH)
        expected = (peak + valley) * _FLAT * width / (_FLAT * width + 2 * _REACH)
        evidence = _surprise(valley, expected) + _surprise(peak, peak + valley - expected)
        is_thin = valley / width <= _THINNER * peak / (2 * _REACH)
        ends.append((evidence * (is_thin & (room >= _REACH))).max(axis=1))
    return float(np.minimum(*ends).max())


def _surprise(count: Floats, expected: Floats) -> Floats:
    return count * np.log((count + 1e-12) / (expected + 1e-12))
