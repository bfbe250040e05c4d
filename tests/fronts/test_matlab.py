"""MATLAB's kmeans against published tables and against SciPy's distances."""

import naive_moves
import numpy as np
import pytest
from example_data import HABERMAN, IRIS
from naive_moves import DISTANCES, prepared, random_rows
from scipy.spatial.distance import cdist

from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.matlab import STARTS, kmeans

IRIS_START = [(4.4, 2.9, 1.4, 0.2), (5.0, 3.2, 1.2, 0.2), (6.3, 3.3, 4.7, 1.6)]
IRIS_BATCH = """150/144.909 4/143.181 5/140.999 5/131.651 11/107.511 12/89.6144 6/85.6414 3/84.4773
    4/83.6055 5/82.3714 4/81.3672 4/80.3157 3/79.6817 3/79.1156 1/78.9451"""
HABERMAN_BATCH = """306/35083.6 29/31905.2 18/30906.4 8/30686.4 3/30662.9 2/30651.4 2/30642.4
    3/30618.1 2/30595.2 1/30592.8"""
PAIRS = [0, 1, 10, 11, 20, 21]


@pytest.mark.parametrize(
    ("cells", "start", "batch", "online"),
    [
        (IRIS, IRIS_START, IRIS_BATCH, "1/78.9408"),
        (HABERMAN, [(49, 67, 1, 1), (75, 62, 1, 1)], HABERMAN_BATCH, "0/30592.8"),
    ],
)
def test_the_published_tables(cells, start, batch, online, capsys):
    kmeans(cells, len(start), start=start, display="iter")
    table = [*((1, *row.split("/")) for row in batch.split()), (2, *online.split("/"))]
    assert capsys.readouterr().out.splitlines() == [
        "  iter\t phase\t     num\t         sum",
        *(
            f"{i:6}\t{phase:6}\t{num:>8}\t{cost:>12}"
            for i, (phase, num, cost) in enumerate(table, 1)
        ),
        f"{len(table)} iterations, total sum of distances = {table[-1][2]}",
    ]


def test_the_online_phase_moves_row_50_of_iris():
    batch, both = (kmeans(IRIS, 3, start=IRIS_START, online_phase=on)[0] for on in ("off", "ON"))
    assert np.flatnonzero(batch != both).tolist() == [50]
    assert sorted(np.bincount(both)) == [38, 50, 62]


def test_the_published_cityblock_runs(capsys):
    starts = [
        [(64, 58, 0, 1), (38, 64, 1, 1)],
        [(30, 62, 3, 1), (51, 59, 13, 2)],
        [(53, 63, 0, 1), (54, 65, 23, 2)],
    ]
    for layout in starts, np.stack(starts), np.dstack(starts):
        assert kmeans(HABERMAN, None, "City", layout, display="final")[2].sum() == 3682
        assert capsys.readouterr().out.splitlines() == [
            f"{count} iterations, total sum of distances = {total}"
            for count, total in [(4, 3682), (5, 3684), (6, 4286)]
        ]
    assert kmeans(IRIS, 3, "city", replicates=10, random_state=0)[2].sum() == pytest.approx(159.3)


def test_single_row_moves_go_on_where_lloyd_stays():
    assert kmeans([0, 10, 16], 2, start=[5, 16], online_phase=False)[2].sum() == 50
    _, centers, costs, _ = kmeans([0, 10, 16], 2, start=[5, 16])
    assert (centers.tolist(), costs.sum()) == ([[0], [13]], 18)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("start", STARTS)
def test_results_agree_with_each_other_and_no_move_helps(distance, start):
    cells = random_rows(distance, np.random.default_rng(0), 60, 5)
    if (distance, start) == ("hamming", "uniform"):
        with pytest.raises(InputError, match="cannot be used with hamming"):
            kmeans(cells, 4, distance, start)
        return
    idx, C, sumd, D = kmeans(cells, 4, distance, start, replicates=2, random_state=0)
    middle = np.median if distance in ("cityblock", "hamming") else np.mean
    assert np.allclose(C, [middle(prepared(distance, cells)[idx == j], axis=0) for j in range(4)])
    expected = (
        cdist(cells, C, "cityblock") / 5 if distance == "hamming" else cdist(cells, C, distance)
    )
    assert np.allclose(D, expected)
    assert np.allclose(sumd, np.bincount(idx, D[np.arange(60), idx]))
    assert next(naive_moves.passes(distance, cells, idx, 4))[0] == 0
    assert np.array_equal(idx, kmeans(cells, 4, distance, start, replicates=2, random_state=0)[0])


