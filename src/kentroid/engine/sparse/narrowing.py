"""Fitting sparse rows on the columns that they use, since dense centers pay for every column."""

from dataclasses import replace
from typing import Any

import numpy as np

from kentroid.engine.fitting import Settings, Solution, checked_centers, fit
from kentroid.engine.sparse.rows import SparseRows


def fit_narrowed(
    rows: SparseRows, k: int, settings: Settings, *rest: Any, **named: Any
) -> Solution:
    """As `fit`. The centers have every column, and zeros in those that were left out."""
    init, narrow, columns = settings.init, rows, np.arange(rows.n_columns)
    if isinstance(init, str):
        narrow, columns = rows.narrowed()
    elif not callable(init):
        start = checked_centers(rows, init, k)
        narrow, columns = rows.narrowed(also=start)
        init = start if narrow is rows else start[:, columns]
    tol = settings.tol * (len(columns) / rows.n_columns)  # a share of the mean over all columns
    solution = fit(narrow, k, replace(settings, init=init, tol=tol), *rest, **named)
    centers = np.zeros((len(solution.centers), rows.n_columns), rows.dtype)
    centers[:, slice(None) if narrow is rows else columns] = solution.centers
    return replace(solution, centers=centers)
