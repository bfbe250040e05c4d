"""Sparse data, streams, a Dask cluster and a file larger than the memory allowed.

python -m benchmarks.scaling [--parts sparse stream dask file] [--gigabytes 6] [--folder DIR]
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import comparison, harness, workloads
from benchmarks.contenders import ITERATIONS, common_start
from benchmarks.costs import total_cost
from benchmarks.harness import LONG_RUN, OURS, RUNS, Answer, Bench, Case, Contender
from benchmarks.markdown import duration, excess, heading, megabytes, table, times

STREAMS = ("cities-100", "pixels-64", "flights-8", "flights-100", "patches-256", "fashion-10")
CLUSTERED = ("flights-8", "flights-100", "patches-256", "fashion-10")
CHUNKS = 4
FILE_COLUMNS, FILE_CLUSTERS, FILE_GROUPS = 128, 256, 1000


class Fit(NamedTuple):
    seconds: float
    n_iter: int
    cost: float


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, which has no other library's threads or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _best_fit(model: Any, X: Any, cost: Callable[[Any], float]) -> Fit:
    seconds: list[float] = []
    while len(seconds) < RUNS and min(seconds, default=0) < LONG_RUN:
        began = time.perf_counter()
        model.fit(X)
        seconds.append(time.perf_counter() - began)
    return Fit(min(seconds), model.n_iter_, cost(model))


def _print_pairs(peer: str, pairs: Iterator[tuple[str, Fit, Fit]]) -> None:
    def cells(name: str, ours: Fit, theirs: Fit) -> list[str]:
        fits = [f"{duration(fit.seconds)} ({fit.n_iter})" for fit in (ours, theirs)]
        return [name, *fits, times(theirs.seconds / ours.seconds), excess(theirs.cost, ours.cost)]

    table(["Case", OURS, peer, "Ratio", "Its cost over ours"], (cells(*pair) for pair in pairs))


def _fit_sparse(library: str, X: Any, k: int, default: bool) -> Fit:
    if library == OURS:
        from kentroid import KMeans
    else:
        from sklearn.cluster import KMeans

    start = X[np.random.default_rng(0).choice(X.shape[0], k, replace=False)].toarray()
    options = {} if default else {"init": start, "max_iter": ITERATIONS, "tol": 0}
    KMeans(2, random_state=0).fit(X[:5000])
    return _best_fit(KMeans(k, random_state=0, **options), X, lambda model: model.inertia_)


def sparse(_: Bench, options: argparse.Namespace) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer

    X = TfidfVectorizer().fit_transform(workloads.definitions())
    shape = f"{X.shape[0]:,} × {X.shape[1]:,}, {X.nnz:,} values"
    heading("Sparse", f"TF-IDF of the WordNet definitions: {shape}. Iterations in brackets.")
    pairs = (
        (
            f"k = {k}, {'defaults' if options.defaults else 'same start'}",
            *(_alone(_fit_sparse, name, X, k, options.defaults) for name in (OURS, "scikit-learn")),
        )
        for k in options.clusters
    )
    _print_pairs("scikit-learn", pairs)


def _shuffled(load: Callable[[], np.ndarray]) -> np.ndarray:
    return np.random.default_rng(0).permutation(load())


def _stream(library: str, size: int, X: np.ndarray, k: int, seed: int) -> Callable[[], Answer]:
    if library == OURS:
        from kentroid import KMeans
    else:
        from sklearn.cluster import MiniBatchKMeans as KMeans

    def run() -> Answer:
        model = KMeans(k, random_state=seed)
        for first in range(0, len(X), size):
            model.partial_fit(X[first : first + size])
        return Answer(model.cluster_centers_)

    return run


def stream(bench: Bench, options: argparse.Namespace) -> None:
    cases = harness.selected_workloads(options, STREAMS)
    if not options.in_order:
        cases = [case._replace(load=partial(_shuffled, case.load)) for case in cases]
    for size in options.batches:
        heading(f"Streams, {size:,} rows a batch", "One pass of `partial_fit`, costed on all rows.")
        contenders = [
            Contender(name, library, partial(_stream, library, size))
            for name, library in ((OURS, OURS), ("MiniBatchKMeans", "scikit-learn"))
        ]
        comparison.print_costs(comparison.compare(bench, cases, contenders), contenders)


def _fit_on_cluster(client: Any, case: Case, default: bool) -> tuple[str, Fit, Fit]:
    import dask.array as da
    import dask_ml.cluster
    from distributed import wait

    from kentroid import KMeans

    X = case.load()
    seats = zip(np.array_split(X, CHUNKS), cycle(client.nthreads()))
    blocks = [(client.scatter(block, workers=[worker]), block.shape) for block, worker in seats]
    data = da.concatenate([da.from_delayed(*block, X.dtype) for block in blocks]).persist()
    wait(data)
    start = {"init": common_start(X, case.k, 0), "max_iter": ITERATIONS, "tol": 0}
    models = [
        kmeans(case.k, random_state=0, **({} if default else start))
        for kmeans in (KMeans, dask_ml.cluster.KMeans)
    ]
    models[0].fit(data)  # loads the kernels on the workers
    fits = [
        _best_fit(m, data, lambda fitted: total_cost(X, fitted.cluster_centers_)) for m in models
    ]
    return case.name, *fits


def dask(_: Bench, options: argparse.Namespace) -> None:
    from distributed import Client

    kind = "Defaults" if options.defaults else "The same start"
    heading("Dask", f"{kind}; {CHUNKS} chunks held by two worker processes of one thread each.")
    cases = harness.selected_workloads(options, CLUSTERED)
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, **local) as client:
        _print_pairs("dask-ml", (_fit_on_cluster(client, c, options.defaults) for c in cases))


def write_blobs(path: Path, gigabytes: float) -> None:
    """Overlapping groups, more of them than the fit has clusters."""
    rng, rows = np.random.default_rng(0), int(gigabytes * 1e9 / 4 / FILE_COLUMNS)
    middles = rng.standard_normal((FILE_GROUPS, FILE_COLUMNS), np.float32)
    cells = np.lib.format.open_memmap(path, "w+", np.float32, (rows, FILE_COLUMNS))
    for block in np.array_split(cells, rows // 2**15 + 1):
        rng.standard_normal(dtype=np.float32, out=block)
        block += middles[rng.integers(FILE_GROUPS, size=len(block))]


def fit_file(path: Path, default: bool) -> list[str]:
    import psutil

    from kentroid import KMeans

    X, peak, done = np.load(path, mmap_mode="r"), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.01):
            memory = psutil.Process().memory_info()
            peak = max(peak, memory.rss - memory.shared)

    start = {"init": common_start(X, FILE_CLUSTERS, 0), "max_iter": ITERATIONS, "tol": 0}
    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    model = KMeans(FILE_CLUSTERS, random_state=0, **({} if default else start)).fit(X)
    seconds = time.perf_counter() - began
    done.set()
    return [
        f"{len(X):,}",
        megabytes(X.nbytes),
        f"{duration(seconds)} ({model.n_iter_})",
        megabytes(peak),
    ]


def file(_: Bench, options: argparse.Namespace) -> None:
    kind = "defaults" if options.defaults else "a given start"
    heading("A mapped file", f"{FILE_COLUMNS} float32 columns, k = {FILE_CLUSTERS}, {kind}.")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder, "blobs.npy")
        write_blobs(path, options.gigabytes)
        row = _alone(fit_file, path, options.defaults)
    table(["Rows", "File", "Time (iterations)", "Peak private memory of the process"], [row])


PARTS = {"sparse": sparse, "stream": stream, "dask": dask, "file": file}


def main() -> None:
    parser = harness.command_line(__doc__, PARTS)
    parser.add_argument("--defaults", action="store_true", help="default fits, not a given start")
    parser.add_argument("--clusters", type=int, nargs="+", default=[20, 200], help="for sparse")
    parser.add_argument("--batches", type=int, nargs="+", default=[1024, 16384], help="for stream")
    parser.add_argument("--in-order", action="store_true", help="do not shuffle the streams")
    parser.add_argument("--gigabytes", type=float, default=6, help="of the file")
    parser.add_argument("--folder", type=Path, help="for the file, which is deleted afterwards")
    harness.run_parts(PARTS, parser.parse_args())


if __name__ == "__main__":
    main()
