"""A fitted model: all that is needed to give new rows their clusters."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kentroid.clustering import model_file
from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import Batch
from kentroid.tables.cells import listed
from kentroid.tables.files import atomic_path
from kentroid.tables.reading import ReadOptions, read_table
from kentroid.tables.table import Table

FILE_NAME = "model.json"


class Model(model_file.Contents):
    def __repr__(self) -> str:
        return f"<Model: {self.k} {self.metric} clusters on {listed(self.features)}>"

    @property
    def k(self) -> int:
        return len(self.centers)

    @property
    def features(self) -> list[str]:
        """The columns that are clustered on."""
        return self.encoder.names

    @property
    def center_values(self) -> dict[str, list[Any]]:
        """By feature, each cluster's center: a number, or the leading category if there is one."""
        values = {}
        for feature, start in zip(self.encoder.features, self.encoder.starts, strict=True):
            cells = self.centers[:, start : start + feature.width]
            if feature.categories:
                names = feature.categories.names
                values[feature.name] = [names[c.argmax()] if c.any() else None for c in cells]
            else:
                values[feature.name] = cells[:, 0].tolist()
        return values

    @property
    def center_table(self) -> pl.DataFrame:
        """The centers in original units, with a row for each cluster."""
        return pl.DataFrame(self.center_values)

    def predict(self, table: Any, **read_options: Any) -> Array:
        """Each row's nearest cluster, or -1 for a row with no usable cell. Columns go by name."""
        batches = self.label(read_table(table, ReadOptions(**read_options)))
        return np.concatenate([labels for _, labels in batches])

    def label(self, table: Table) -> Iterator[tuple[Batch, Array]]:
        """Each batch of a table with its rows' clusters."""
        if not table.has_names:
            table.columns = self._names_by_position(table)
        metric, unseen, first_row = metric_named(self.metric), Counter[str](), 0
        for batch, block in self.encoder.blocks(table, metric.allows_gaps, unseen):
            labels = np.full(len(block), -1, np.int32)
            if not (np.isnan(block[0]).all() and np.isnan(block).all()):
                with table.naming_rows(self.encoder.owner_names, first_row):
                    rows = rows_of(block, metric, gaps=True)
                    rows.check()
                rows.assign(self.scaled_centers, once=True)
                labels = rows.labels
            yield batch, labels
            first_row += len(block)
        if columns := list(+unseen):
            message = (
                f"categories in {listed(columns)} that the model has not seen match none of its own"
            )
            warnings.warn(message, ClusteringWarning, stacklevel=2)

    def _names_by_position(self, table: Table) -> list[str]:
        for names in ([role.name for role in self.roles], self.features):
            if len(names) == len(table.columns):
                return names
        raise InputError(
            f"{table.name} has no column names and {len(table.columns)} columns, "
            f"but the model needs {len(self.features)}: {listed(self.features)}."
        )

    def to_json(self) -> str:
        return model_file.dumps(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, to a file or to model.json in a folder."""
        with atomic_path(model_path(path)) as temporary:
            temporary.write_text(self.to_json(), encoding="utf-8")


def model_path(path: str | os.PathLike[str]) -> Path:
    place = Path(path).expanduser()
    return place / FILE_NAME if place.is_dir() else place


def load(path: str | os.PathLike[str]) -> Model:
    """The model in a file that `save` or `kentroid fit` wrote, or in a folder of results."""
    return Model(**vars(model_file.read(model_path(path))))
