"""The online phase against brute force, and its pruning against the same loop without."""

import naive_moves
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_moves import DISTANCES, random_rows

from kentroid.engine import online as online_module
from kentroid.engine.metrics import metric_named
from kentroid.engine.online import online, partition_of
from kentroid.engine.sources import rows_of
from kentroid.kernels.moves import move_rows, tally

SMOOTH = ["sqeuclidean", "cosine", "correlation"]


def labeled(distance, cells, labels, weights=None):
    rows = rows_of(cells, metric_named(distance), weights)
    rows.relabel(labels, labels.max() + 1)
    return rows


def trail(rows, k):
    return [(moved, cost, labels.copy()) for moved, cost, labels in online(rows, k)]


@pytest.mark.parametrize("distance", DISTANCES)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    st.integers(10, 30), st.integers(1, 5), st.integers(1, 10), st.booleans(), st.integers(0, 99)
)
def test_every_pass_matches_brute_force(distance, n_rows, n_columns, k, weighted, seed):
    rng = np.random.default_rng(seed)
    cells, labels = random_rows(distance, rng, n_rows, n_columns), rng.permutation(n_rows) % k
    weights = np.exp(rng.normal(size=n_rows)) if weighted and distance in SMOOTH else None
    found = trail(labeled(distance, cells, labels, weights), k)
    expected = naive_moves.passes(distance, cells, labels, k, weights)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours[:2] == pytest.approx(theirs[:2], abs=1e-9)
        assert np.array_equal(ours[2], theirs[2])


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("n_rows", "k"), [(300, 40), (5001, 3), (8000, 12)])
@pytest.mark.parametrize("weighted", [False, True])
def test_pruning_changes_nothing(distance, n_rows, k, weighted):
    rng = np.random.default_rng(k)
    cells = random_rows(distance, rng, n_rows, 12 if distance == "hamming" else 2)
    weights = np.exp(rng.normal(size=n_rows)) if weighted else None
    rows = labeled(distance, cells, rng.permutation(n_rows) % k, weights)
    rule, partition = partition_of(rows, np.arange(n_rows), k)
    tally(rule, partition)
    for moved, _, labels in online(rows, k):
        assert moved == move_rows(rule, partition, None, 0, n_rows)[0]
        assert np.array_equal(labels, partition.labels)


def test_late_passes_skip_most_rows(monkeypatch):
    due = []

    def counting(rule, partition, bounds, first, last):
        due.append(np.mean(bounds.safe_until <= bounds.drift.sum()))
        return move_rows(rule, partition, bounds, first, last)

    monkeypatch.setattr(online_module, "move_rows", counting)
    cells = np.random.default_rng(0).normal(size=(20_000, 2))
    trail(labeled("sqeuclidean", cells, np.arange(len(cells)) % 5), 5)
    assert max(due[-5:]) < 0.05


@pytest.mark.parametrize("distance", DISTANCES)
def test_weighted_moves_only_lower_the_cost_and_leave_weightless_rows(distance):
    rng = np.random.default_rng(1)
    cells, labels = random_rows(distance, rng, 200, 4), np.arange(200) % 4
    weights = rng.integers(4, size=200).astype(float)
    rows = labeled(distance, cells, labels, weights)
    costs = []
    for after in [labels, *(labels for _, _, labels in trail(rows, 4)[:-1])]:
        rows.relabel(after, 4)
        costs.append(rows.costs(rows.centers(np.zeros((4, cells.shape[1])))).sum())
        assert np.array_equal(after[weights == 0], labels[weights == 0])
    assert len(costs) > 1
    assert (np.diff(costs) < 0).all()


@pytest.mark.parametrize("offset", [0, 1e9 + 0.1])
def test_a_tie_moves_nothing(offset):
    cells = np.array([[0.0], [0.1], [0.2]]) + offset
    for labels in [0, 0, 1], [0, 1, 1]:
        assert [
            moved for moved, _, _ in trail(labeled("sqeuclidean", cells, np.array(labels)), 2)
        ] == [0]


def test_a_huge_value_leaves_no_rounding_behind():
    cells = np.array([[1e17], [0.0], [1.0], [10.0], [11.0], [1e17]])
    *_, (_, cost, labels) = trail(labeled("sqeuclidean", cells, np.array([0, 0, 0, 1, 1, 2])), 3)
    assert cost == 1
    assert labels[0] == labels[5] != labels[1] == labels[2] != labels[3] == labels[4]


def test_directions_that_cancel_out():
    cells = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
    *_, (_, cost, _) = trail(labeled("cosine", cells, np.array([0, 0, 1, 1])), 2)
    assert cost == pytest.approx(4 - 2 * np.sqrt(2))
