"""What is particular to Dask: lazy answers, what travels, lost workers, the scheduler's address."""

import os
import pickle
import signal
import socket

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from naive import blobs
from promises import assert_same_fit
from scipy import sparse

from kentroid import KMeans
from kentroid.engine.errors import InputError
from kentroid.engine.fitting import Settings, fit
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import open_rows
from kentroid.engine.parted import remote

EUCLIDEAN = metric_named("euclidean")
X = blobs(20_000, 8, 12, spread=3.0).astype(np.float32)
WEIGHTS = np.linspace(0.1, 3, len(X))  # so that sums round
SETTINGS = Settings(init=X[:9], tol=0, max_iter=14)


def solve(rows, on_step=None):
    return fit(rows, 9, SETTINGS, np.random.default_rng(0), on_step)


def test_answers_for_each_row_are_lazy_and_follow_the_chunks(client):
    data = da.from_array(X, chunks=(3000, 5))
    model = KMeans(4, effort=0, random_state=0).fit(data)

    def refuse(*_, **__):
        raise AssertionError("computed too soon")

    with dask.config.set(scheduler=refuse):
        answers = model.labels_, model.predict(data), model.transform(data)
    assert all(answer.chunks[0] == data.chunks[0] for answer in answers)
    labels, predicted, distances = dask.compute(*answers)
    assert np.array_equal(labels, model.predict(X))
    assert np.array_equal(predicted, labels)
    assert np.array_equal(distances, model.transform(X))


def test_two_models_give_two_lazy_answers(client):
    data = da.from_array(X, chunks=(5000, -1))
    models = [KMeans(k, effort=0, random_state=0).fit(X) for k in (2, 3)]
    for model, labels in zip(models, dask.compute(*(m.predict(data) for m in models)), strict=True):
        assert np.array_equal(labels, model.labels_)


def test_a_dataframe_with_lazy_weights(client):
    table = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(w=np.arange(len(X)) % 3)
    table["c"] = table["c"].round().astype("Int64")
    frame = dd.from_pandas(table, npartitions=5)
    frame, table = frame[frame.a > -2], table[table.a > -2]
    features, options = ["a", "b", "c"], {"init": X[:4, :3], "max_iter": 5}
    model = KMeans(4, **options).fit(frame[features], sample_weight=frame.w)
    assert_same_fit(model, KMeans(4, **options).fit(table[features], sample_weight=table.w))
    assert list(model.feature_names_in_) == features
    with pytest.raises(InputError, match="real numbers"):
        KMeans(2).fit(frame.assign(name="text"))


def test_chunks_of_unknown_size():
    data = da.from_array(X, chunks=(3000, -1))
    data, options = data[data[:, 0] > 0], {"init": X[:4], "max_iter": 5}
    assert_same_fit(KMeans(4, **options).fit(data), KMeans(4, **options).fit(X[X[:, 0] > 0]))
    assert np.isnan(data.shape[0])


def test_sparse_blocks_are_refused():
    with pytest.raises(InputError, match="must be NumPy arrays"):
        KMeans(2).fit(da.from_array(X, chunks=(5000, -1)).map_blocks(sparse.csr_matrix))


def test_an_iteration_is_one_task_a_part_and_rows_stay_put(client, monkeypatch):
    gathered, gather = [], client.gather

    def recorded(futures):
        gathered.append(gather(futures))
        return gathered[-1]

    rows = open_rows(da.from_array(X, chunks=(5000, -1)), EUCLIDEAN)
    monkeypatch.setattr(client, "gather", recorded)
    rounds = []
    solve(rows, lambda _: rounds.append(len(gathered)))
    assert np.median(np.diff(rounds)) == 1
    assert max(len(pickle.dumps(answers)) for answers in gathered) < 5000


@pytest.mark.parametrize("sent", [False, True], ids=["dask array", "sent matrix"])
def test_a_killed_worker_changes_nothing(client, sent):
    def opened():
        if sent:
            return open_rows(X, EUCLIDEAN, WEIGHTS, client=client)
        return open_rows(da.from_array(X, chunks=(2500, -1)), EUCLIDEAN, WEIGHTS)

    def kill(record):
        if record.iteration == 11:
            held = client.has_what()
            busiest = max(held, key=lambda worker: len(held[worker]))
            killed.append(client.run(os.getpid, workers=[busiest])[busiest])
            os.kill(killed[0], signal.SIGKILL)

    killed, calm = [], solve(opened())
    shaken = solve(opened(), kill)
    assert killed
    assert shaken.centers.tobytes() == calm.centers.tobytes()
    assert shaken.history == calm.history
    assert np.array_equal(np.asarray(shaken.labels), solve(open_rows(X, EUCLIDEAN, WEIGHTS)).labels)


def test_a_matrix_with_gaps_and_weights_is_sent_to_a_scheduler(cluster):
    matrix, weights = X.copy(), np.arange(len(X)) % 3
    matrix[100::7, 2] = matrix[15_000] = np.nan
    with remote.connect(cluster.scheduler_address) as client:
        there = solve(open_rows(matrix, EUCLIDEAN, weights, gaps=True, client=client))
    here = solve(open_rows(matrix, EUCLIDEAN, weights, gaps=True))
    assert isinstance(there.labels, np.ndarray)
    assert np.array_equal(there.labels, here.labels)
    np.testing.assert_allclose(there.centers, here.centers, rtol=1e-6)


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as closed:  # bound, so that nothing else takes it, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with (
            pytest.raises(ConnectionError, match=f"no Dask scheduler answers at {address}"),
            remote.connect(address),
        ):
            pass


def test_a_malformed_address():
    with (
        pytest.raises(InputError, match="not a scheduler's address"),
        remote.connect("tcp://127.0.0.1:port"),
    ):
        pass
