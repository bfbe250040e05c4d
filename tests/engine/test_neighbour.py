"""Kentroid shares a process and a machine well."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import naive
import pytest

import kentroid
from kentroid import KMeans
from kentroid.engine.threads import default_threads

PACKAGE = Path(kentroid.__file__).parent
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
# Compiles one small kernel, and says on standard error when it has to.
ONE_KERNEL = """
import logging
import numpy as np
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of
logging.basicConfig(level="INFO")
rows = rows_of(np.array([[3, 4]], "{}"), metric_named("euclidean"))
print(rows.distances(np.zeros((1, 2)))[0, 0])
"""


def cost_of_a_fit(seed):
    X = naive.blobs(60_000, 4, 30)
    return KMeans(20, effort=0, n_threads=2, random_state=seed).fit(X).inertia_


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_fork():
    expected = [cost_of_a_fit(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(cost_of_a_fit, range(2)).get(timeout=300) == expected


def test_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cost_of_a_fit, range(8))) == [cost_of_a_fit(s) for s in range(8)]


def test_under_joblib():
    X, models = naive.blobs(60_000, 4, 30), [KMeans(k, random_state=0) for k in (5, 6)]
    fitted = joblib.Parallel(2)(joblib.delayed(model.fit)(X) for model in models)
    assert [model.inertia_ for model in fitted] == [model.fit(X).inertia_ for model in models]


def test_omp_num_threads_is_obeyed(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = default_threads()
    for asked, used in ("1", 1), ("1,4", 1), ("9999", cores), ("", cores):
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        assert default_threads() == used


def python(script, folder, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": ""} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@posix_only
@pytest.mark.parametrize("init", ["X[:16384]", "'k-means++'"])
def test_ctrl_c_stops_a_long_fit(init):
    script = f"""
import signal, time
import numpy as np
from kentroid import KMeans
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((400_000, 64), np.float32)
for k in 40, 400:
    KMeans(k, max_iter=2).fit(X[:20_000])
try:
    print("ready", flush=True)
    KMeans(16384, init={init}, tol=0).fit(X)
except KeyboardInterrupt:
    print("stopped")
"""
    with python(script, PACKAGE.parent) as child:
        assert child.stdout.readline() == "ready\n"
        time.sleep(1.5)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=30)[0] == "stopped\n"  # the whole fit takes minutes
        finally:
            child.kill()


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "kentroid", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def answer(process):
    """The kernel's result, and whether it had to be compiled."""
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return float(output), "compiling" in errors


def test_with_nowhere_to_write(install):
    # A file where each folder would go stops even the superuser.
    (install / "kentroid/kernels/__pycache__").touch()
    (install / "home").touch()
    nowhere = {name: str(install / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    assert answer(python(ONE_KERNEL.format("f8"), install, **nowhere)) == (25, True)


def test_two_processes_compiling_at_once(install):
    for compiles in True, False:
        racers = [python(ONE_KERNEL.format(kind), install) for kind in ("f4", "f8")]
        assert [answer(racer) for racer in racers] == [(25, compiles)] * 2


def test_an_upgrade_or_a_damaged_file_is_compiled_afresh(install):
    script, kernels = ONE_KERNEL.format("f8"), install / "kentroid/kernels"
    assert answer(python(script, install)) == (25, True)
    norms = kernels / "norms.py"  # a callee, in another file than the kernel
    norms.write_text(norms.read_text().replace("difference * difference", "difference"))
    assert answer(python(script, install)) == (7, True)
    (saved,) = kernels.glob("__pycache__/*.nbc")
    saved.write_bytes(saved.read_bytes()[:100])
    assert answer(python(script, install)) == (7, True)
