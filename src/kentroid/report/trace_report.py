"""The page that draws a run step by step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Floats
from kentroid.report import charts, pages
from kentroid.report.maps import Axis, Scatter, category_axis, principal_axes
from kentroid.report.style import MOST_CLUSTERS, color

_MOST_PICTURES = 12
_MOST_POINTS = 1_000


class TraceStep(NamedTuple):
    name: str
    centers: Array  # a row of NaN for a cluster that was dropped
    labels: Array
    moved: int
    cost: float


def trace_page(
    X: Array, names: Sequence[str], steps: Sequence[TraceStep], title: str, command: str
) -> str:
    """A picture of each step, with the rows moved and the total cost along the way."""
    rows = np.flatnonzero(steps[-1].labels >= 0)
    n_rows = len(rows)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_POINTS])
    k = len(steps[0].centers)
    x, y = _plane(X[rows].astype(np.float64), np.vstack([step.centers for step in steps]), names)
    paths = np.stack([x.centers, y.centers]).reshape(2, len(steps), k)

    # A long run changes most at the start, so its pictures thin out toward the end.
    drawn = np.geomspace(1, len(steps), _MOST_PICTURES).round().astype(int) - 1
    drawn = np.minimum(np.maximum(drawn, np.arange(_MOST_PICTURES)), len(steps) - 1)
    figures = charts.iteration_charts(steps, 0, "Step")
    for index in np.unique(drawn):
        scatter = Scatter(
            steps[index].labels[rows], [f"row {row}" for row in rows], min(k, MOST_CLUSTERS)
        )
        now = (
            Axis(axis.name, axis.values, path[index], axis.ticks)
            for axis, path in zip((x, y), paths, strict=True)
        )
        picture = figures[f"step{index}"] = scatter.flat(*now)
        picture["layout"].update(height=300, showlegend=False)
        for name, axis in ("xaxis", x), ("yaxis", y):
            picture["layout"][name]["range"] = _range(axis)
        picture["data"] += [
            {"x": paths[0, : index + 1, cluster], "y": paths[1, : index + 1, cluster]}
            | {"mode": "lines", "line": {"color": color(cluster), "dash": "dot"}, "zorder": -1}
            for cluster in range(scatter.n_clusters)
        ]
    return pages.page(
        "trace.html",
        figures,
        title=title,
        command=command,
        steps=steps,
        k=k,
        n_rows=n_rows,
        n_points=len(rows),
        n_columns=len(names),
    )


def _range(axis: Axis) -> tuple[float, float]:
    """Room for the rows and every step's centers, so that all pictures share a scale."""
    values = np.concatenate([axis.values, axis.centers])
    low, high = np.nanmin(values), np.nanmax(values)
    margin = (high - low) / 12 or 1
    return low - margin, high + margin


def _plane(points: Floats, centers: Floats, names: Sequence[str]) -> list[Axis]:
    """Two axes to draw on: the columns themselves if there are few enough."""
    if len(names) > 2 and len(points) > 1:
        return principal_axes(points, centers, np.ones(len(points)))[:2]
    axes = [Axis(*parts) for parts in zip(names, points.T, centers.T, strict=True)]
    return [*axes, category_axis("", np.zeros(len(points)), np.zeros(len(centers)), [""])][:2]
