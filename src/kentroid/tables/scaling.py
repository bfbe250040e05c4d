"""Puts columns in different units on one footing."""

import math

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.cells import quoted
from kentroid.tables.survey import Numbers

SCALES = {
    "standard": "scaled to mean 0 and standard deviation 1",
    "range": "scaled to run from 0 to 1",
    "robust": "scaled by median and interquartile range",
    "none": "not scaled",
}


def check_scale(scale: str) -> None:
    if scale not in SCALES:
        raise InputError(f"The scale must be one of {', '.join(SCALES)}, not {quoted(scale)}.")


def _quartiles(numbers: Numbers) -> Array:
    sample, weights = numbers.sample, numbers.sample_weights
    if not len(sample):  # a column so sparse that the sample missed it
        return np.full(3, numbers.mean)
    if weights is None:
        return np.percentile(sample, [25, 50, 75])
    return np.percentile(sample, [25, 50, 75], weights=weights, method="inverted_cdf")


def offset_and_spread(name: str, numbers: Numbers, scale: str) -> tuple[float, float]:
    """What to subtract from a column, and then divide it by."""
    offset, spread = 0.0, 1.0
    if scale == "standard":
        offset, spread = numbers.mean, numbers.deviation
    elif scale == "range":
        offset, spread = numbers.low, numbers.high - numbers.low
    elif scale == "robust":
        lower, offset, upper = map(float, _quartiles(numbers))
        # A column that is mostly one value has no interquartile range.
        spread = upper - lower or numbers.deviation
    if numbers.low == numbers.high:
        return offset, 1.0
    if not (math.isfinite(offset) and 0 < spread < math.inf):
        raise InputError(
            f"Column {quoted(name)} runs from {numbers.low:g} to {numbers.high:g}, "
            "which is too extreme to scale. Give it in other units."
        )
    return offset, spread
