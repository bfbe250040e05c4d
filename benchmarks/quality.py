"""How low a cost Kentroid's default fit reaches, and how soon, beside the peers."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks import harness, markdown, tradeoff, workloads
from benchmarks.comparison import compare, print_costs
from benchmarks.contenders import BKMEANS, CKMEANS, ROUGH_PEERS, fit
from benchmarks.costs import nearest
from benchmarks.harness import OURS, Bench, Case, Contender, Measurement, selected_workloads
from benchmarks.markdown import MISSING
from benchmarks.restarts import restart_costs

ROOT = Path(__file__).parent.parent
TEN_STARTS = fit("scikit-learn", "scikit-learn, n_init=10", n_init=10)
FISHER_COSTS = (
    *(152.347952, 78.851441, 57.228473, 46.446182, 39.039987),
    *(34.298230, 29.988944, 27.786092, 25.834055),
)
BEST_KNOWN = (  # data, metric, k, cost
    ("haberman", "euclidean", 2, 30566.573565),
    ("haberman", "manhattan", 2, 3678),
    ("iris", "euclidean", 3, 78.940841),
    ("iris", "manhattan", 3, 159.3),
    *(("Fisher's iris", "euclidean", k, cost) for k, cost in enumerate(FISHER_COSTS, start=2)),
)


def _small_data(name: str) -> np.ndarray:
    if name == "Fisher's iris":
        from sklearn.datasets import load_iris

        return load_iris().data
    path = ROOT / "examples" / f"{name}.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4))


def _success_cells(
    series: Sequence[list[Measurement]], succeeded: Callable[[Measurement], bool]
) -> list[str]:
    """Each contender's share of successes and mean time, then the last one's time over ours."""
    times = [fmean(run.seconds for run in runs) if runs else None for runs in series]
    cells = [
        f"{fmean(map(succeeded, runs)):.1%} in {markdown.duration(time)}" if time else MISSING
        for runs, time in zip(series, times, strict=True)
    ]
    return [*cells, markdown.times(times[0] and times[-1] and times[-1] / times[0])]


def optima(bench: Bench, options: Namespace) -> None:
    seeds = options.seeds or 200
    markdown.heading(
        "Best known costs",
        f"The share of {seeds} seeds that reach the cost, and the mean time of a fit. "
        "scikit-learn has no manhattan, so there it gives only the time of its Euclidean fit.",
    )

    def row(data: str, metric: str, k: int, best: float) -> list[str]:
        case = Case(f"{data}, {metric}, k = {k}", partial(_small_data, data), k)
        series = [
            bench.seeded(each, case, seeds) for each in (fit(OURS, metric=metric), TEN_STARTS)
        ]
        ours, theirs, ratio = _success_cells(series, lambda run: run.cost < best + 1e-6)
        return [
            case.name,
            ours,
            theirs if metric == "euclidean" else theirs.split("in ")[-1],
            ratio,
        ]

    markdown.table(["Case", OURS, TEN_STARTS.name, "Ratio"], (row(*each) for each in BEST_KNOWN))


def finds_every_cluster(true: np.ndarray, run: Measurement) -> bool:
    """Whether mapping each set of centers to its nearest in the other leaves none unmatched."""
    pairs = ((run.centers, true), (true, run.centers))
    return all(len(set(nearest(these, those))) == len(those) for these, those in pairs)


def sipu(bench: Bench, options: Namespace) -> None:
    seeds = options.seeds or 10
    markdown.heading(
        "SIPU sets",
        f"Fränti and Sieranoja's sets: the share of {seeds} seeds that find every true cluster, "
        "and the mean time of a fit. The ratio is bkmeans's time over Kentroid's.",
    )
    truths = sorted(options.sipu.glob("*.centroids.csv")) if options.sipu else []
    if not truths:
        print("Skipped: --sipu names no folder of NAME.csv and NAME.centroids.csv files.\n")
        return
    everyone = (fit(OURS), fit("scikit-learn"), BKMEANS)
    totals = np.zeros(len(everyone))

    def rows() -> Iterator[list[str]]:
        for path in truths:
            name = path.name.removesuffix(".centroids.csv")
            true = np.loadtxt(path, delimiter=",")
            load = partial(np.loadtxt, path.with_name(f"{name}.csv"), delimiter=",")
            series = [bench.seeded(each, Case(name, load, len(true)), seeds) for each in everyone]
            totals[:] += [sum(run.seconds for run in runs) / seeds for runs in series]
            yield [name, *_success_cells(series, partial(finds_every_cluster, true))]
        cells = (markdown.duration(total) if total else MISSING for total in totals)
        ratio = totals[-1] / totals[0] if totals[0] and totals[-1] else None
        yield ["Total", *cells, markdown.times(ratio)]

    markdown.table(["Set", *(each.name for each in everyone), "Ratio"], rows())


def default(bench: Bench, options: Namespace) -> None:
    markdown.heading(
        "The default fit",
        "`KMeans(k, random_state=0).fit(X)` in both libraries (iterations in brackets), and each "
        "cost beside the lowest of ten default scikit-learn fits.",
    )
    both = (fit(OURS), fit("scikit-learn"))
    cases = selected_workloads(options)
    results = compare(bench, cases, both)

    def row(name: str) -> list[str]:
        best = min(restart_costs(*workloads.named([name])))
        costs = (markdown.excess(run.cost, best) if run else MISSING for run in results[name])
        return [name, f"{best:.8g}", *costs]

    markdown.table(["Cost", "Best of ten", *(each.name for each in both)], map(row, results))


def _column(distribution: str) -> np.ndarray:
    return getattr(np.random.default_rng(0), distribution)(size=(1_000_000, 1))


def column(bench: Bench, options: Namespace) -> None:
    markdown.heading("One column", "A million float64 rows, k = 10, solved to the global optimum.")
    cases = [Case(name, partial(_column, name), 10) for name in ("normal", "lognormal", "uniform")]
    both = (fit(OURS), CKMEANS)
    print_costs(compare(bench, cases, both), both)


ROUGH_SETTINGS: list[dict[str, Any]] = [
    {"effort": 0, "max_iter": 25},
    {"init": "random", "n_init": 1, "effort": 0, "max_iter": 6, "max_samples": 40_000},
]


def _named_fit(settings: dict[str, Any]) -> Contender:
    return fit(OURS, ", ".join(f"{key}={value}" for key, value in settings.items()), **settings)


def _time_and_cost(contender: Contender, run: Measurement) -> list[str]:
    return [contender.name, markdown.duration(run.seconds), f"{run.cost:.8g}"]


def _margin(ours: Measurement, peer: Measurement | None) -> str:
    if peer is None:
        return MISSING
    return f"{markdown.times(peer.seconds / ours.seconds)}, {markdown.excess(ours.cost, peer.cost)}"


def rough(bench: Bench, options: Namespace) -> None:
    markdown.heading(
        "A rough answer fast",
        "Kentroid's quick settings beside the peers' default fits, with labels for every row. "
        "Under each peer: its time over Kentroid's, and Kentroid's cost above its cost.",
    )

    def rows(case: Case) -> Iterator[list[str]]:
        peers = [bench.best(peer, case) for peer in ROUGH_PEERS]
        for peer, run in zip(ROUGH_PEERS, peers, strict=True):
            if run:
                yield _time_and_cost(peer, run)
        for contender in map(_named_fit, options.rough or ROUGH_SETTINGS):
            if ours := bench.best(contender, case):
                yield [*_time_and_cost(contender, ours), *(_margin(ours, run) for run in peers)]

    for case in selected_workloads(options, among=["fashion-256", "glosses"]):
        markdown.table(
            [case.name, "Time", "Cost", *(each.name for each in ROUGH_PEERS)], rows(case)
        )


PARTS = {part.__name__: part for part in (optima, sipu, default, column, rough, tradeoff.figure)}


def main() -> None:
    parser = harness.command_line(__doc__, PARTS)
    parser.add_argument("--sipu", type=Path, metavar="FOLDER", help="where the SIPU sets are")
    parser.add_argument("--seeds", type=int, help="for optima (200), sipu (10) and figure (3)")
    parser.add_argument(
        "--rough",
        nargs="+",
        type=json.loads,
        metavar="JSON",
        help="""settings to try, such as '{"effort": 0, "max_iter": 10}'""",
    )
    parser.add_argument(
        "--figure",
        type=Path,
        default=ROOT / "docs" / "images" / "cost-against-time.svg",
        metavar="FILE",
        help="the SVG or PNG to write (docs/images/cost-against-time.svg)",
    )
    harness.run_parts(PARTS, parser.parse_args())


if __name__ == "__main__":
    main()
