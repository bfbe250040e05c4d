"""Kentroid on shapes and inputs other than the workloads', to show cliffs between its paths."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from benchmarks import contenders, harness, markdown
from benchmarks.comparison import compare, speedup, time_cells
from benchmarks.contenders import ITERATIONS, LLOYD_PEERS, lloyd
from benchmarks.harness import OURS, Bench, Case, Contender, selected_workloads

LONG_RUN = 0.1  # seconds; there are many cases, so only the quickest are repeated
KINDS = ("blobs", "noise")
Shape = tuple[int, int, int]  # rows, columns, k


def _generate(kind: str, n_rows: int, n_columns: int, k: int) -> np.ndarray:
    """Standard normal noise, which bounds prune least, or k blobs made by shifting it."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    if kind == "blobs":
        X += 3 * rng.standard_normal((k, n_columns), np.float32)[rng.integers(k, size=n_rows)]
    return X


def synthetic(kind: str, n_rows: int, n_columns: int, k: int) -> Case:
    name = f"{kind} {n_rows:,} × {n_columns:,}, k = {k:,}"
    return Case(name, partial(_generate, kind, n_rows, n_columns, k), k)


def _sweep(bench: Bench, title: str, shapes: Iterable[Shape]) -> None:
    markdown.heading(
        title,
        f"Float32, up to {ITERATIONS} iterations (in brackets) from one start with `tol=0`. The "
        "ratio is the fastest peer's time over Kentroid's.",
    )
    cases = [
        synthetic(kind, *shape)
        for shape in shapes
        for kind in (KINDS if shape[0] <= 1_000_000 else KINDS[:1])  # the peers take a minute
    ]
    compare(bench, cases, [lloyd(OURS), *LLOYD_PEERS], long_run=LONG_RUN)


def rows(bench: Bench, options: Namespace) -> None:
    _sweep(bench, "Rows", [(10**power, 4, 8) for power in range(2, 8)])