def test_the_earliest_replicate_wins_a_tie():
    assert kmeans([0, 1, 10, 11], 2, start=[[[11], [0]], [[0], [11]]])[0].tolist() == [1, 1, 0, 0]


def test_rows_with_nan_are_left_out():
    idx, C, _, D = kmeans([[0, 0], [np.nan, 1], [2, 0], [9, 9]], 2, start=[[0, 0], [9, 9]])
    assert (idx.tolist(), C.tolist()) == ([0, -1, 0, 1], [[1, 0], [9, 9]])
    assert np.isnan(D).all(axis=1).tolist() == [False, True, False, False]


def test_the_farthest_row_alone_founds_an_empty_cluster():
    seen = []
    _, C, sumd, _ = kmeans(
        PAIRS, 3, start=[0, 10, 1000], on_iteration=lambda *row: seen.append(row)
    )
    assert seen[0][1].tolist() == [0, 0, 2, 1, 1, 1]
    assert (sorted(C.ravel()), sumd.sum()) == ([0.5, 10.5, 20.5], 1.5)


def test_a_dropped_cluster_keeps_its_number():
    idx, C, sumd, D = kmeans(PAIRS, 3, start=[0, 1000, 20], empty_action="drop")
    assert set(idx) == {0, 2}
    for values in C.T, sumd[None], D:
        assert (np.isnan(values) == [False, True, False]).all()


def test_an_empty_cluster_as_an_error_ends_only_its_replicate():
    with pytest.raises(InputError, match="cluster 2 lost all its rows at iteration 1"):
        kmeans(PAIRS, 3, start=[0, 10, 1000], empty_action="error")
    with pytest.warns(ClusteringWarning, match="replicate 0 was abandoned"):
        sumd = kmeans(PAIRS, 3, start=[[[0], [10], [1000]], [[0], [10], [20]]], empty_action="e")[2]
    assert sumd.sum() == 1.5


@pytest.mark.parametrize("start", STARTS)
def test_too_few_distinct_rows(start):
    with pytest.warns(ClusteringWarning, match="5 clusters, but the data has only 3 distinct"):
        _, C, _, _ = kmeans([0.1, 0.2, 0.3] * 50, 5, start=start, random_state=0)
    assert np.sort(C.ravel()) == pytest.approx([0.1, 0.2, 0.3, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize(("max_iter", "total"), [(2, 143.181), (16, 78.9408)])
def test_reaching_max_iter_warns(max_iter, total):
    with pytest.warns(ClusteringWarning, match=f"did not converge in {max_iter} iterations"):
        sumd = kmeans(IRIS, 3, start=IRIS_START, max_iter=max_iter)[2]
    assert sumd.sum() == pytest.approx(total, abs=5e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance": "co"}, "ambiguous: it could be cosine or correlation"),
        ({"distance": "euclidean"}, "one of sqeuclidean, cityblock, cosine, correlation, hamming"),
        ({"start": ""}, "one of plus, sample, uniform, cluster"),
        ({"X": [[np.nan, 1], [1, 2], [0, 0]], "distance": "cos"}, "row 2 is all zeros"),
        ({"X": [[1, 2], [3, 3]], "distance": "corr"}, "row 1 is constant"),
        ({"X": [[1, 0], [0, 2]], "distance": "ham"}, "row 1, column 1 is 2"),
        ({"X": [[np.nan, 0], [1, 0], [0, np.inf]]}, "row 2, column 1 is infinity"),
        ({"X": [np.nan, np.nan]}, "every row has a NaN"),
        ({"start": IRIS_START}, "2 clusters by 4 columns"),
        ({"start": IRIS_START[:2], "replicates": 3}, "3 replicates need as many"),
        ({"k": 4, "start": IRIS[:16].reshape(4, 4, 4)}, "replicates first or last"),
        ({"k": 151}, "151 clusters from 150 rows"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        kmeans(**{"X": IRIS, "k": 2, **options})
