"""One pass over a table, to learn what each column holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import Batch, as_text
from kentroid.tables.missing import Blanker, Codes, missing_codes
from kentroid.tables.table import Table

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 2**22
_FEWEST_SAMPLE_ROWS = 200
_GLANCE_ROWS = 500
_WORDS_A_NUMBER = 4  # a column with more is plainly text


@dataclass
class Numbers:
    """The finite numbers in one column."""

    count: int
    low: float
    high: float
    mean: float
    deviation: float
    whole: bool
    sample: Array  # all of them, unless the table is large
    sample_weights: Array | None

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.sample))


@dataclass
class ColumnFacts:
    name: str
    dtype: pl.DataType
    glance: pl.Series | None  # some of its cells as text, unless they are numbers or lists
    unit: str
    missing: Codes = ()  # numbers that stand for a gap
    numbers: Numbers | None = None  # None when it is plainly text
    unreadable: int = 0  # cells that are neither numbers nor gaps
    complaint: InputError | None = None  # about the first of those


@dataclass
class Survey:
    rows: int
    columns: list[ColumnFacts]

    @property
    def missing(self) -> list[Codes]:
        return [column.missing for column in self.columns]


class _Moments:
    """Running statistics of several columns, merged batch by batch (Chan, Golub and LeVeque)."""

    def __init__(self, width: int) -> None:
        self.count = np.zeros(width, np.int64)
        self.weight, self.mean, self.squares = np.zeros((3, width))
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.whole = np.ones(width, bool)

    def add(self, values: Array, weights: Array | None) -> None:
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        for rows in (values[:16], values):  # a few rows rule most columns out
            undecided = rows[:, self.whole]
            self.whole[self.whole] = ~(np.floor(undecided) < undecided).any(axis=0)

        gaps = np.isnan(values)
        has_gaps = gaps.any()
        count = len(values) - (gaps.sum(axis=0) if has_gaps else 0)
        weight = count if weights is None else np.einsum("i,ij->j", weights, ~gaps)
        origin = np.nan_to_num(low).astype(np.float64)  # so that a large offset costs no accuracy
        offsets = values - origin

        def weighted() -> Array:
            if has_gaps:
                offsets[gaps] = 0
            return offsets if weights is None else offsets * weights[:, None]

        mean = np.nan_to_num(np.einsum("ij->j", weighted()) / weight)
        offsets -= mean
        shift, share = origin + mean - self.mean, np.nan_to_num(weight / (self.weight + weight))
        self.squares += np.einsum("ij,ij->j", weighted(), offsets)
        self.squares += shift * (self.weight * share) * shift
        self.mean += shift * share
        self.weight += weight
        self.count += count


class _Sample:
    """The rows with the lowest lots, which does not depend on the batches."""

    def __init__(self, width: int) -> None:
        self._room = max(min(SAMPLE_ROWS, SAMPLE_CELLS // max(width, 1)), _FEWEST_SAMPLE_ROWS)
        self._parts: list[tuple[Array, Array]] = []

    def add(self, rows: Array, values: Array, seen: int) -> None:
        self._parts.append(self._lowest(rows, values, seen))
        if sum(len(kept) for kept, _ in self._parts) > 2 * self._room:
            self._parts = [self.thinned(seen)]

    def thinned(self, seen: int) -> tuple[Array, Array]:
        rows, values = zip(*(self._lowest(*part, seen) for part in self._parts), strict=True)
        return np.concatenate(rows), np.concatenate(values, dtype=np.float64)

    def _lowest(self, rows: Array, values: Array, seen: int) -> tuple[Array, Array]:
        chosen = np.flatnonzero(lots(rows) <= self._room / seen)
        return rows[chosen], values[chosen]


def lots(rows: Array) -> Array:
    """A fixed number in [0, 1) for each row, evenly spread and in step with no pattern of rows."""
    return rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) / 2.0**64  # the golden ratio


def scattered_rows(height: int, count: int) -> Array:
    """About `count` of so many rows, or all if there are no more."""
    if height <= count:
        return np.arange(height)
    return np.unique((lots(np.arange(count)) * height).astype(np.intp))


def survey_with_codes(table: Table) -> Survey:
    """Takes codes such as -999 for gaps."""
    found, any_met = survey(table), False
    for facts in found.columns:
        if numbers := facts.numbers:
            facts.missing = missing_codes(numbers.low, numbers.high, numbers.sample)
            any_met |= numbers.low in facts.missing or numbers.high in facts.missing
    return survey(table, missing=found.missing) if any_met else found


@np.errstate(over="ignore", invalid="ignore")  # scaling refuses a column that overflowed
def survey(table: Table, weights: Array | None = None, missing: Sequence[Codes] = ()) -> Survey:
    """With `weights`, the statistics are those of that many copies of each row."""
    rows = 0
    for batch in table.batches():
        if not rows:
            columns, numeric = glance(table, batch)
            for facts, codes in zip(columns, missing, strict=False):
                facts.missing = codes
            blank = Blanker([columns[column].missing for column in numeric])
            moments = _Moments(len(numeric))
            sample = _Sample(len(numeric))
        batch_rows = np.arange(rows, rows := rows + len(batch))
        for piece in batch.pieces(len(numeric)):
            values = blank(_finite_numbers(table, batch, piece, columns, numeric))
            copies = None if weights is None else weights[batch_rows[piece]]
            if copies is not None:
                values = np.where(copies[:, None] > 0, values, np.nan)
            moments.add(values, copies)
            sample.add(batch_rows[piece], values, rows)

    sample_rows, sampled = sample.thinned(rows)
    deviations = np.sqrt(moments.squares / np.where(moments.count, moments.weight, 1))
    for place, (column, values) in enumerate(zip(numeric, sampled.T, strict=True)):
        present = ~np.isnan(values)
        columns[column].numbers = Numbers(
            count=int(moments.count[place]),
            low=float(moments.low[place]),
            high=float(moments.high[place]),
            mean=float(moments.mean[place]),
            deviation=float(deviations[place]),
            whole=bool(moments.whole[place]),
            sample=values[present],
            sample_weights=None if weights is None else weights[sample_rows[present]],
        )
    return Survey(rows, columns)


def glance(table: Table, batch: Batch) -> tuple[list[ColumnFacts], list[int]]:
    """The columns, and which of them may hold numbers, going by a few rows."""
    few = batch.take(scattered_rows(len(batch), _GLANCE_ROWS))
    dtypes = few.dtypes
    text = [place for place, dtype in enumerate(dtypes) if dtype in (pl.String, pl.Null)]
    counts = dict(zip(text, np.isfinite(few.numbers(text)).sum(axis=0), strict=True))
    words = {place: len(rows) for place, rows in few.unreadable(text).items()}
    columns, numeric = [], []
    for place, (name, dtype) in enumerate(zip(table.columns, dtypes, strict=True)):
        cells = None if dtype.is_numeric() or dtype.is_nested() else as_text(few.columns[place])
        columns.append(ColumnFacts(name, dtype, cells, batch.notations[place].unit))
        if dtype.is_numeric() or _WORDS_A_NUMBER * counts.get(place, -1) >= words.get(place, 0):
            numeric.append(place)
    return columns, numeric


def _finite_numbers(
    table: Table, batch: Batch, piece: slice, columns: list[ColumnFacts], numeric: list[int]
) -> Array:
    """A piece's numbers, with NaN for any other cell. Those that are not gaps are recorded."""

    def record(column: int, rows: Array) -> None:
        facts = columns[column]
        facts.unreadable += len(rows)
        facts.complaint = facts.complaint or table.not_a_number(batch, rows[0], column)

    values = batch.numbers(numeric, piece)
    if not piece.start:  # these are the whole batch's
        for column, rows in batch.unreadable(numeric).items():
            record(column, rows)
    if not (infinite := np.isinf(values)).any():
        return values
    for place in np.flatnonzero(infinite.any(axis=0)):
        record(numeric[place], piece.start + np.flatnonzero(infinite[:, place]))
    return np.where(infinite, np.nan, values)
