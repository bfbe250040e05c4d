"""A fit's columns in the form that the analysis and the report take."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from kentroid.analysis import Column
from kentroid.clustering.model import Model
from kentroid.engine.metrics import metric_named
from kentroid.kernels.arrays import Array
from kentroid.tables.categories import collect_categories
from kentroid.tables.features import Feature
from kentroid.tables.kinds import NAMES_ROWS
from kentroid.tables.limits import MAX_CATEGORIES
from kentroid.tables.matrices import stack
from kentroid.tables.missing import Blanker, Codes
from kentroid.tables.scaling import SCALES
from kentroid.tables.table import Table

_MOST_DESCRIPTIVE = 200  # columns of each sort; a report could not show more
_LONGEST_NAME = 40


@dataclass(frozen=True)
class _Decoded:
    """A feature's values, worked back from the matrix for just the rows that are asked for."""

    feature: Feature
    cells: Array

    def __getitem__(self, rows: Array) -> Array:
        cells = self.cells[rows].astype(np.float64)
        if self.feature.categories:
            return np.where(np.isnan(cells[:, 0]), -1, cells.argmax(axis=1))
        return cells[:, 0] * self.feature.spread + self.feature.offset


def feature_columns(model: Model, matrix: Array) -> list[Column]:
    has_units = not metric_named(model.metric).unit_length
    columns = []
    for feature, start in zip(model.encoder.features, model.encoder.starts, strict=True):
        values = cast(Array, _Decoded(feature, matrix[:, start : start + feature.width]))
        if feature.categories:
            columns.append(Column(feature.name, values, categories=feature.categories.names))
        else:
            centers = model.centers[:, start] if has_units else None
            columns.append(Column(feature.name, values, centers=centers))
    return columns


def descriptive_columns(
    model: Model, table: Table, rows: int, missing: list[Codes]
) -> list[Column]:
    places = [place for place, role in enumerate(model.roles) if role.role == "descriptive"]
    numeric = [p for p in places if not model.roles[p].categorical][:_MOST_DESCRIPTIVE]
    text = [p for p in places if model.roles[p].categorical][:_MOST_DESCRIPTIVE]
    found = {p: c for p, c in collect_categories(table, text, MAX_CATEGORIES).items() if c}
    if not numeric and not found:
        return []
    blank = Blanker([missing[place] for place in numeric])
    blocks = (
        np.column_stack(
            [blank(batch.numbers(numeric)), *(c.codes(batch.columns[p]) for p, c in found.items())]
        )
        for batch in table.batches()
    )
    values = stack(blocks, (rows, len(numeric) + len(found)), "float64")
    names = [None] * len(numeric) + [categories.names for categories in found.values()]
    return [
        Column(table.columns[place], cells, categories=categories, clustered=False)
        for place, cells, categories in zip([*numeric, *found], values.T, names, strict=True)
    ]


def column_notes(model: Model) -> list[tuple[str, str, str]]:
    """Each column's name, its role, and why it has that role and what was done to it."""
    notes: list[tuple[str, str, str]] = []
    for role in model.roles:
        treatment = "compared as categories" if role.categorical else SCALES[model.scale]
        done = f"; {treatment}" if role.role == "feature" else ""
        notes.append((role.name, role.role, role.reason + done))
    return notes


def row_names(model: Model, table: Table, rows: Array) -> list[str]:
    """Each row's place in the file and, if the table has one, its name or id."""
    places = [p for why in NAMES_ROWS for p, role in enumerate(model.roles) if role.reason == why]
    names = {}
    for taken, batch in table.take(rows):
        cells = batch.columns[places[0]] if places else [None] * len(batch)
        for row, number, cell in zip(taken, batch.row_numbers, cells, strict=True):
            names[row] = (
                f"row {number}" if cell is None else f"{str(cell)[:_LONGEST_NAME]} (row {number})"
            )
    return [names[row] for row in rows]
