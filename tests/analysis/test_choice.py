import re

import numpy as np
import pytest
from fitted import groups, partition_of
from sklearn import metrics

from kentroid import choose_k
from kentroid.analysis import sweep
from kentroid.analysis.samples import Sample
from kentroid.engine.errors import RowError
from kentroid.engine.metrics import metric_named

EUCLIDEAN = metric_named("euclidean")
THREE = 12 * np.eye(3, 4)
FIFTEEN = groups([(15 * (i % 4) + i % 3, 15 * (i // 4) + i % 2) for i in range(15)], 40)


def test_a_short_range_is_named():
    assert "too short" in choose_k(FIFTEEN, range(2, 9), random_state=0).notes[0]


@pytest.mark.parametrize("largest", [15, 25, 60])
def test_a_longer_range_gives_the_same_answer(largest):
    choice = choose_k(FIFTEEN, range(2, largest + 1), random_state=0)
    assert (choice.k, choice.verdict, choice.notes) == (15, "natural", [])


def test_an_open_range_grows_to_fit():
    swept = sweep(FIFTEEN, None, EUCLIDEAN)
    assert (swept.k, max(swept.scores), swept.notes) == (15, 20, [])


def test_groups_within_distant_families():
    choice = choose_k(groups([(0, 0), (9, 0), (200, 0), (200, 9)]), random_state=0)
    assert (choice.k, choice.verdict) == (4, "natural")
    assert choice.scores[2].silhouette > choice.scores[4].silhouette


def test_a_small_group_beside_a_large_one():
    choice = choose_k(groups([(0, 0), (30, 0)], [3000, 15]), random_state=0)
    assert (choice.k, choice.verdict) == (2, "natural")


def test_an_outlier_does_not_hide_the_groups():
    choice = choose_k(np.vstack([groups(THREE), np.full(4, 500)]), random_state=0)
    assert (choice.k, choice.verdict) == (4, "natural")
    assert choice.explanation.startswith("3 natural groups, and a few stray rows")


CLOUDS = {
    "square": lambda rng, n: rng.random((n, 2)),
    "Gaussian": lambda rng, n: rng.normal(size=(n, 2)),
    "stretched": lambda rng, n: rng.normal(size=(n, 2)) * [10, 1],
    "log-normal": lambda rng, n: rng.lognormal(size=(n, 3)),
    "heavy tails": lambda rng, n: rng.standard_t(2, (n, 4)),
    "ratings": lambda rng, n: rng.integers(1, 6, (n, 2)),
    "a yes-or-no column": lambda rng, n: np.c_[rng.choice([-1, 1], n), rng.normal(size=n)],
    "one category": lambda rng, n: np.eye(3)[rng.integers(3, size=n)],
    "wide": lambda rng, n: rng.normal(size=(n // 10 + 20, 300)),
}


@pytest.mark.parametrize("n_rows", [60, 1500])
@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_has_no_natural_groups(kind, n_rows):
    X = CLOUDS[kind](np.random.default_rng(0), n_rows)
    assert choose_k(X, random_state=0).verdict != "natural"


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "cosine", "correlation", "hamming"])
def test_every_metric(metric):
    X = groups(np.repeat(np.eye(3), 8, axis=1), spread=0.25)
    choice = choose_k(X > 0.5 if metric == "hamming" else X, metric=metric, random_state=0)
    assert (choice.k, choice.verdict) == (3, "natural")


def test_scores_equal_scikit_learns():
    X = groups(THREE)
    labels = np.repeat(range(3), 60)
    scores = choose_k(X, random_state=0).scores[3]
    assert scores.cost == pytest.approx(60 * X.reshape(3, 60, 4).var(axis=1).sum())
    assert scores.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(X, labels))
    assert scores.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(X, labels))
    assert scores.silhouette == pytest.approx(metrics.silhouette_score(X, labels))


def test_the_gap_statistic_peaks_at_the_right_k():
    scores = choose_k(groups(THREE), range(1, 6), gap_statistic=True, random_state=0).scores
    assert max(scores, key=lambda k: scores[k].gap) == 3
    assert all(0 < each.gap_error < 0.2 for each in scores.values())


def test_rows_of_no_weight_do_not_count():
    choice = choose_k(groups(THREE), sample_weight=np.repeat([2, 0, 5], 60), random_state=0)
    assert (choice.k, choice.verdict) == (2, "natural")


def test_gaps():
    X = groups(np.repeat(THREE, 2, axis=1))
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    X[5] = np.nan
    assert sweep(X, None, EUCLIDEAN).k == 3
    assert partition_of(X, 3).labels[5] == -1


def test_large_data_is_sampled_and_says_so(tmp_path):
    np.save(tmp_path / "rows.npy", groups(12 * np.eye(4, 10), 50_000))
    choice = choose_k(np.load(tmp_path / "rows.npy", mmap_mode="r"), random_state=0)
    assert (choice.k, choice.verdict) == (4, "natural")
    assert re.search(r"sample of (19|20),\d{3} of the 200,000 rows", choice.notes[0])
    assert choice.scores[4].cost == pytest.approx(200_000 * 10, rel=0.02)


def test_a_bad_row_in_a_sample_keeps_its_number():
    X = groups(THREE, 10_000)
    X[25_000:] = 0
    with pytest.raises(RowError) as raised:
        sweep(X, None, metric_named("cosine"))
    assert raised.value.row == 25_000


@pytest.mark.parametrize(
    ("values", "k"), [([5], 1), ([1, 2], 1), ([7] * 9, 1), ([0, 1, 10, 11], 2), ([1, 2, 3] * 50, 3)]
)
def test_tiny_data(values, k):
    choice = choose_k(np.array(values)[:, None], random_state=0)
    assert choice.k == k
    assert "too few different rows" in choice.notes[0]


def test_one_seed_gives_one_answer_on_any_number_of_threads():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    first, second = (choose_k(X, random_state=1, n_threads=count) for count in (1, 3))
    assert repr(first) == repr(second)


@pytest.mark.parametrize("ks", [[], [0, 1], [2.5], 5, "abc"])
def test_a_bad_range_is_refused(ks):
    with pytest.raises(ValueError, match="ks must hold whole numbers"):
        choose_k(groups(THREE), ks)


@pytest.mark.parametrize(("metric", "n_columns"), [("cosine", 2), ("correlation", 3)])
def test_an_even_circle_of_directions_has_no_natural_groups(metric, n_columns):
    X = np.random.default_rng(0).normal(size=(1000, n_columns))
    assert choose_k(X, metric=metric, random_state=0).verdict != "natural"


def test_an_outlier_does_not_pass_for_a_segment():
    X = np.vstack([np.random.default_rng(0).random((500, 2)), [900, 900]])
    assert choose_k(X, random_state=0).k > 2
    assert "only a few stray rows" in choose_k(X, [2], random_state=0).explanation


def test_more_clusters_must_earn_their_place():
    choice = choose_k(np.random.default_rng(0).normal(size=(1000, 8)), random_state=0)
    widths = {k: scores.silhouette for k, scores in choice.scores.items()}
    assert choice.k == min(k for k in widths if widths[k] >= max(widths.values()) - 0.02)


def test_a_sample_keeps_the_outliers_that_would_take_a_cluster():
    X = np.vstack([groups(THREE, 100_000), groups([[20_000] * 4], 6)])
    choice = choose_k(X, random_state=0)
    assert choice.k == 4
    assert choice.explanation.startswith("3 natural groups, and a few stray rows")


def test_an_endless_range_is_refused():
    with pytest.raises(ValueError, match="at most 500 values"):
        choose_k(groups(THREE), range(2, 10**12))


def test_groups_that_k_means_cannot_single_out_are_mentioned():
    # Halving the wide group saves more cost than parting the two tight ones.
    X = np.vstack([groups([(0, 0)], 3000, spread=3), groups([(60, 0), (60, 5)], 100, spread=0.4)])
    choice = choose_k(X, range(2, 21), random_state=0)
    assert choice.k == 2
    assert "signs of 3 groups" in choice.notes[0]


def test_a_poor_fit_is_mended_from_a_finer_one(monkeypatch):
    X = groups([(0, 0), (30, 0), (30, 12)], [200, 60, 60])
    stuck = np.array([(-1.0, 0), (1, 0), (30, 6)])
    fit = Sample.fit

    def unlucky(sample, k, rng, start=None):
        return fit(sample, k, rng, stuck if k == 3 and start is None else start)

    monkeypatch.setattr(Sample, "fit", unlucky)
    assert sweep(X, None, EUCLIDEAN).k == 3
