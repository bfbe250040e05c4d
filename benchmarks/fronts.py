"""The MATLAB and classroom fronts, beside the loop that SciPy's `cdist` and NumPy make."""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks import machine
from benchmarks.contenders import common_start
from benchmarks.markdown import duration, heading, table, times
from kentroid import matlab, textbook

K = 8
SIZES = (150, 10_000, 1_000_000)
LOOP_ITERATIONS = 3  # each takes as long as the next
NORMS = {1: "cityblock", 2: "sqeuclidean", math.inf: "chebyshev"}


def overlapping_groups(n_rows: int, binary: bool = False) -> np.ndarray:
    """Twenty overlapping groups, so that eight clusters have crowded borders."""
    rng, n_columns = np.random.default_rng(0), 32 if binary else 10
    X = rng.normal(size=(20, n_columns))[rng.integers(20, size=n_rows)]
    X += rng.normal(size=X.shape)
    return (X > 0).astype(float) if binary else X


def seconds(run: Callable[[], object], n_rows: int) -> float:
    """The best of a few runs, or one run on large data."""
    taken = []
    for _ in range(5 if n_rows < 100_000 else 1):
        began = time.perf_counter()
        run()
        taken.append(time.perf_counter() - began)
    return min(taken)


def loop_iteration(X: np.ndarray, start: np.ndarray, distance: str, middle: Callable) -> float:
    def run() -> None:
        centers = start.copy()
        for _ in range(LOOP_ITERATIONS):
            labels = cdist(X, centers, distance).argmin(axis=1)
            for cluster in np.flatnonzero(np.bincount(labels)):
                centers[cluster] = middle(X[labels == cluster], axis=0)

    return seconds(run, len(X)) / LOOP_ITERATIONS


def matlab_rows(n_rows: int) -> Iterator[list[str]]:
    for distance in matlab.DISTANCES:
        X = overlapping_groups(n_rows, binary=distance == "hamming")
        start, phases = common_start(X, K, 0), []
        run = partial(matlab.kmeans, X, K, distance, start, max_iter=10_000)
        run(on_iteration=lambda row, *_, phases=phases: phases.append(row.phase))
        batch, both = seconds(partial(run, online_phase=False), n_rows), seconds(run, n_rows)
        is_median = distance in ("cityblock", "hamming")
        loop = phases.count(1) * loop_iteration(
            X, start, "cityblock" if is_median else distance, np.median if is_median else np.mean
        )
        yield [
            f"{distance}, {n_rows:,} rows",
            f"{duration(batch)} ({phases.count(1)})",
            f"{duration(both)} ({len(phases)})",
            duration(loop),
            times(loop / batch),
        ]


def textbook_rows(n_rows: int) -> Iterator[list[str]]:
    X = overlapping_groups(n_rows)
    for norm, distance in NORMS.items():
        run = partial(textbook.kmeans, X, K, norm, range(K))
        steps = len(run().steps)
        ours, loop = seconds(run, n_rows), steps * loop_iteration(X, X[:K], distance, np.mean)
        name = f"{norm}-norm, {n_rows:,} rows"
        yield [name, f"{duration(ours)} ({steps})", duration(loop), times(loop / ours)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES, metavar="N")
    sizes = parser.parse_args().rows
    heading(
        "MATLAB front",
        f"The whole call from one start, k = {K}, on 10 columns (hamming: 32), with iterations in "
        f"brackets. The loop does the batch phase alone; its time is that of {LOOP_ITERATIONS} "
        "iterations, scaled to as many as Kentroid's batch phase took.",
    )
    columns = ["Data", "Batch phase", "Both phases", "Loop", "Ratio, batch"]
    table(columns, (row for n_rows in sizes for row in matlab_rows(n_rows)))
    heading("Classroom front", "The same data and loop, with steps in brackets.")
    columns = ["Data", "Kentroid", "Loop", "Ratio"]
    table(columns, (row for n_rows in sizes for row in textbook_rows(n_rows)))
    print(f"- {machine.hardware()}\n- {machine.versions(['kentroid', 'scipy', 'numpy', 'numba'])}")


if __name__ == "__main__":
    main()
