"""Runs each library in a process of its own, and measures them all the same way."""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from benchmarks import machine, workloads
from benchmarks.costs import total_cost

OURS = "kentroid"
DISTRIBUTIONS = {
    OURS: "kentroid",
    "scikit-learn": "scikit-learn",
    "intelex": "scikit-learn-intelex",
    "faiss": "faiss-cpu",
    "superkmeans": "superkmeans",
    "scipy": "scipy",
    "bkmeans": "bkmeans",
    "ckmeans": "ckmeans",
}
RUNS = 4
LONG_RUN = 3.0  # seconds; a run this long is not repeated


class Case(NamedTuple):
    """A problem. `load` must pickle: each library's process calls it for its own copy."""

    name: str
    load: Callable[[], np.ndarray]
    k: int


class Answer(NamedTuple):
    centers: np.ndarray
    labels: np.ndarray | None = None
    n_iter: int | None = None


class Contender(NamedTuple):
    """One way to do a job. `prepare(X, k, seed)` is not timed; the function it returns is."""

    name: str
    library: str
    prepare: Callable[[np.ndarray, int, int], Callable[[], Answer]]
    metric: str = "euclidean"


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int | None  # beyond the input
    cost: float
    n_iter: int | None
    centers: np.ndarray


def _timed(run: Callable[[], Answer]) -> tuple[float, Answer]:
    began = time.perf_counter()
    answer = run()
    return time.perf_counter() - began, answer


def _warm_up(contender: Contender, X: np.ndarray, k: int) -> None:
    # Which kernels Kentroid loads depends on the shape; a few rows start a peer's threads.
    if contender.library != OURS:
        X, k = X[:1000], min(k, 2)
    contender.prepare(X, k, 0)()


def _measurement(
    contender: Contender, X: np.ndarray, seconds: float, peak_bytes: int | None, answer: Answer
) -> Measurement:
    cost = total_cost(X, answer.centers, answer.labels, contender.metric)
    return Measurement(seconds, peak_bytes, cost, answer.n_iter, answer.centers)


def _best_run(contender: Contender, case: Case, long_run: float) -> Measurement:
    X = case.load()
    _warm_up(contender, X, case.k)
    run = contender.prepare(X, case.k, 0)
    peak = machine.PeakMemory()
    seconds, answer = _timed(run)
    peak_bytes = peak.bytes()
    times = [seconds]
    # Quick runs are the noisiest, so they repeat more often.
    while min(times) < long_run and (len(times) < RUNS or sum(times) < long_run / 2):
        times.append(_timed(run)[0])
    return _measurement(contender, X, min(times), peak_bytes, answer)


def _seeded_runs(contender: Contender, case: Case, seeds: int) -> list[Measurement]:
    X = case.load()
    _warm_up(contender, X, case.k)
    runs = [_timed(contender.prepare(X, case.k, seed)) for seed in range(seeds)]
    return [_measurement(contender, X, seconds, None, answer) for seconds, answer in runs]


def _discard_output() -> None:
    """SuperKMeans prints remarks from C++, which would land in the middle of a table."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


class Bench:
    """The libraries' processes. Only one of them works at a time."""

    def __init__(self, libraries: Sequence[str] = tuple(DISTRIBUTIONS)) -> None:
        self.libraries = set(libraries)
        self.openblas_kernels: set[str] = set()
        self.notes: list[str] = []  # what was skipped or failed, and why
        self._processes: dict[str, ProcessPoolExecutor] = {}

    def best(
        self, contender: Contender, case: Case, long_run: float = LONG_RUN
    ) -> Measurement | None:
        """The quickest of a few runs with one seed; None if the contender could not run."""
        return self._call(_best_run, contender, case, long_run)

    def seeded(self, contender: Contender, case: Case, seeds: int) -> list[Measurement]:
        """One run for each seed from 0; none if the contender could not run."""
        return self._call(_seeded_runs, contender, case, seeds) or []

    def close(self) -> None:
        """End the processes. Later calls start new ones, which hold no memory from earlier."""
        while self._processes:
            self._processes.popitem()[1].shutdown()

    def _call(self, task: Callable[..., Any], contender: Contender, case: Case, *args: Any) -> Any:
        library = contender.library
        if library not in self.libraries:
            return None
        if library not in self._processes:
            self._processes[library] = ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _discard_output
            )
        process = self._processes[library]
        try:
            result = process.submit(task, contender, case, *args).result()
        except Exception as error:
            if library == OURS:
                raise
            if isinstance(error, ImportError):
                self.libraries.remove(library)
                self.notes.append(f"Skipped {DISTRIBUTIONS[library]}: {error}.")
            else:
                self.notes.append(f"{contender.name} did not run on {case.name}: {error}")
            self._processes.pop(library).shutdown()
            return None
        # Asking also gives the library's threads time to stop spinning before the next one runs.
        self.openblas_kernels |= process.submit(machine.openblas_kernels).result()
        return result


Part = Callable[[Bench, argparse.Namespace], None]


def selected_workloads(
    options: argparse.Namespace, among: Sequence[str] | None = None
) -> list[Case]:
    """The workloads chosen on the command line, of those named in `among` (by default, all)."""
    found = workloads.available(options.workloads, workloads.named(among))
    return [Case(workload.name, workload.load, workload.k) for workload in found]


def command_line(description: str | None, parts: Mapping[str, Part]) -> argparse.ArgumentParser:
    """The options that the benchmarks share."""
    parser = argparse.ArgumentParser(description=description)
    for option, names in (("--parts", parts), ("--libraries", DISTRIBUTIONS)):
        parser.add_argument(
            option,
            nargs="+",
            choices=list(names),
            default=list(names),
            metavar="NAME",
            help=f"of {', '.join(names)}",
        )
    workloads.add_option(parser)
    instructions = parser.add_mutually_exclusive_group()
    instructions.add_argument("--avx2", action="store_true", help=machine.AVX2_NOTE)
    instructions.add_argument(
        "--openblas-core",
        metavar="NAME",
        help="kernels for every OpenBLAS, such as SkylakeX; by default each chooses its own",
    )
    return parser


def run_parts(parts: Mapping[str, Part], options: argparse.Namespace) -> None:
    """Run the chosen parts, which print Markdown, then say what they ran on."""
    machine.choose_instructions(options.avx2, options.openblas_core)
    bench = Bench(options.libraries)
    for name in options.parts:
        try:
            parts[name](bench, options)
        finally:
            bench.close()
    print("## Conditions\n")
    for line in _conditions(bench, options):
        print(f"- {line}")


def _conditions(bench: Bench, options: argparse.Namespace) -> Iterator[str]:
    yield machine.hardware()
    yield machine.versions([*(DISTRIBUTIONS[name] for name in options.libraries), "numpy", "numba"])
    if bench.openblas_kernels:
        yield f"OpenBLAS kernels: {', '.join(sorted(bench.openblas_kernels))}"
    if options.avx2:
        yield machine.AVX2_NOTE
    yield from bench.notes
