import numpy as np
from fitted import groups, partition_of

from kentroid.analysis import judge


def test_quarters_of_a_square_are_stable():
    judgement = judge(partition_of(np.random.default_rng(0).random((2000, 2)), 4))
    assert judgement.headline == "No natural groups, but 4 stable segments"
    assert judgement.stability.min() > 0.85


def test_slices_of_a_ball_are_unstable():
    judgement = judge(partition_of(np.random.default_rng(0).normal(size=(2000, 6)), 4))
    assert judgement.verdict == "unstable"


def test_a_split_group_is_named():
    partition = partition_of(groups([(0, 0), (20, 0)], [400, 100]), 3)
    judgement = judge(partition)
    apart = partition.labels[-1]
    halves = sorted({0, 1, 2} - {apart})
    assert judgement.headline.endswith("within 2 natural groups")
    assert judgement.separation.runs_into(halves[0]) == halves[1:]
    assert judgement.separation.runs_into(apart) == []
    assert judgement.stability[apart] == 1


def test_weights_can_dig_a_valley():
    X = np.linspace(-1, 1, 600)[:, None]
    assert judge(partition_of(X, 2)).verdict == "stable"
    weights = np.where(np.abs(X[:, 0]) < 0.3, 0.01, 1)
    assert judge(partition_of(X, 2, weights=weights)).verdict == "natural"


def test_rows_that_lack_the_telling_column_do_not_fill_the_valley():
    X = groups([(0, 0), (10, 0)], 200)
    X[::4, 0] = np.nan
    X[1] = np.nan
    assert judge(partition_of(X, 2)).verdict == "natural"


def test_one_cluster():
    assert judge(partition_of(groups([(0, 0)]), 1)).headline == "One cluster"
