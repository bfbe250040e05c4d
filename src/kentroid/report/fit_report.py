"""The report on one fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kentroid import analysis
from kentroid.analysis import Column, Judgement, Partition, Profile, Sweep
from kentroid.analysis.profiles import NumberProfile, example_rows
from kentroid.analysis.rules import find_rules
from kentroid.analysis.samples import Sample, cluster_means, draw_by_cluster
from kentroid.analysis.verdict import STABLE
from kentroid.kernels.arrays import Indices
from kentroid.report import charts, pages
from kentroid.report.maps import Axis, Scatter, category_axis, column_axis, principal_axes
from kentroid.report.style import MOST_CLUSTERS, Figure

# These limits keep the page readable, and under 8 MB whatever the data.
_MOST_POINTS = 3_000
_MOST_FEATURE_AXES, _MOST_DESCRIPTIVE_AXES = 30, 8
_LARGEST_SWEPT_K = 20  # beyond this, a k that was given is not compared with others


def _numbered(rows: Indices) -> list[str]:
    return [f"row {row}" for row in rows]


@dataclass
class Report:
    """Everything worth saying about a fit, as figures or as a page."""

    partition: Partition
    columns: Sequence[Column]
    title: str = "Clusters"
    sweep: Sweep | None = None  # the one that chose k, if any did
    judgement: Judgement | None = None
    history: Sequence[charts.Iteration] = ()
    row_names: Callable[[Indices], Sequence[str]] = _numbered
    column_notes: Sequence[tuple[str, str, str]] = ()  # name, role, what was done
    notes: Sequence[str] = ()
    command: str = ""

    def html(self) -> str:
        """The whole report, as one page that needs no network."""
        axes = [
            {"layout": axis.layout(), "values": self._scatter.coordinates(axis)}
            for axis in self._axes
        ]
        return pages.page(
            "fit.html",
            self._figures(),
            axes,
            **self._overview(),
            axis_names=[axis.name for axis in self._axes],
            n_points=len(self._points.index),
            rules=find_rules(self.partition, self._profile, self._n_shown),
            examples=[
                [list(map(self._names.get, rows)) for rows in ends] for ends in self._examples
            ],
            sweep=self._sweep,
            is_chosen=self.sweep is not None,
            column_notes=self.column_notes,
            command=self.command,
            stable=STABLE,
            most_columns=charts.MOST_COLUMNS,
        )

    def summary_html(self) -> str:
        """The verdict and a table of the clusters, without scripts, for a notebook."""
        return pages.fragment("summary.html", **self._overview())

    def figures(self) -> dict[str, Any]:
        """The report's Plotly figures by name, less any that this fit has no data for."""
        from plotly import graph_objects

        return {
            name: graph_objects.Figure(each["data"], each["layout"] | {"template": "none"})
            for name, each in self._figures().items()
        }

    def _figures(self) -> dict[str, Figure]:
        features = self._profile.features[: charts.MOST_COLUMNS]
        figures = {
            "profile": charts.profile_chart(self._profile, self._n_shown),
            "importance": charts.share_bars(
                [each.column.name for each in features], [each.explained for each in features]
            ),
            "map": self._scatter.flat(*self._axes[:2]),
        }
        if min(self.partition.X.shape[1], len(self._points.index)) >= 3:
            figures["scatter3d"] = self._scatter.solid(*self._axes[:3])
        if self._sweep is not None and len(self._sweep.scores) > 1:
            figures |= charts.score_charts(self._sweep, self.partition.k)
        if len(self.history) > 1:
            figures |= charts.iteration_charts(self.history, 1, "Iteration")
        return figures

    def _overview(self) -> dict[str, object]:
        self.judgement = self.judgement or analysis.judge(self.partition)
        return {
            "title": self.title,
            "partition": self.partition,
            "judgement": self.judgement,
            "profile": self._profile,
            "n_shown": self._n_shown,
            "notes": [*self.notes, *(self.sweep.notes if self.sweep else ())],
        }

    @property
    def _n_shown(self) -> int:
        return min(self.partition.k, MOST_CLUSTERS)

    @cached_property
    def _profile(self) -> Profile:
        return analysis.profile(self.partition, self.columns)

    @cached_property
    def _sweep(self) -> Sweep | None:
        fit = self.partition
        if self.sweep is not None or fit.k > _LARGEST_SWEPT_K:
            return self.sweep
        ks = range(2, max(10, fit.k + 2) + 1)
        return analysis.sweep(fit.X, ks, fit.metric, fit.weights, fit.n_threads, fit.seed)

    @cached_property
    def _examples(self) -> list[tuple[Indices, Indices]]:
        return example_rows(self.partition)[: self._n_shown]

    @cached_property
    def _points(self) -> Sample:
        return draw_by_cluster(self.partition, _MOST_POINTS)

    @cached_property
    def _names(self) -> dict[int, str]:
        examples = (rows for ends in self._examples for rows in ends)
        rows = np.unique(np.concatenate([self._points.index, *examples]))
        return dict(zip(rows.tolist(), self.row_names(rows), strict=True))

    @cached_property
    def _scatter(self) -> Scatter:
        rows = self._points.index
        return Scatter(
            self.partition.labels[rows], [self._names[row] for row in rows], self._n_shown
        )

    @cached_property
    def _axes(self) -> list[Axis]:
        """What the map can show, beginning with what it opens on."""
        sample, features, centers = self._points, self._profile.features, self.partition.centers
        labels = self.partition.labels[sample.index]
        columns = (
            features[:_MOST_FEATURE_AXES] + self._profile.descriptions[:_MOST_DESCRIPTIVE_AXES]
        )
        axes = [column_axis(each, sample.index) for each in columns]
        numbers = [str(cluster) for cluster in range(self._n_shown)]
        axes.insert(
            len(features), category_axis("Cluster", labels, np.arange(len(centers)), numbers)
        )
        if self.partition.metric.unit_length:  # a center is a direction: draw it among its rows
            centers = cluster_means(sample.points, labels, sample.weights, len(centers))
        filled = np.where(np.isnan(sample.points), np.nan_to_num(centers)[labels], sample.points)
        components = principal_axes(filled, centers, sample.weights)
        is_plain = len(features) <= 2 and all(isinstance(each, NumberProfile) for each in features)
        return axes + components if is_plain else components + axes
