"""The fit report's charts of columns, scores and iterations."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from kentroid.analysis import Profile, Sweep
from kentroid.analysis.profiles import NumberProfile
from kentroid.kernels.arrays import Floats
from kentroid.report.style import (
    MOST_IN_LEGEND,
    NEUTRAL,
    Figure,
    color,
    curves,
    figure,
    number,
    percent,
    rows_axis,
    title,
)

MOST_COLUMNS = 20
_MOST_LINES = 6  # more would be a tangle
_CATEGORIES_SHOWN = 3
_ROW_HEIGHT = 32


class Iteration(Protocol):
    @property
    def moved(self) -> int: ...
    @property
    def cost(self) -> float: ...


class _Line(NamedTuple):
    name: str
    standing: Floats
    values: list[str]


def profile_chart(profile: Profile, n_clusters: int) -> Figure:
    """Each cluster's distance from the overall value, column by column."""
    lines = list(islice(_lines(profile), MOST_COLUMNS))
    traces = [
        {
            "type": "scatter",
            "name": f"Cluster {cluster}",
            "x": [line.standing[cluster] for line in lines],
            "y": list(range(len(lines))),
            "text": [line.values[cluster] for line in lines],
            "hoverinfo": "text+name",
            "mode": "lines+markers" if n_clusters <= _MOST_LINES else "markers",
            "line": {"color": color(cluster), "width": 1.2},
            "marker": {"size": 10},
        }
        for cluster in range(n_clusters)
    ]
    return figure(
        traces,
        100 + 5 * min(n_clusters, MOST_IN_LEGEND) + _ROW_HEIGHT * len(lines),
        showlegend=n_clusters <= MOST_IN_LEGEND,
        xaxis={"title": title("Standard deviations"), "zeroline": True, "zerolinecolor": NEUTRAL},
        yaxis=rows_axis([line.name for line in lines]),
    )


def _lines(profile: Profile) -> Iterator[_Line]:
    for feature in profile.features:
        name = feature.column.name
        if isinstance(feature, NumberProfile):
            values = [number(center, feature.spread) for center in feature.centers]
            yield _Line(name, feature.standing, values)
            continue
        for place in np.argsort(-np.ptp(feature.shares, axis=0))[:_CATEGORIES_SHOWN]:
            shares = feature.shares[:, place]
            line_name = f"{name}: {feature.categories[place]}"
            yield _Line(line_name, feature.standings[:, place], list(map(percent, shares)))


def share_bars(names: Sequence[str], shares: Sequence[float]) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(shares),
        "y": list(range(len(names))),
        "text": list(map(percent, shares)),
        "textposition": "auto",
        "hoverinfo": "skip",
        "marker": {"color": "#4a5d78"},
        "width": 0.62,
    }
    return figure(
        [bars],
        50 + _ROW_HEIGHT * len(names),
        xaxis={"range": [0, 1.02], "tickformat": ".0%", "dtick": 0.25},
        yaxis=rows_axis(names) | {"showgrid": False},
    )


def score_charts(swept: Sweep, k: int) -> dict[str, Figure]:
    ks = list(swept.scores)
    return {
        f"{name}_by_k": curves(
            ks,
            {name: [getattr(scores, name) for scores in swept.scores.values()]},
            "Clusters",
            mark=k if k in ks else None,
        )
        for name in ("silhouette", "calinski_harabasz", "davies_bouldin", "cost")
    }


def iteration_charts(history: Sequence[Iteration], first: int, unit: str) -> dict[str, Figure]:
    """Rows moved and total cost, for iterations numbered from `first`."""
    numbers = range(first, first + len(history))
    moved = curves(numbers, {"moved": [record.moved for record in history]}, unit)
    cost = curves(numbers, {"cost": [record.cost for record in history]}, unit)
    moved["layout"]["yaxis"]["rangemode"] = "tozero"
    return {"moved": moved, "cost": cost}
