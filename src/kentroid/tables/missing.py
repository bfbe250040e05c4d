"""Numbers such as -999 and 9999, which many exports write for a missing cell."""

from collections.abc import Sequence

import numpy as np

from kentroid.kernels.arrays import Array

_NINES = [10.0**digits - 1 for digits in range(2, 10)] + [99.9, 999.9, 9999.9]
CODES = frozenset([*_NINES, *(-code for code in _NINES), -99.99, -999.99])
_USUAL = -9999.0, -999.0, -99.0, 9999.0  # expected in new rows, even if the fit met none
_FEWEST_OTHERS = 5
# A code is over so many times the other values on its side of zero. 99 is often a real number.
_FAR_BELOW, _FAR_ABOVE, _FAR_ABOVE_UNDER_100 = 2, 3, 5

Codes = tuple[float, ...]


def missing_codes(low: float, high: float, sample: Array) -> Codes:
    """The codes that lie far outside a column's other values, given its range and a sample."""
    candidates, others = set(_USUAL), sample
    if low in CODES or high in CODES:
        values = np.append(sample, [low, high])
        is_code = np.isin(values, list(CODES))
        candidates.update(values[is_code].tolist())
        others = sample[~is_code[:-2]]
        low, high = values[~is_code].min(initial=np.inf), values[~is_code].max(initial=-np.inf)
        if low == high or _are_prices(others):
            high = np.inf
    if len(others) < _FEWEST_OTHERS:
        return ()
    return tuple(code for code in sorted(candidates) if _is_far(code, low, high))


def _is_far(code: float, low: float, high: float) -> bool:
    if code < 0:
        return code < _FAR_BELOW * low
    return code > (_FAR_ABOVE_UNDER_100 if code < 100 else _FAR_ABOVE) * high


def _are_prices(values: Array) -> bool:
    """Beside 19, 49 and 4.99, 999 is one more price."""
    return bool(2 * ((values % 10 == 9) | (values % 1 > 0.985)).sum() > len(values))


class Blanker:
    """Empties the cells that hold their column's codes, and remembers which it met."""

    def __init__(self, by_column: Sequence[Codes]) -> None:
        self._columns = {
            code: np.array([code in codes for codes in by_column])
            for code in sorted(set().union(*by_column))
        }
        self.met: dict[float, set[int]] = {}  # by code, the columns

    def __call__(self, values: Array) -> Array:
        for code, columns in self._columns.items():
            if (found := values == code).any() and (found := found & columns).any():
                self.met.setdefault(code, set()).update(np.flatnonzero(found.any(axis=0)).tolist())
                values = np.where(found, np.nan, values)
        return values
