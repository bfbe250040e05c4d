"""Cost against time: Kentroid's `effort` and `max_samples`, and the peers' defaults."""

from argparse import Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks import markdown
from benchmarks.contenders import ROUGH_PEERS, fit
from benchmarks.harness import OURS, Bench, Case, Contender, selected_workloads

SHOWN = ["cities", "flights-100", "fashion-256"]  # unless --workloads names others
EFFORT = "Kentroid, effort"
SAMPLE = "Kentroid, max_samples with effort=0"
STYLES = {  # colour and marker
    EFFORT: ("#0072b2", "o"),
    SAMPLE: ("#56b4e9", "o"),
    "scikit-learn": ("#e69f00", "s"),
    "intelex": ("#cc79a7", "P"),
    "faiss": ("#009e73", "^"),
    "SuperKMeans": ("#d55e00", "D"),
}


class Point(NamedTuple):
    series: str
    label: str
    seconds: float
    cost: float


def _entries(k: int) -> Iterator[tuple[str, str, Contender]]:
    for effort in (0, 1, 2, 4):
        yield EFFORT, str(effort), fit(OURS, effort=effort)
    for share in (32, 128):
        yield SAMPLE, f"{share} × k", fit(OURS, effort=0, max_samples=share * k)
    for peer in (fit("scikit-learn"), fit("intelex"), *ROUGH_PEERS):
        yield peer.name, "", peer


def _points(bench: Bench, case: Case, seeds: int) -> Iterator[Point]:
    for series, label, contender in _entries(case.k):
        if runs := bench.seeded(contender, case, seeds):
            yield Point(series, label, fmean(r.seconds for r in runs), fmean(r.cost for r in runs))


def draw(panels: dict[str, list[Point]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import FixedLocator, LogLocator

    canvas = Figure(figsize=(max(7, 3.6 * len(panels)), 3.8), layout="constrained")
    lines = {}
    for place, (title, points) in enumerate(panels.items(), start=1):
        axes = canvas.add_subplot(1, len(panels), place, title=title, xscale="log")
        lowest = min(point.cost for point in points)
        for series in dict.fromkeys(point.series for point in points):
            own = [point for point in points if point.series == series]
            places = [(point.seconds, 100 * (point.cost / lowest - 1)) for point in own]
            color, marker = STYLES[series]
            (lines[series],) = axes.plot(*zip(*places, strict=True), color=color, marker=marker)
            for point, xy in zip(own, places, strict=True):
                axes.annotate(point.label, xy, (4, 5), textcoords="offset points", fontsize=8)
        axes.set_xlabel("Seconds")
        axes.set_yscale("symlog", linthresh=1)  # the peers can be tens of percent above
        axes.margins(0.1)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_locator(FixedLocator([0, 0.25, 0.5, 1, 2, 5, 10, 20, 50, 100]))
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    canvas.axes[0].set_ylabel("Cost above the lowest, %")
    canvas.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas.savefig(path, dpi=150, metadata={"Date": None})


def figure(bench: Bench, options: Namespace) -> None:
    seeds = options.seeds or 3
    markdown.heading("Cost against time", f"Means of {seeds} seeds. The peers use their defaults.")
    panels = {}
    for case in selected_workloads(options, among=None if options.workloads else SHOWN):
        if points := list(_points(bench, case, seeds)):
            panels[case.name] = points
            lowest = min(point.cost for point in points)
            rows = (
                [
                    f"{series} {label}".strip(),
                    markdown.duration(time),
                    markdown.excess(cost, lowest),
                ]
                for series, label, time, cost in points
            )
            markdown.table([case.name, "Time", "Cost above the lowest"], rows)
    if not find_spec("matplotlib"):
        print("Skipped the figure: matplotlib is not installed.\n")
    elif panels:
        draw(panels, options.figure)
        print(f"Wrote {options.figure.name}.\n")
