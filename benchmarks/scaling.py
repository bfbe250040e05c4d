"""Sparse data, streams, a Dask cluster and a file larger than the memory allowed.

python -m benchmarks.scaling [--parts sparse stream dask file] [--gigabytes 6] [--folder DIR]
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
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
from benchmarks.markdown import MISSING, duration, excess, heading, megabytes, table, times

STREAMS = ("cities-100", "pixels-64", "flights-8", "flights-100", "patches-256", "fashion-10")
CLUSTERED = ("flights-8", "flights-100", "patches-256", "fashion-10")
CHUNKS = 4
SPARSE_BATCH = 1024
SHORT_RUNS = 0.1  # seconds, that quick jobs are repeated for
FILE_COLUMNS, FILE_CLUSTERS, FILE_GROUPS = 128, 256, 1000


class Fit(NamedTuple):
    seconds: float
    n_iter: int
    cost: float


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, which has no other library's threads or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _best(job: Callable[[], Any]) -> tuple[float, Any]:
    """The least time, and the answer."""
    seconds: list[float] = []
    while (len(seconds) < RUNS or sum(seconds) < SHORT_RUNS) and min(seconds, default=0) < LONG_RUN:
        began = time.perf_counter()
        answer = job()
        seconds.append(time.perf_counter() - began)
    return min(seconds), answer


def _best_fit(model: Any, X: Any, cost: Callable[[Any], float]) -> Fit:
    return Fit(_best(partial(model.fit, X))[0], model.n_iter_, cost(model))


def _print_pairs(peer: str, pairs: Iterator[tuple[str, Fit, Fit]]) -> None:
    def cells(name: str, ours: Fit, theirs: Fit) -> list[str]:
        fits = [
            duration(fit.seconds) + f" ({fit.n_iter})" * bool(fit.n_iter) for fit in (ours, theirs)
        ]
        cost = excess(theirs.cost, ours.cost) if ours.cost else MISSING
        return [name, *fits, times(theirs.seconds / ours.seconds), cost]

    table(["Case", OURS, peer, "Ratio", "Its cost over ours"], (cells(*pair) for pair in pairs))


def _estimators(library: str) -> tuple[Any, Any]:
    """For fits, and for streams."""
    if library == OURS:
        from kentroid import KMeans

        return KMeans, KMeans
    from sklearn.cluster import KMeans, MiniBatchKMeans

    return KMeans, MiniBatchKMeans


def _fed(model: Any, batches: Sequence[Any]) -> np.ndarray:
    """The centers after a stream. `MiniBatchKMeans` labels every batch, so both are made to."""
    for batch in batches:
        _ = model.partial_fit(batch).labels_
    return model.cluster_centers_


def _batches(X: Any, size: int) -> list[Any]:
    return [X[first : first + size] for first in range(0, X.shape[0], size)]


def _tf_idf(every: int) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer().fit_transform(workloads.definitions()[::every])


def _hashed() -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer().transform(workloads.definitions()[::4])


def _one_hot() -> Any:
    """The flights' first five columns, as categories."""
    from sklearn.preprocessing import OneHotEncoder

    return OneHotEncoder(dtype=np.float32).fit_transform(workloads.load("flights")[:, :5])


SPARSE = {
    "tfidf-20": partial(_tf_idf, 1),
    "tfidf-200": partial(_tf_idf, 1),
    "hashed-10": _hashed,
    "onehot-10": _one_hot,
    "small-8": partial(_tf_idf, 60),
}


SPARSE_JOBS = ("start", "defaults", "predict", "transform", "score", "stream")


def _sparse_jobs(library: str, X: Any, k: int, jobs: Sequence[str]) -> list[Fit]:
    kmeans, streamed = _estimators(library)
    rng = np.random.default_rng(0)
    start = X[rng.choice(X.shape[0], k, replace=False)].toarray()
    fitted = kmeans(k, init=start, max_iter=1).fit(X)

    def measured(job: str) -> Fit:
        if job in ("start", "defaults"):
            given = {"init": start, "max_iter": ITERATIONS, "tol": 0} if job == "start" else {}
            return _best_fit(kmeans(k, random_state=0, **given), X, lambda model: model.inertia_)
        if job != "stream":
            return Fit(_best(partial(getattr(fitted, job), X))[0], 0, 0.0)
        batches = _batches(X[rng.permutation(X.shape[0])], min(SPARSE_BATCH, X.shape[0] // 8))
        seconds, fitted.cluster_centers_ = _best(lambda: _fed(streamed(k, random_state=0), batches))
        return Fit(seconds, 0, -fitted.score(X))

    return [measured(job) for job in jobs]


def sparse(_: Bench, options: argparse.Namespace) -> None:
    for name in options.matrices:
        X, k = SPARSE[name](), int(name.partition("-")[2])
        shape = f"{X.shape[0]:,} × {X.shape[1]:,}, {X.nnz:,} values"
        heading(f"Sparse, {name}", f"{shape}. Iterations in brackets.")
        fits = (_alone(_sparse_jobs, each, X, k, options.jobs) for each in (OURS, "scikit-learn"))
        _print_pairs("scikit-learn", zip(options.jobs, *fits, strict=True))


def _shuffled(load: Callable[[], np.ndarray]) -> np.ndarray:
    return np.random.default_rng(0).permutation(load())


def _stream(library: str, size: int, X: np.ndarray, k: int, seed: int) -> Callable[[], Answer]:
    streamed, batches = _estimators(library)[1], _batches(X, size)
    return lambda: Answer(_fed(streamed(k, random_state=seed), batches))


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
    parser.add_argument("--defaults", action="store_true", help="default fits, for dask and file")
    parser.add_argument("--matrices", nargs="+", choices=SPARSE, default=SPARSE, help="for sparse")
    parser.add_argument(
        "--jobs", nargs="+", choices=SPARSE_JOBS, default=SPARSE_JOBS, help="for sparse"
    )
    parser.add_argument("--batches", type=int, nargs="+", default=[1024, 16384], help="for stream")
    parser.add_argument("--in-order", action="store_true", help="do not shuffle the streams")
    parser.add_argument("--gigabytes", type=float, default=6, help="of the file")
    parser.add_argument("--folder", type=Path, help="for the file, which is deleted afterwards")
    harness.run_parts(PARTS, parser.parse_args())


if __name__ == "__main__":
    main()
