"""Memory-mapped and Dask data, against the same matrix in memory."""

import mmap
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from naive import blobs, data_for
from promises import assert_same_fit, assert_sound

from kentroid import KMeans
from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.fitting import Settings, fit
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import open_rows
from kentroid.engine.parted.rows import PartedRows

EUCLIDEAN = metric_named("euclidean")
X = blobs(5000, 6, 9, spread=2.0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)) * (np.arange(len(X)) > 1500)


def mapped(folder, matrix):
    path = folder / f"{len([*folder.iterdir()])}.npy"
    np.save(path, matrix)
    return np.load(path, mmap_mode="r")


@pytest.fixture(params=["file", "threads", "cluster"])
def in_parts(request, tmp_path, small_blocks):
    if request.param == "cluster":
        request.getfixturevalue("client")

    def hold(matrix):
        if request.param == "file":
            data = mapped(tmp_path, np.asfortranarray(matrix))
        else:
            data = da.from_array(matrix, chunks=((700, 0, 1, 1299, len(matrix) - 2000), 4))
        assert len(open_rows(data, EUCLIDEAN).parts.spans) > 1
        return data

    return hold


@pytest.mark.parametrize(
    ("metric", "center"),
    [(name, None) for name in ("euclidean", "cosine", "correlation", "chebyshev", "hamming")]
    + [("manhattan", "mean")],
)
def test_a_start_gives_the_in_memory_result(in_parts, metric, center):
    matrix = data_for(metric, 5000, 6, 9)
    start = np.unique(matrix, axis=0)[::7][:6]
    options = {"metric": metric, "center": center, "init": start, "max_iter": 12}
    assert_same_fit(KMeans(6, **options).fit(in_parts(matrix)), KMeans(6, **options).fit(matrix))


def test_weights_refills_and_a_part_of_no_weight(in_parts):
    start = np.concatenate([X[:4], np.full((2, 6), 1e3)])
    fits = (KMeans(6, init=start).fit(data, sample_weight=WEIGHTS) for data in (in_parts(X), X))
    assert_same_fit(*fits)


