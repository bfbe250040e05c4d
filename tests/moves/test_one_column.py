"""The one-column solver against the plain quadratic dynamic programme."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid.engine import one_column
from kentroid.engine.one_column import optimal_centers


def least_cost(values, weights, k):
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    best = np.full((len(values) + 1, k + 1), np.inf)
    best[0] = 0
    for stop in range(1, len(values) + 1):
        gaps, mass = values[stop - 1 :: -1] - values[stop - 1], weights[stop - 1 :: -1]
        errors = np.cumsum(mass * gaps**2) - np.cumsum(mass * gaps) ** 2 / np.cumsum(mass)
        best[stop, 1:] = (best[stop - 1 :: -1, :-1] + errors[:, None]).min(axis=0)
    return best[-1, k]


def cost_of_partition(values, weights, centers):
    """Measured from a member of each cluster, so that the centers' own rounding does not count."""
    labels = np.abs(values[:, None] - centers).argmin(axis=1)
    cost = 0.0
    for label in range(len(centers)):
        members, mass = values[labels == label], weights[labels == label]
        gaps = members - members[0]
        cost += mass @ (gaps - np.average(gaps, weights=mass)) ** 2
    return cost


SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "evenly spaced": lambda rng, n: np.arange(float(n)),
    "repeats": lambda rng, n: rng.integers(n, size=n).astype(float),
    "equal blobs": lambda rng, n: np.arange(n) % 5 * 10.0 * n + np.arange(n) // 5,
    "far apart": lambda rng, n: rng.normal(size=n) * 0.01 + 1e9 * (np.arange(n) % 2),
    "fill values": lambda rng, n: np.append(rng.normal(size=n), [-1e30, 9.97e36]),
    "many scales": lambda rng, n: np.exp(rng.uniform(-30, 30, n)),
}


def check(shape, n, k, weighted, seed):
    rng = np.random.default_rng(seed)
    values = SHAPES[shape](rng, n)
    weights = np.exp(rng.normal(0, 2, len(values))) if weighted else np.ones(len(values))
    k = min(k, len(np.unique(values)))
    centers = optimal_centers(values, weights if weighted else None, k)
    assert len(centers) == k
    assert (np.diff(centers) > 0).all()
    expected = least_cost(values, weights, k)
    assert cost_of_partition(values, weights, centers) == pytest.approx(expected, rel=1e-9, abs=0)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(list(SHAPES)),
    st.integers(1, 90),
    st.integers(1, 40),
    st.booleans(),
    st.integers(0, 999),
)
def test_small_input_is_optimal(shape, n, k, weighted, seed):
    check(shape, n, k, weighted, seed)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("k", "weighted"), [(1, False), (2, True), (8, False), (13, True)])
def test_input_solved_in_blocks_is_optimal(shape, k, weighted):
    check(shape, 2500, k, weighted, seed=k)


@pytest.mark.parametrize(
    ("values", "weights", "expected"),
    [
        ([1, 2, 4, 8, 16, 32, 64], None, [6.2, 32, 64]),
        ([0, 1, 10, 11, 1e6], [1, 1, 1, 1, 0], [0.5, 10.5]),
        ([0, 2, 10, 14], [3, 1, 1, 3], [0.5, 13]),
        ([0, 1, 2, 10, 11, 50], [1e20, 1, 1, 1, 1, 1e20], [0, 10.5, 50]),
        ([-1.5e308, -1.3e308, 1.3e308, 1.5e308], None, [-1.4e308, 1.4e308]),
        ([0, 0], None, [0]),
    ],
)
def test_known_centers(values, weights, expected):
    weights = None if weights is None else np.array(weights, float)
    centers = optimal_centers(np.array(values, float), weights, len(expected))
    assert centers == pytest.approx(expected)


@pytest.mark.parametrize("exponent", [-900, -20, 20, 900])
def test_a_power_of_two_scales_the_centers_exactly(exponent):
    values = np.random.default_rng(0).integers(4000, size=5000).astype(float)
    scaled = optimal_centers(np.ldexp(values, exponent), None, 7)
    assert np.array_equal(scaled, np.ldexp(optimal_centers(values, None, 7), exponent))


def test_memory_is_far_below_a_values_by_k_table():
    values, k = np.random.default_rng(0).normal(size=20_000), 1000
    optimal_centers(values[:5], None, 2)
    tracemalloc.start()
    optimal_centers(values, None, k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(values) * k


def test_the_limit_counts_distinct_values(monkeypatch):
    monkeypatch.setattr(one_column, "LIMIT", 20)
    assert optimal_centers(np.arange(11.0), None, 2) is None
    assert optimal_centers(np.arange(100.0) % 10, None, 2) == pytest.approx([2, 7])
