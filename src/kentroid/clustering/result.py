"""What `kentroid.cluster` returns."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kentroid.clustering.model import Model, model_path
from kentroid.clustering.options import FitOptions
from kentroid.engine.fitting import Solution
from kentroid.engine.metrics import metric_named
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import Batch
from kentroid.tables.files import atomic_path, refuse_overwrite
from kentroid.tables.missing import Codes
from kentroid.tables.roles import Role
from kentroid.tables.table import Table
from kentroid.tables.writing import format_of, write_labeled

if TYPE_CHECKING:
    from kentroid.analysis import Judgement, Partition, Sweep
    from kentroid.report import Report


@dataclass(eq=False, repr=False)
class Result:
    """A table's clusters. The verdict and the report are worked out when first asked for."""

    model: Model
    table: Table
    options: FitOptions
    matrix: Array  # as clustered: scaled, with NaN for a gap
    weights: Array | None
    missing: list[Codes]  # for each of the table's columns
    solution: Solution
    sweep: "Sweep | None"  # how k was chosen, unless it was given
    notes: list[str]

    def __repr__(self) -> str:
        sizes = np.array2string(self.sizes, separator=", ", threshold=20)
        heading = f"{self.k} clusters of {len(self.labels):,} rows, sizes {sizes}"
        return "\n".join([heading, str(self.center_table), *self.notes])

    def _repr_html_(self) -> str:
        return self.page.summary_html()

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def labels(self) -> Array:
        """Each row's cluster, largest first; -1 for a row with no usable cell."""
        return self.solution.labels

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each cluster."""
        return np.bincount(self.labels + 1, minlength=self.k + 1)[1:]

    @property
    def cost(self) -> float:
        """The total distance of rows from their centers, in scaled units."""
        return self.solution.cost

    @property
    def features(self) -> list[str]:
        return self.model.features

    @property
    def roles(self) -> tuple[Role, ...]:
        return self.model.roles

    @property
    def centers(self) -> Array:
        """Clusters by features, in original units."""
        return self.model.centers

    @property
    def center_table(self) -> pl.DataFrame:
        return self.model.center_table

    @property
    def verdict(self) -> str:
        """Whether these are "natural" groups, "stable" segments or "unstable" ones."""
        return self.judgement.verdict

    @cached_property
    def judgement(self) -> "Judgement":
        from kentroid.analysis import judge

        return judge(self._partition)

    @cached_property
    def _partition(self) -> "Partition":
        from kentroid.analysis import Partition

        metric, centers = metric_named(self.model.metric), self.solution.centers
        return Partition(
            self.matrix, self.labels, centers, metric, weights=self.weights, seed=self.options.seed
        )

    @cached_property
    def page(self) -> "Report":
        from kentroid.clustering import columns
        from kentroid.report import Report

        model, table = self.model, self.table
        return Report(
            self._partition,
            columns.feature_columns(model, self.matrix)
            + columns.descriptive_columns(model, table, len(self.labels), self.missing),
            title=table.name,
            sweep=self.sweep,
            judgement=self.judgement,
            history=self.solution.history,
            row_names=partial(columns.row_names, model, table),
            column_notes=columns.column_notes(model),
            notes=self.notes,
            command=self.options.command(table.path),
        )

    def figures(self) -> dict[str, Any]:
        """The report's Plotly figures, by name."""
        return self.page.figures()

    def predict(self, table: Any, **read_options: Any) -> Array:
        """The clusters of another table's rows. Columns are matched by name."""
        return self.model.predict(table, **read_options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, for `kentroid.load` or `kentroid predict`."""
        self.model.save(self._not_the_input(model_path(path)))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that works offline."""
        with atomic_path(self._not_the_input(path)) as temporary:
            temporary.write_text(self.page.html(), encoding="utf-8")

    def write(self, path: str | os.PathLike[str], labels_only: bool = False) -> None:
        """Write every row with its cluster, as CSV or, by the extension, Parquet or Excel."""
        with atomic_path(self._not_the_input(path)) as temporary:
            self.write_labeled(temporary, labels_only)

    def write_labeled(self, path: Path, labels_only: bool) -> None:
        """The same, for a caller that has made the path safe to write."""
        with path.open("wb") as file:
            write_labeled(file, self.table, self._labeled(), format_of(path), labels_only)

    def _labeled(self) -> Iterator[tuple[Batch, Array]]:
        start = 0
        for batch in self.table.batches():
            yield batch, self.labels[start : start + len(batch)]
            start += len(batch)

    def _not_the_input(self, path: str | os.PathLike[str]) -> Path:
        target = Path(path).expanduser()
        refuse_overwrite(target, [self.table.path], force=True)
        return target
