"""The colors, number formats and figure layout that every page shares."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from kentroid.kernels.arrays import Array

# Plotly's own form, as plain data. Its Figure class would check each field, which is slow.
Figure: TypeAlias = dict[str, Any]

INK, MUTED, GRID, NEUTRAL = "#1c2430", "#5d6877", "#e6e9ee", "#a9b1bd"
_PALETTE = [
    *("#2468b4", "#d9730d", "#1b9277", "#b8478f", "#7a5fc7", "#9a7b0a"),
    *("#cc3d3d", "#2296b8", "#648f23", "#8a5a44", "#334e7d", "#5f6b78"),
]
MOST_IN_LEGEND = len(_PALETTE)
MOST_CLUSTERS = 40  # that a page shows one by one
_MOST_MARKERS, _MOST_TICKS = 40, 12  # along a curve
_AXIS = {
    "gridcolor": GRID,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 4,
}
_LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": MUTED},
    "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1.01,
        "yanchor": "bottom",
        "itemsizing": "constant",
    },
    "hovermode": "closest",
    "dragmode": False,  # so that a finger on a figure still scrolls the page
}


def color(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def number(value: float, spread: float = math.inf) -> str:
    """Three significant digits, or as many more as it takes to show differences of `spread`."""
    if not math.isfinite(value):
        return "–"
    if abs(value) < spread * 1e-9 < math.inf or value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    finest = min(magnitude - 2, math.floor(math.log10(spread)) - 1 if 0 < spread < math.inf else 99)
    if -6 < magnitude < 15:
        return f"{value:,.{max(-finest, 0)}f}".replace("-", "−")
    return f"{value:.{magnitude - finest}e}".replace("-", "−")


def percent(share: float) -> str:
    """A whole percentage that shows 0% and 100% only for none and for all."""
    if 1e-9 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def label(text: str, limit: int = 40) -> str:
    """Users' text for a figure: shortened, and escaped because Plotly reads tags and entities."""
    return html.escape(text if len(text) <= limit else text[: limit - 1] + "…", quote=False)


def figure(traces: Sequence[Mapping[str, Any]], height: int, **layout: Any) -> Figure:
    axes = {name: _AXIS | layout.get(name, {}) for name in ("xaxis", "yaxis")}
    return {"data": list(traces), "layout": _LAYOUT | layout | axes | {"height": height}}


def title(text: str) -> dict[str, Any]:
    return {"text": text, "standoff": 8}


def curves(
    x: Sequence[int], lines: Mapping[str, Sequence[float]], x_title: str, mark: int | None = None
) -> Figure:
    """A small line chart over whole numbers, with an optional vertical line at `mark`."""
    traces = [
        {
            "type": "scatter",
            "x": list(x),
            "y": list(y),
            "name": name,
            "mode": "lines+markers" if len(x) <= _MOST_MARKERS else "lines",
            "line": {"color": color(index), "width": 2},
            "marker": {"symbol": index},
            "cliponaxis": False,
        }
        for index, (name, y) in enumerate(lines.items())
    ]
    marker = {"type": "line", "x0": mark, "x1": mark, "yref": "paper", "y0": 0, "y1": 1}
    return figure(
        traces,
        230,
        showlegend=len(lines) > 1,
        xaxis={
            "title": title(x_title),
            "showgrid": False,
            "dtick": 1 if len(x) <= _MOST_TICKS else None,
        },
        shapes=[] if mark is None else [marker | {"line": {"color": NEUTRAL, "dash": "dot"}}],
    )


def rows_axis(names: Sequence[str]) -> dict[str, Any]:
    """A vertical axis that lists names from the top; unlike categories, they may repeat."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [label(name, 24) + " " for name in names],
        "range": [len(names) - 0.5, -0.5],
        "tickfont": {"color": INK},
    }


def compact(values: Array) -> list[float]:
    """Values with no more digits than a figure can show, to keep the page small."""
    finite = values[np.isfinite(values)]
    quartiles = np.quantile(finite, [0, 0.25, 0.75, 1]) if len(finite) else np.zeros(4)
    span = quartiles[2] - quartiles[1] or quartiles[3] - quartiles[0] or 1.0
    return [round(value, 4 - math.floor(math.log10(span))) for value in values.tolist()]
