"""Scatter plots of the rows, on principal components or on any columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kentroid.analysis.profiles import ColumnProfile, NumberProfile
from kentroid.kernels.arrays import Array, Floats
from kentroid.report.style import (
    GRID,
    INK,
    MOST_IN_LEGEND,
    NEUTRAL,
    Figure,
    color,
    compact,
    figure,
    label,
    percent,
    title,
)

_SHARE = r" \(\S+ of variance\)$"  # a title in three dimensions has no room for it
_SUBSPACE, _POWER_STEPS = 16, 5


@dataclass(frozen=True)
class Axis:
    """One direction to look along."""

    name: str
    values: Floats  # per row drawn
    centers: Floats  # per center drawn
    ticks: Sequence[str] = field(default_factory=list)  # what 0, 1, ... stand for, if categories

    def layout(self) -> dict[str, Any]:
        return {
            "title": title(label(self.name)),
            "tickmode": "array" if self.ticks else "auto",
            "tickvals": list(range(len(self.ticks))),
            "ticktext": [label(tick, 16) for tick in self.ticks],
        }


def principal_axes(points: Floats, centers: Floats, weights: Floats) -> list[Axis]:
    """Up to three principal components, by subspace iteration so that wide data stays quick."""
    mean = np.average(points, axis=0, weights=weights)
    spread = (points - mean) * np.sqrt(weights)[:, None]
    spread /= np.abs(spread).max() or 1.0
    basis = np.random.default_rng(0).normal(size=(points.shape[1], _SUBSPACE))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(spread.T @ (spread @ basis)).Q
    _, lengths, turns = np.linalg.svd(spread @ basis, full_matrices=False)
    shares = lengths**2 / ((spread**2).sum() or 1.0)
    axes = []
    for index, direction in enumerate((turns @ basis.T)[:3]):
        direction *= np.sign(direction[np.abs(direction).argmax()])
        name = f"Component {index + 1} ({percent(shares[index])} of variance)"
        axes.append(Axis(name, (points - mean) @ direction, (centers - mean) @ direction))
    return axes


def column_axis(profile: ColumnProfile, rows: Array) -> Axis:
    column = profile.column
    if isinstance(profile, NumberProfile):
        return Axis(column.name, column.values[rows].astype(np.float64), profile.centers)
    places = profile.places[column.values[rows].astype(np.intp) + 1]
    return category_axis(column.name, places, profile.shares.argmax(axis=1), profile.categories)


def category_axis(name: str, places: Array, centers: Array, ticks: Sequence[str]) -> Axis:
    """Rows are shaken a little, so that those of one category do not hide each other."""
    shake = np.random.default_rng(list(name.encode())).uniform(-0.3, 0.3, len(places))
    return Axis(name, places + shake, centers.astype(np.float64), ticks)


@dataclass(frozen=True)
class Scatter:
    """The rows to draw, with a trace for each of the first clusters and one for the centers."""

    labels: Array
    row_names: Sequence[str]
    n_clusters: int  # later ones share a gray trace

    def coordinates(self, axis: Axis) -> list[list[float]]:
        """What each trace has along an axis."""
        values = [compact(axis.values[rows]) for rows in self._traces().values()]
        return [*values, axis.centers[: self.n_clusters].tolist()]

    def flat(self, x: Axis, y: Axis) -> Figure:
        size = 9 if len(self.labels) < 100 else 7 if len(self.labels) < 1000 else 4
        traces = self._draw("scatter", {"x": x, "y": y}, size)
        for trace, rows in zip(traces, self._traces().values(), strict=False):
            trace["hovertext"] = [label(self.row_names[row]) for row in rows]
        return figure(traces, 440, xaxis=x.layout(), yaxis=y.layout())

    def solid(self, x: Axis, y: Axis, z: Axis) -> Figure:
        axes = {"x": x, "y": y, "z": z}
        scene: dict[str, Any] = {
            f"{key}axis": {
                "title": {"text": label(re.sub(_SHARE, "", axis.name), 24)},
                "gridcolor": GRID,
            }
            for key, axis in axes.items()
        }
        scene |= {"aspectmode": "cube", "camera": {"eye": {"x": 0.7, "y": -2.4, "z": 0.9}}}
        traces = self._draw("scatter3d", axes, 4 if len(self.labels) < 1000 else 2)
        return figure(traces, 440, showlegend=False, scene=scene, dragmode="turntable")

    def _traces(self) -> dict[int, Array]:
        shown = np.minimum(self.labels, self.n_clusters)
        return {int(cluster): np.flatnonzero(shown == cluster) for cluster in np.unique(shown)}

    def _draw(self, kind: str, axes: dict[str, Axis], size: int) -> list[dict[str, Any]]:
        traces: list[dict[str, Any]] = []
        for cluster in self._traces():
            is_shown = cluster < self.n_clusters
            marker = {"color": color(cluster) if is_shown else NEUTRAL, "size": size}
            traces.append(
                {
                    "name": f"Cluster {cluster}" if is_shown else "Others",
                    "mode": "markers",
                    "marker": marker | {"opacity": 0.7},
                    "showlegend": self.n_clusters <= MOST_IN_LEGEND,
                }
            )
        traces.append(
            {
                "name": "Center",
                "mode": "markers+text",
                "text": [str(cluster) for cluster in range(self.n_clusters)],
                "textposition": "middle center",
                "textfont": {"color": INK, "size": 12, "weight": "bold"},
                "marker": {
                    "color": "white",
                    "size": 20 if kind == "scatter" else 1,
                    "line": {"color": list(map(color, range(self.n_clusters))), "width": 2.5},
                },
                "showlegend": False,
            }
        )
        for key, axis in axes.items():
            for trace, values in zip(traces, self.coordinates(axis), strict=True):
                trace |= {"type": kind, key: values}
        return traces
