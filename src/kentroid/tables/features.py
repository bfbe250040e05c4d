"""From a table's cells to the matrix that is clustered, and from centers back to cells."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.categories import Categories, collect_categories
from kentroid.tables.cells import quoted
from kentroid.tables.limits import MAX_CATEGORIES, MAX_COLUMNS, check_limit
from kentroid.tables.roles import Role, holds_numbers
from kentroid.tables.scaling import offset_and_spread
from kentroid.tables.survey import ColumnFacts, Survey
from kentroid.tables.table import BATCH_CELLS, Array, Batch, Table

MATRIX_BYTES = 2**29  # a larger matrix is kept in a temporary file

# A category's column holds this many standard deviations of a typical number. Then a mismatch,
# which differs in two such columns, costs what two normal values differ by on average.
_CATEGORY_WEIGHT = {"manhattan": 1 / np.sqrt(np.pi), "chebyshev": 2 / np.sqrt(np.pi)}


@dataclass(frozen=True)
class Feature:
    """A column to cluster on: (value - offset) / spread, where a category's value is 0 or 1."""

    name: str
    offset: float
    spread: float
    categories: Categories | None = None

    @property
    def width(self) -> int:
        return len(self.categories.names) if self.categories else 1


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]
    dtype: str = "float64"

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def owners(self) -> Array:
        """For each column of the matrix, the number of its feature."""
        return np.repeat(np.arange(len(self.features)), [f.width for f in self.features])

    @property
    def owner_names(self) -> list[str]:
        return [self.features[owner].name for owner in self.owners]

    @cached_property
    def starts(self) -> Array:
        """For each feature, its first column in the matrix."""
        return np.searchsorted(self.owners, np.arange(len(self.features)))

    @cached_property
    def _scaling(self) -> Array:
        return np.array([(f.offset, f.spread) for f in self.features])[self.owners].T

    def original_units(self, scaled: Array) -> Array:
        offsets, spreads = self._scaling
        return scaled * spreads + offsets

    def blocks(
        self,
        table: Table,
        gaps_allowed: bool = True,
        unseen: Counter[str] | None = None,
        out: Array | None = None,
    ) -> Iterator[tuple[Batch, Array]]:
        """Batches with their rows of the matrix. `unseen` counts new categories by column.

        With `out`, the blocks are its successive rows.
        """
        places = table.match(self.names)
        step = max(4 * BATCH_CELLS // len(self.owners), 1)  # categories can widen a batch a lot
        for whole in table.batches():
            for start in range(0, len(whole), step):
                rows = np.arange(start, min(start + step, len(whole)))
                batch = whole if len(rows) == len(whole) else whole.take(rows)
                if out is None:
                    block = np.empty((len(batch), len(self.owners)), self.dtype)
                else:
                    block, out = out[: len(batch)], out[len(batch) :]
                self._scale(self._values(table, batch, places, unseen), block)
                if not gaps_allowed and (gaps := np.isnan(block)).any():
                    row, column = np.argwhere(gaps)[0]
                    place = table.place(batch.row_numbers[row], self.owner_names[column])
                    raise InputError(
                        f"{place}: the cell is missing. Only `kentroid fit` with the euclidean or "
                        "manhattan metric can use such a row; fill it in or --exclude the column."
                    )
                yield batch, block

    def _values(
        self, table: Table, batch: Batch, places: Sequence[int], unseen: Counter[str] | None
    ) -> Array:
        numeric = [n for n, feature in enumerate(self.features) if not feature.categories]
        numbers = table.checked_numbers(batch, [places[n] for n in numeric])
        if len(numeric) == len(self.features):
            return numbers
        values = np.zeros((len(batch), len(self.owners)))
        values[:, self.starts[numeric]] = numbers
        for feature, place, start in zip(self.features, places, self.starts, strict=True):
            if feature.categories:
                codes = feature.categories.codes(batch.columns[place])
                known = np.flatnonzero((codes >= 0) & (codes < feature.width))
                values[known, start + codes[known]] = 1
                values[codes < 0, start : start + feature.width] = np.nan
                if unseen is not None:
                    unseen[feature.name] += int((codes == feature.width).sum())
        return values

    @np.errstate(over="ignore")  # the engine names a value that has become infinite
    def _scale(self, values: Array, block: Array) -> None:
        offsets, spreads = self._scaling
        step = max(2**15 // values.shape[1], 16)  # so that the float64 differences stay in cache
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            np.divide(values[rows] - offsets, spreads, out=block[rows], casting="same_kind")

    def matrix(self, table: Table, rows: int, gaps_allowed: bool) -> Array:
        shape = rows, len(self.owners)
        if not _fits_in_memory(shape, self.dtype):
            return _on_disk((b for _, b in self.blocks(table, gaps_allowed)), shape, self.dtype)
        matrix = np.empty(shape, self.dtype)
        for _ in self.blocks(table, gaps_allowed, out=matrix):
            pass
        return matrix


def stack(blocks: Iterator[Array], shape: tuple[int, int], dtype: str) -> Array:
    """The blocks as one matrix: in memory, or if large in a file that vanishes with it."""
    if _fits_in_memory(shape, dtype):
        return np.concatenate(list(blocks), dtype=dtype)
    return _on_disk(blocks, shape, dtype)


def _fits_in_memory(shape: tuple[int, int], dtype: str) -> bool:
    return shape[0] * shape[1] * np.dtype(dtype).itemsize <= MATRIX_BYTES


def _on_disk(blocks: Iterator[Array], shape: tuple[int, int], dtype: str) -> Array:
    # Written, not mapped and filled: a full disk is then an error and not a crash.
    with tempfile.TemporaryFile(prefix="kentroid-") as file:
        for block in blocks:
            try:
                file.write(np.ascontiguousarray(block, dtype).data)
                file.flush()
            except OSError as error:
                advice = f"{error.strerror} (set TMPDIR to use another folder)"
                raise OSError(error.errno, advice, tempfile.gettempdir()) from error
        return np.memmap(file, dtype, "r", shape=shape)


def number_feature(facts: ColumnFacts, scale: str) -> Feature:
    if facts.numbers is None or not holds_numbers(facts):
        raise InputError(f"Column {quoted(facts.name)} does not hold numbers.")
    return Feature(facts.name, *offset_and_spread(facts.name, facts.numbers, scale))


def plan_encoder(
    table: Table, survey: Survey, roles: Sequence[Role], scale: str, metric: str
) -> Encoder:
    chosen = [place for place, role in enumerate(roles) if role.role == "feature"]
    numeric = {p: survey.columns[p] for p in chosen if not roles[p].categorical}
    features = {place: number_feature(facts, scale) for place, facts in numeric.items()}

    deviations = [f.numbers.deviation / features[p].spread for p, f in numeric.items() if f.numbers]
    typical = float(np.median(deviations)) if deviations and metric != "hamming" else 1.0
    weight = float((typical or 1.0) * _CATEGORY_WEIGHT.get(metric, 1.0))
    categorical = [place for place in chosen if place not in numeric]
    for place, categories in collect_categories(table, categorical, MAX_CATEGORIES).items():
        if categories is None or not categories.names:
            count = "no" if categories else f"more than the limit of {MAX_CATEGORIES:,}"
            raise InputError(
                f"Column {quoted(roles[place].name)} has {count} categories, so it cannot be "
                "clustered on. Leave it out with --exclude."
            )
        features[place] = Feature(roles[place].name, 0.0, 1 / weight, categories)

    width = sum(feature.width for feature in features.values())
    check_limit(width, MAX_COLUMNS, "numbers and categories to cluster on")
    # Single precision stays single: it is half the memory, and there is no accuracy to lose.
    single = numeric and all(f.dtype in (pl.Float32, pl.Float16) for f in numeric.values())
    return Encoder(tuple(features[place] for place in chosen), "float32" if single else "float64")
