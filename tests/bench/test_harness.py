"""The benchmarks' own arithmetic and plumbing. Nothing here is timed."""

import platform
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks import costs, machine, workloads
from benchmarks.comparison import iteration_time, speedup
from benchmarks.contenders import common_start, lloyd
from benchmarks.harness import Bench, Case, Contender, Measurement
from benchmarks.quality import finds_every_cluster

SCIPY_NAMES = {"euclidean": "sqeuclidean", "manhattan": "cityblock"}


def measurement(seconds=1.0, n_iter=None, centers=None):
    return Measurement(seconds, None, 0.0, n_iter, centers)


@pytest.mark.parametrize("metric", costs.ROW_COSTS)
def test_cost_agrees_with_scipy_across_chunks(metric, monkeypatch):
    monkeypatch.setattr(costs, "CHUNK_CELLS", 64)
    rng = np.random.default_rng(0)
    X, centers = rng.normal(size=(101, 5)).astype(np.float32), rng.normal(size=(7, 5))
    labels = rng.integers(7, size=101)
    table = cdist(X, centers, SCIPY_NAMES.get(metric, metric))
    expected = table[np.arange(101), labels].sum()
    assert costs.total_cost(X, centers, labels, metric) == pytest.approx(expected, rel=1e-12)
    if metric == "euclidean":
        assert costs.total_cost(X, centers) == pytest.approx(table.min(axis=1).sum(), rel=1e-12)


def test_common_start_has_no_twins():
    X = np.arange(40.0).repeat(25)[:, None]
    assert len(np.unique(common_start(X, 20, seed=0))) == 20


def test_speedup_is_over_the_fastest_peer_that_ran():
    runs = [measurement(2, n_iter=20), measurement(9, n_iter=3), None, measurement(6, n_iter=1)]
    assert speedup(runs) == 3
    assert speedup(runs, iteration_time) == 30
    assert speedup([runs[0], None]) is None


def test_two_centers_in_one_true_cluster_is_a_failure():
    true = np.array([[0.0], [10.0], [20.0]])
    assert finds_every_cluster(true, measurement(centers=np.array([[19.0], [1.0], [11.0]])))
    assert not finds_every_cluster(true, measurement(centers=np.array([[-1.0], [1.0], [16.0]])))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's Linux")
def test_peak_memory_counts_what_was_freed_but_not_what_came_before():
    np.ones(200_000_000, np.uint8)
    peak = machine.PeakMemory()
    np.ones(50_000_000, np.uint8)
    assert 45e6 < peak.bytes() < 100e6


def test_missing_data_is_named_and_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workloads, "CACHE", tmp_path)
    monkeypatch.setattr(workloads, "FASHION", tmp_path / "absent.gz")
    assert workloads.available(["fashion-10"]) == []
    assert "dataset-fashion-mnist" in capsys.readouterr().out


def test_a_peer_runs_and_a_missing_one_is_named_and_skipped():
    case = Case("two pairs", partial(np.array, [[0.0], [2.0], [10.0], [12.0]]), 2)
    absent = Contender("faiss", "faiss", partial(__import__, "not_installed", None))
    bench = Bench()
    try:
        assert bench.best(lloyd("scikit-learn"), case, long_run=0).cost == 4
        assert bench.best(absent, case) is None
    finally:
        bench.close()
    assert bench.notes == ["Skipped faiss-cpu: No module named 'not_installed'."]
