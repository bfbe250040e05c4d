"""What a reader should know before trusting a fit: a few rows, or one column, may have made it."""

from collections.abc import Iterator

import numpy as np

from kentroid.clustering.model import Model
from kentroid.engine.fitting import Solution
from kentroid.engine.metrics import metric_named
from kentroid.kernels.arrays import Array
from kentroid.tables.cells import counted, listed, quoted
from kentroid.tables.kinds import NOT_PLAIN_NUMBERS
from kentroid.tables.survey import SAMPLE_CELLS, scattered_rows

_FEW_ROWS = 0.02  # of all rows
_FAR = 3.0  # times the other rows' typical distance from their mean
_SAMPLE_ROWS = 10_000
_DECISIVE = 0.9  # of the variance between clusters
_DOMINANT = 0.75  # of all the variance


def cautions(model: Model, matrix: Array, solution: Solution) -> Iterator[str]:
    if names := [role.name for role in model.roles if role.reason == NOT_PLAIN_NUMBERS]:
        yield f"Not clustered on, as the numbers have mixed units or remarks: {listed(names)}."
    if blank := int((solution.labels < 0).sum()):
        yield f"{counted(blank, 'row')} had no usable cell, and so no cluster."
    if model.k == 1 or metric_named(model.metric).unit_length:
        return
    rows = scattered_rows(len(matrix), min(_SAMPLE_ROWS, SAMPLE_CELLS // matrix.shape[1]))
    sample, labels = matrix[rows].astype(np.float64), solution.labels[rows]
    yield from _outlying_rows(model, solution.labels, sample, labels)
    yield from _deciding_column(model, solution.sizes, sample)


def _mean_and_variance(sample: Array) -> tuple[Array, Array]:
    """Of each column's cells that are present; zeros for a column with none."""
    counts = np.maximum((~np.isnan(sample)).sum(axis=0), 1)
    mean = np.nansum(sample, axis=0) / counts
    return mean, np.nansum((sample - mean) ** 2, axis=0) / counts


def _outlying_rows(model: Model, all_labels: Array, sample: Array, labels: Array) -> Iterator[str]:
    counts = np.bincount(all_labels + 1, minlength=model.k + 1)[1:]
    tiny = (counts <= max(1, _FEW_ROWS * counts.sum())) & (counts <= counts.mean() / 2)
    if not tiny.any():
        return
    mean, variance = _mean_and_variance(sample[~tiny[labels]])
    offsets = (model.scaled_centers - mean) ** 2
    remote = np.flatnonzero(tiny & (offsets.sum(axis=1) > _FAR**2 * variance.sum()))
    if len(remote):
        rows = int(counts[remote].sum())
        column = model.encoder.owner_names[offsets[remote].sum(axis=0).argmax()]
        which = f"cluster {remote[0]}" if len(remote) == 1 else f"{len(remote)} clusters"
        yield (
            f"{'One outlying row' if rows == 1 else f'{rows:,} outlying rows'} took {which}, "
            f"mainly through {quoted(column)}. Check {'it' if rows == 1 else 'them'} for errors; "
            "without such outliers the other rows would divide differently."
        )


def _deciding_column(model: Model, sizes: Array, sample: Array) -> Iterator[str]:
    if len(model.features) == 1:
        return
    centers, owners = model.scaled_centers, model.encoder.owners
    offsets = centers - np.average(centers, axis=0, weights=sizes)
    between = np.bincount(owners, (sizes[:, None] * offsets**2).sum(axis=0))
    top = between.argmax()
    if between[top] > _DECISIVE * between.sum():
        variances = np.bincount(owners, _mean_and_variance(sample)[1])
        is_unfair = variances[top] > _DOMINANT * variances.sum() and model.scale != "standard"
        yield (
            f"One column, {quoted(model.features[top])}, decides the result: it accounts for "
            f"{between[top] / between.sum():.0%} of the differences between clusters."
            + " Its spread dominates the others'; --scale standard evens them out."
            * int(is_unfair)
        )
