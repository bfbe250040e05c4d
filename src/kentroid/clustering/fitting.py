"""From a table to its clusters: read, give the columns roles, scale, choose k and fit."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kentroid.clustering.cautions import cautions
from kentroid.clustering.model import Model
from kentroid.clustering.options import FitOptions, Names
from kentroid.clustering.result import Result
from kentroid.engine.dense import blank_rows
from kentroid.engine.errors import InputError
from kentroid.engine.fitting import Record, Settings, Solution, fit
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import open_rows
from kentroid.engine.parted.remote import connect
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array
from kentroid.tables.features import Encoder
from kentroid.tables.limits import MAX_CENTER_CELLS, check_limit
from kentroid.tables.missing import Codes
from kentroid.tables.planning import plan_encoder
from kentroid.tables.reading import read_table
from kentroid.tables.roles import Role, assign_roles
from kentroid.tables.survey import survey, survey_with_codes
from kentroid.tables.table import Table


def cluster(
    table: Any,
    k: int | range | str = "auto",
    *,
    metric: str = "euclidean",
    columns: Names = None,
    exclude: Names = None,
    weights: str | None = None,
    scale: str | None = None,
    missing_codes: bool = True,
    effort: float | str = "auto",
    seed: int = 0,
    scheduler: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Result:
    """Cluster the rows of a file, a pandas or Polars frame, or an array.

    `k` is a number, a range to choose from, or "auto". `columns` and `exclude` override the choice
    of columns, and `weights` names a column of row weights. `scale` is "standard" (the default),
    "range", "robust" or "none". With `missing_codes`, a number such as -999 far outside its column
    is a gap. `scheduler` is the address of a Dask cluster to fit on. The options from `sheet` on
    say how to read a file. All are those of `kentroid fit`.
    """
    options = FitOptions(
        *(sheet, encoding, separator, decimal, header),
        k=k,
        metric=metric,
        columns=_names(columns),
        exclude=_names(exclude),
        weights=weights,
        scale=scale,
        missing_codes=missing_codes,
        effort=effort,
        seed=seed,
        scheduler=scheduler,
    )
    return fit_table(read_table(table, options), options)


def _names(names: Names) -> Names:
    return names if names is None or isinstance(names, str) else [str(name) for name in names]


def fit_table(
    table: Table, options: FitOptions, show: Callable[[str], None] = lambda _: None
) -> Result:
    """`show` is told each step as it starts."""
    # An unreachable scheduler is found out before a large file is read.
    with nullcontext() if options.scheduler is None else connect(options.scheduler) as client:
        return _fit(table, options, client, show)


class _Prepared(NamedTuple):
    roles: tuple[Role, ...]
    encoder: Encoder
    matrix: Array
    weights: Array | None
    missing: list[Codes]


def _prepare(table: Table, options: FitOptions, show: Callable[[str], None]) -> _Prepared:
    metric = metric_named(options.metric)
    chosen = None if options.columns is None else table.find(options.columns)
    excluded = table.find(options.exclude or ())
    weight_column = None if options.weights is None else table.match([options.weights])[0]

    show(f"Reading {table.name}")
    facts = survey_with_codes(table) if options.missing_codes else survey(table)
    roles = assign_roles(facts, chosen, excluded, weight_column, metric.binary)
    for place in table.places_of:
        roles[place] = replace(roles[place], reason="lists, whose places are columns of their own")
    weights = None if weight_column is None else _weights(table, weight_column)
    if weights is not None:  # roles go by the rows as they are, but scaling by their weights
        facts = survey(table, weights, facts.missing)
    encoder = plan_encoder(table, facts, roles, options.scaling, metric.name)
    if not isinstance(options.k, str):
        most = options.k[-1] if isinstance(options.k, range) else options.k
        check_limit(most * len(encoder.owners), MAX_CENTER_CELLS, "cells in k centers")
    show(f"Scaling {facts.rows:,} rows")
    matrix = encoder.matrix(table, facts.rows, metric.allows_gaps)
    if weights is not None and not weights[~blank_rows(matrix)].any():
        raise InputError(f"Every row of {table.name} that has a weight is empty.")
    return _Prepared(tuple(roles), encoder, matrix, weights, facts.missing)


def _fit(table: Table, options: FitOptions, client: Any, show: Callable[[str], None]) -> Result:
    metric = metric_named(options.metric)
    roles, encoder, matrix, weights, missing = _prepare(table, options, show)
    with table.naming_rows(encoder.owner_names):
        rows = open_rows(matrix, metric, weights, gaps=True, client=client)
        k, swept = options.k, None
        if isinstance(k, str | range):
            from kentroid.analysis import sweep

            show("Choosing k")
            rows.check()
            ks = None if isinstance(k, str) else k
            swept = sweep(matrix, ks, metric=metric, weights=weights, seed=options.seed)
            k = swept.k

        def show_step(record: Record) -> None:
            show(f"Fitting {k} clusters: iteration {record.iteration}, {record.moved:,} rows moved")

        show(f"Fitting {k} clusters")
        rng = np.random.default_rng(options.seed)
        solution = fit(rows, k, Settings(effort=options.effort), rng, show_step)

    scaled = solution.centers.astype(np.float64)
    typical = _member_means(matrix, solution, weights) if metric.unit_length else scaled
    centers = encoder.original_units(typical)
    model = Model(metric.name, options.scaling, roles, encoder, scaled, centers)
    notes = [*table.notes, *cautions(model, matrix, solution)]
    return Result(model, table, options, matrix, weights, missing, solution, swept, notes)


def _weights(table: Table, column: int) -> Array:
    parts = []
    for batch in table.batches():
        parts.append(table.checked_numbers(batch, [column])[:, 0].astype(np.float64))
        if not (usable := parts[-1] >= 0).all():
            place = table.place(batch.row_numbers[usable.argmin()], table.columns[column])
            raise InputError(f"{place}: every row needs a weight of 0 or more.")
    if not any(part.any() for part in parts):
        raise InputError(f"Every weight in {table.name} is zero.")
    return np.concatenate(parts)


def _member_means(matrix: Array, solution: Solution, weights: Array | None) -> Array:
    """Each cluster's mean row: a center that is only a direction has no original units."""
    rows = rows_of(matrix, metric_named("euclidean"), weights)
    rows.relabel(solution.labels, len(solution.centers))
    return rows.centers(np.zeros(solution.centers.shape))