def columns(bench: Bench, options: Namespace) -> None:
    widths = (1, 2, 3, 5, 8, 12, 16, 24, 33, 64, 128, 300, 768, 1536)
    _sweep(bench, "Columns", [(min(50_000, 8_000_000 // width), width, 50) for width in widths])


def clusters(bench: Bench, options: Namespace) -> None:
    narrow = [(40_000, 6, k) for k in (2, 5, 16, 64, 256, 1024, 4096, 16_384)]
    wide = [(20_000, 96, k) for k in (2, 5, 16, 64, 256, 1024)]
    _sweep(bench, "Clusters", narrow + wide)


def _converted(convert: Callable[[np.ndarray], np.ndarray], case: Case) -> np.ndarray:
    return convert(case.load())


def _as_bytes(X: np.ndarray) -> np.ndarray:
    return (8 * X + 128).clip(0, 255).astype(np.uint8)


def _strided(X: np.ndarray) -> np.ndarray:
    return X.repeat(2, axis=1)[:, ::2]


INPUTS = {
    "float32": np.asarray,
    "float64": partial(np.asarray, dtype=np.float64),
    "float16": partial(np.asarray, dtype=np.float16),
    "uint8": _as_bytes,
    "Fortran order": np.asfortranarray,
    "every other column": _strided,
}


def _calls(library: str) -> dict[str, Contender]:
    no_search = {"effort": 0} if library == OURS else {}
    return {
        "weights": lloyd(library, weighted=True),
        "random start": lloyd(library, init="random", **no_search),
        "k-means++ start": lloyd(library, init="k-means++", **no_search),
        **{name: contenders.method(library, name) for name in ("predict", "transform", "score")},
    }


def variants(bench: Bench, options: Namespace) -> None:
    markdown.heading("Variants", "The same fit with one thing changed, and the other methods.")
    ours, theirs = _calls(OURS), _calls("scikit-learn")
    plain = (lloyd(OURS), lloyd("scikit-learn"))
    ratios = []

    def row(name: str, case: Case, pair: Iterable[Contender]) -> list[str]:
        runs = [bench.best(contender, case, LONG_RUN) for contender in pair]
        ratios.append(speedup(runs))
        return [name, *time_cells(runs)]

    def table_rows(case: Case) -> Iterator[list[str]]:
        for name, convert in INPUTS.items():
            yield row(name, case._replace(load=partial(_converted, convert, case)), plain)
        for name in ours:
            yield row(name, case, (ours[name], theirs[name]))

    for case in (synthetic("blobs", 200_000, 6, 20), synthetic("blobs", 30_000, 200, 100)):
        markdown.table([case.name, OURS, "scikit-learn", "Ratio"], table_rows(case))
    markdown.summarise_ratios([ratio for ratio in ratios if ratio])


def efforts(bench: Bench, options: Namespace) -> None:
    markdown.heading(
        "Whole fits",
        "With each library's own start and stopping rule: `effort=0` beside scikit-learn's "
        "default, and then the default search beside the ten starts that it replaces.",
    )
    shapes = [(300, 10, 8), (3000, 50, 20), (20_000, 4, 5), (20_000, 96, 50), (300_000, 10, 8)]
    cases = [synthetic(kind, *shape) for shape in shapes for kind in KINDS]
    for ours, theirs in ({"effort": 0}, {}), ({}, {"n_init": 10}):
        both = [contenders.fit(OURS, **ours), contenders.fit("scikit-learn", **theirs)]
        compare(bench, cases, both, long_run=LONG_RUN)


def memory_limit(X: np.ndarray, k: int) -> float:
    """The bytes that a fit may use beyond a C-ordered float32 or float64 input."""
    return 0.75 * X.nbytes + 32 * len(X) + 32 * k * X.shape[1] + 64e6


def memory(bench: Bench, options: Namespace) -> None:
    markdown.heading(
        "Memory",
        "Kentroid's peak beyond the input. The limit is 0.75 of the input + 32 bytes a row + "
        "32 bytes a center cell + 64 MB.",
    )
    strains = [(5_000_000, 1, 10), (5_000_000, 3, 64), (500_000, 32, 2048), (40_000, 128, 16_384)]
    cases = selected_workloads(options)
    if not options.workloads:
        cases += [synthetic("blobs", *shape) for shape in strains]

    def row(case: Case) -> list[str]:
        limit = memory_limit(case.load(), case.k)
        peaks = []
        for contender in (lloyd(OURS), contenders.fit(OURS)):
            run = bench.best(contender, case, long_run=0)
            peaks.append(run and run.peak_bytes)
            bench.close()
        share = markdown.MISSING if None in peaks else f"{max(peaks) / limit:.0%}"
        return [case.name, *map(markdown.megabytes, (*peaks, limit)), share]

    titles = ["Case", f"{ITERATIONS} iterations", "Default fit", "Limit", "Share of the limit"]
    markdown.table(titles, map(row, cases))


def growth(bench: Bench, options: Namespace) -> None:
    markdown.heading(
        "Ten times the rows",
        "Kentroid from the common start (iterations in brackets). The ratio is of the two times.",
    )

    def row(kind: str, n_rows: int, n_columns: int, k: int) -> list[str]:
        small, large = (synthetic(kind, n, n_columns, k) for n in (n_rows, 10 * n_rows))
        return [small.name, *time_cells([bench.best(lloyd(OURS), each) for each in (small, large)])]

    shapes = [(1_000_000, 3, 16), (100_000, 32, 100), (20_000, 384, 256)]
    table_rows = (row(kind, *shape) for shape in shapes for kind in KINDS)
    markdown.table(["Case", "Time", "Ten times the rows", "Ratio"], table_rows)


PARTS = {
    part.__name__: part for part in (rows, columns, clusters, variants, efforts, memory, growth)
}

if __name__ == "__main__":
    harness.run_parts(PARTS, harness.command_line(__doc__, PARTS).parse_args())
