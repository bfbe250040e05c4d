import numpy as np
import pytest
from fitted import columns_of, groups, partition_of

from kentroid.analysis import Column, profile
from kentroid.analysis.profiles import example_rows
from kentroid.analysis.rules import find_rules
from kentroid.analysis.samples import draw_by_cluster


def test_spend_ranks_first_and_gives_a_one_line_rule():
    X = groups([[0] * 6, [0] * 5 + [10]], [300, 200])
    partition = partition_of(X, 2)
    found = profile(partition, [*columns_of(X[:, :5]), Column("spend", 100 * X[:, 5])])
    assert found.features[0].column.name == "spend"
    assert found.features[0].explained > 0.9 > 0.05 > found.features[1].explained
    assert [cluster.name for cluster in found.clusters] == ["Low spend", "High spend"]
    rules = find_rules(partition, found, 2)
    assert [str(rule) for rule in rules] == ["spend ≤ 500", "spend > 500"]
    assert rules[0].accuracy == 1


def test_a_rule_is_scored_as_it_is_printed():
    X = np.random.default_rng(0).normal(size=(800, 3)) * 0.01
    partition = partition_of(X, 5)
    for cluster, rule in enumerate(find_rules(partition, profile(partition, columns_of(X)), 5)):
        matches = np.ones(len(X), bool)
        for name, sign, limit in map(str.split, rule.conditions):
            matches &= (X[:, int(name[1])] > float(limit)) == (sign == ">")
        members = partition.labels == cluster
        assert rule.precision == pytest.approx(members[matches].mean())
        assert rule.recall == pytest.approx(matches[members].mean())
        assert rule.accuracy == pytest.approx((matches == members).mean())
        assert rule.accuracy > 0.85


def test_weights_and_gaps():
    X = np.array([[0, 0], [2, np.nan], [1, 2], [10, 10], [14, 12], [np.nan, np.nan]])
    partition = partition_of(X, 2, weights=np.array([3.0, 1, 1, 1, 3, 9]))
    first, second = sorted(profile(partition, columns_of(X)).features, key=lambda f: f.column.name)
    assert first.centers == pytest.approx([0.6, 13])
    assert second.centers == pytest.approx([0.5, 11.5])
    assert first.overall == pytest.approx(55 / 9)


def test_categories():
    codes = np.repeat([0, 1, 1], [30, 20, 5])
    X = np.eye(2)[codes]
    partition = partition_of(X, 2)
    sex = np.tile([0, 1, -1, 0, 0], 11)
    columns = [Column("plan", codes, ["free", "paid"]), Column("sex", sex, "FM", clustered=False)]
    found = profile(partition, columns)
    assert [cluster.name for cluster in found.clusters] == ["Plan free", "Plan paid"]
    assert found.features[0].explained == pytest.approx(1)
    assert found.descriptions[0].categories == ["F", "(missing)", "M"]
    assert found.descriptions[0].shares[0] == pytest.approx([0.6, 0.2, 0.2])
    assert str(find_rules(partition, found, 2)[1]) == "plan is paid"


def test_typical_and_outlying_rows():
    X = np.array([[-9], [-2], [-1], [0], [1.5], [3], [7.5], [100]])
    (typical, outlying), (alone, none) = example_rows(partition_of(X, 2))
    assert (list(typical), list(outlying)) == ([3, 2, 4], [0, 6, 5])
    assert (list(alone), list(none)) == ([7], [])


def test_a_sample_keeps_small_clusters_and_their_weight():
    partition = partition_of(groups([[0], [1000]], [50_000, 3]), 2)
    sample = draw_by_cluster(partition, 2000)
    totals = np.bincount(partition.labels[sample.index], sample.weights)
    assert totals == pytest.approx([50_000, 3], rel=0.06)


@pytest.mark.parametrize("weights", [None, np.array([2.0, 1, 1, 1, 1, 2])])
def test_medians_are_compared_with_the_overall_median(weights):
    X = np.array([[0.0], [1], [2], [20], [21], [40]])
    partition = partition_of(X, 2, "manhattan", weights)
    column = Column("x", X[:, 0], centers=partition.centers[:, 0])
    assert profile(partition, [column]).features[0].overall == 11
