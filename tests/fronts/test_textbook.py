"""The classroom algorithm against its published trace and a plain NumPy loop."""

import math

import numpy as np
import pytest
from example_data import CLASSROOM, IRIS

from kentroid import textbook
from kentroid.engine.errors import ClusteringWarning, InputError

CENTERS = [
    [(1, 2), (1, 3)],
    [(2.5, 1.5), (6.875, 7.625)],
    [(2.2, 2.8), (9.8, 10)],
    [(17 / 6, 10 / 3), (10.75, 11)],
]
GROUPS = [[0, 7], [0, 1, 6, 7, 9], [0, 1, 6, 7, 8, 9], [0, 1, 6, 7, 8, 9]]
TRACES = {
    1: (CENTERS, GROUPS, "7.00 12.50 6.90 3.12"),
    2: (CENTERS, GROUPS, "5.40 9.06 5.10 2.21"),
    math.inf: (
        [CENTERS[0], [(7.25, 7.125), (1, 3.5)], CENTERS[2][::-1], CENTERS[3][::-1]],
        [[0, 2, 3, 4, 5, 7, 8, 9], [2, 3, 4, 5, 8], [2, 3, 4, 5], [2, 3, 4, 5]],
        "5.00 6.75 4.08 1.63",
    ),
}


@pytest.mark.parametrize("norm", TRACES)
def test_the_published_trace(norm):
    centers, groups, movements = TRACES[norm]
    run = textbook.kmeans(CLASSROOM, 2, norm=norm, start=[0, 1])
    assert np.array_equal([step.centers for step in run.steps], centers)
    assert [np.flatnonzero(step.labels == 0).tolist() for step in run.steps] == groups
    assert " ".join(f"{step.movement:.2f}" for step in run.steps) == movements
    assert [step.moved for step in run.steps] == [10, 3, 1, 0]
    assert run.steps[-1].cost == pytest.approx(run.cost)
    assert (run.movement, run.stopped) == (0, "settled")
    assert np.array_equal(run.centers, centers[-1])


@pytest.mark.filterwarnings("ignore:stopped in a cycle")
@pytest.mark.parametrize("norm", TRACES)
@pytest.mark.parametrize("seed", range(10))
def test_every_step_matches_a_plain_loop(norm, seed):
    run = textbook.kmeans(IRIS, 5, norm=norm, close_enough=0, random_state=seed)
    assert len(set(run.start)) == 5
    centers = IRIS[run.start]
    for step in run.steps:
        labels = np.linalg.norm(IRIS[:, None] - centers, norm, axis=2)
        assert np.array_equal(step.centers, centers)
        assert np.allclose(
            labels[np.arange(150), step.labels], labels.min(axis=1), rtol=1e-15, atol=0
        )
        for cluster in np.unique(step.labels):
            centers[cluster] = IRIS[step.labels == cluster].mean(axis=0)
    distances = np.linalg.norm(IRIS - centers[run.labels], norm, axis=1)
    assert run.cost == pytest.approx(np.sum(distances**2 if norm == 2 else distances))


def test_it_never_stops_before_the_first_assignment():
    run = textbook.kmeans([0, 0.01, 0.03], 2, start=[0, 1])
    assert (len(run.steps), run.stopped) == (1, "close enough")
    assert run.centers.tolist() == [[0], [0.02]]


def test_ties_go_to_the_lowest_cluster_and_an_empty_group_keeps_its_center():
    run = textbook.kmeans([5, 5, 8], 2, start=[0, 1])
    assert run.steps[0].labels.tolist() == [0, 0, 0]
    assert run.steps[1].centers.tolist() == [[6], [5]]


def test_a_cycle_stops_and_says_so():
    cells = [(99, 9, 66), (30, 7, 40), (62, 92, 4), (57, 36, 39)]
    cells += [(66, 0, 92), (97, 99, 0), (1, 89, 76), (94, 38, 99)]
    with pytest.warns(ClusteringWarning, match="cycle"):
        run = textbook.kmeans(cells, 2, norm=math.inf, start=[0, 1])
    assert run.stopped == "cycle"
    assert any(np.array_equal(run.centers, step.centers) for step in run.steps[:-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": 3}, "norm must be 1, 2 or math.inf"),
        ({"start": [0, 10]}, "no row 10"),
        ({"start": [0, -1]}, "no row -1"),
        ({"start": [0]}, "must list 2 row numbers"),
        ({"start": CLASSROOM[:2]}, "must list 2 row numbers"),
        ({"close_enough": -1}, "close_enough"),
        ({"k": 11}, "11 clusters from 10 rows"),
        ({"X": [[0, 1], [2, np.nan]]}, "row 1, column 1 is NaN"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        textbook.kmeans(**{"X": CLASSROOM, "k": 2, **options})