def test_parts_far_from_zero_and_from_each_other(in_parts):
    matrix = X + 1e9 * (1 + np.arange(len(X))[:, None] // 2000)
    options = {"init": matrix[::800], "max_iter": 4, "tol": 0}
    model, reference = (KMeans(7, **options).fit(data) for data in (in_parts(matrix), matrix))
    assert np.array_equal(np.asarray(model.labels_), reference.labels_)
    assert model.inertia_ == pytest.approx(reference.inertia_, rel=1e-6)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("options", [{}, {"init": "random", "n_init": 1}, {"max_samples": 900}])
def test_a_default_fit_keeps_the_promises(in_parts, options, weights):
    data = in_parts(X)
    model = KMeans(5, random_state=0, **options).fit(data, sample_weight=weights)
    assert_sound(model, data, X, weights)
    reference = KMeans(5, random_state=0, **options).fit(X, sample_weight=weights)
    assert model.inertia_ == pytest.approx(reference.inertia_, rel=0.03)


def test_a_seed_draws_the_rows_that_it_does_in_memory(in_parts):
    options = {"effort": 0, "random_state": 1, "max_iter": 3}
    fits = (KMeans(40, **options).fit(data, sample_weight=WEIGHTS) for data in (in_parts(X), X))
    assert_same_fit(*fits)


def test_random_starts_draw_different_rows_by_weight(in_parts):
    rows = open_rows(in_parts(X), EUCLIDEAN, WEIGHTS)
    drawn = rows.random_rows(300, np.random.default_rng(0))
    assert len(set(drawn)) == 300
    assert WEIGHTS[drawn].min() > 0
    assert WEIGHTS[drawn].mean() == pytest.approx(14 / 6, abs=0.15)
    assert np.array_equal(rows.take(drawn), X[drawn])


def test_tied_rows_are_numbered_as_in_memory(in_parts):
    grid = np.random.default_rng(0).integers(0, 2, (5000, 6)).astype(np.uint8)
    options = {"metric": "hamming", "effort": 0, "random_state": 0}
    assert_same_fit(KMeans(7, **options).fit(in_parts(grid)), KMeans(7, **options).fit(grid))


def test_fewer_distinct_rows_than_clusters(in_parts):
    with pytest.warns(ClusteringWarning, match=r"distinct clusters \(3\)"):
        model = KMeans(5, random_state=0).fit(in_parts(X[np.arange(5000) % 3]))
    assert (len(model.cluster_centers_), model.inertia_) == (3, 0)


def test_gaps_in_some_parts(in_parts):
    matrix = X.copy()
    matrix[2500::3, 1] = matrix[4000] = np.nan
    settings = Settings(init=X[:5], tol=0, max_iter=10)
    ours, theirs = (
        fit(open_rows(data, EUCLIDEAN, gaps=True), 5, settings, np.random.default_rng(0))
        for data in (in_parts(matrix), matrix)
    )
    assert np.array_equal(np.asarray(ours.labels), theirs.labels)
    assert theirs.labels[4000] == -1
    np.testing.assert_allclose(ours.centers, theirs.centers)


def test_bad_input_is_named_by_its_place_in_the_whole(in_parts):
    matrix = X.copy()
    matrix[[1717, 4000], 2] = np.nan
    with pytest.raises(InputError, match="row 1717, column 2 is NaN"):
        KMeans(3).fit(in_parts(matrix))
    matrix[1717] = 0
    with pytest.raises(InputError, match="row 4000, column 2 is NaN"):
        np.asarray(KMeans(3, effort=0).fit(X).predict(in_parts(matrix)))
    with pytest.raises(InputError, match="row 3000 has the weight -1"):
        KMeans(3).fit(in_parts(X), sample_weight=1.0 - 2 * (np.arange(len(X)) == 3000))
    with pytest.raises(InputError, match="every weight is zero"):
        KMeans(3).fit(in_parts(X), sample_weight=np.zeros(len(X)))
    with pytest.raises(InputError, match="manhattan metric's medians"):
        KMeans(3, metric="manhattan").fit(in_parts(X))


def test_a_batch_of_a_stream(in_parts):
    ours, theirs = (KMeans(9, init=X[:9], effort=0).partial_fit(data) for data in (in_parts(X), X))
    assert np.array_equal(np.asarray(ours.labels_), theirs.labels_)
    np.testing.assert_allclose(ours.costs_, theirs.costs_)


def test_threads_change_no_byte(in_parts):
    data = in_parts(X)
    one, three = (KMeans(8, effort=0, random_state=0, n_threads=n).fit(data) for n in (1, 3))
    assert one.cluster_centers_.tobytes() == three.cluster_centers_.tobytes()
    assert one.history_ == three.history_


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", ">f4", "?"])
def test_a_file_of_any_type(tmp_path, small_blocks, dtype):
    matrix = (np.abs(X) * 10 * (X > 0)).astype(dtype)
    data = mapped(tmp_path, matrix)
    assert isinstance(open_rows(np.asarray(data)[1:], EUCLIDEAN), PartedRows)
    start = np.unique(matrix, axis=0)[::9][:5]
    assert_same_fit(KMeans(5, init=start).fit(data), KMeans(5, init=start).fit(matrix))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_file_is_never_copied_whole(tmp_path, dtype):
    tile = (blobs(1000, 512, 8) * 8 + 128).astype(dtype)
    data = mapped(tmp_path, np.tile(tile, (100, 1)))
    model = KMeans(8, init=tile[:8], max_iter=2).fit(data)  # compiles
    tracemalloc.start()
    model.fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * data.size / 5
    assert np.array_equal(model.labels_[-1000:], model.predict(tile))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32], ids=["in blocks", "in place"])
def test_more_cells_than_32_bits_can_number(dtype):
    shape = 2**21 + 8, 2**10
    try:  # pages of zeros take no memory until they are written
        pages = mmap.mmap(-1, np.prod(shape) * dtype().itemsize, access=mmap.ACCESS_COPY)
    except OSError:
        pytest.skip("too little address space")
    data = np.ndarray(shape, dtype, pages)
    data[-3:, -1] = 7, 8, 9
    model = KMeans(2, init=data[[0, -1]], max_iter=1).fit(data)
    assert np.flatnonzero(model.labels_).tolist() == [len(data) - 3, len(data) - 2, len(data) - 1]
    assert (model.cluster_centers_.sum(), model.inertia_) == (8, 2)


def test_parts_shed_totals_that_outweigh_them(in_parts, monkeypatch):
    monkeypatch.setattr("kentroid.engine.parted.calls.KEPT_CELLS", 0)
    options = {"effort": 0, "random_state": 0, "max_iter": 5}
    assert_same_fit(KMeans(60, **options).fit(in_parts(X)), KMeans(60, **options).fit(X))
