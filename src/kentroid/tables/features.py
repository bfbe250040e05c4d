"""From a table's cells to the matrix that is clustered, and from centers back to cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import BATCH_CELLS, Batch
from kentroid.tables.categories import Categories
from kentroid.tables.cells import listed, quoted
from kentroid.tables.matrices import stack
from kentroid.tables.missing import Blanker, Codes
from kentroid.tables.table import Table, add_note
from kentroid.tables.units import units_agree

_WIDENING = 4  # categories may make a batch so many times larger before it is cut up


@dataclass(frozen=True)
class Feature:
    """A column to cluster on: (value - offset) / spread, where a category's value is 0 or 1."""

    name: str
    offset: float
    spread: float
    categories: Categories | None = None
    unit: str = ""
    missing: Codes = ()  # numbers that stand for a gap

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
        self, table: Table, gaps_allowed: bool = True, unseen: Counter[str] | None = None
    ) -> Iterator[tuple[Batch, Array]]:
        """Batches with their rows of the matrix. `unseen` counts new categories by column."""
        for batch, pieces in self._pieces(table, gaps_allowed, unseen):
            yield batch, stack(pieces, (len(batch), len(self.owners)), self.dtype)

    def matrix(self, table: Table, rows: int, gaps_allowed: bool) -> Array:
        pieces = (piece for _, some in self._pieces(table, gaps_allowed, None) for piece in some)
        return stack(pieces, (rows, len(self.owners)), self.dtype)

    def _pieces(
        self, table: Table, gaps_allowed: bool, unseen: Counter[str] | None
    ) -> Iterator[tuple[Batch, Iterator[Array]]]:
        places = table.match(self.names)
        numeric = [n for n, feature in enumerate(self.features) if not feature.categories]
        columns = [places[n] for n in numeric]
        blank = Blanker([self.features[n].missing for n in numeric])

        def scaled(batch: Batch) -> Iterator[Array]:
            codes = self._category_codes(batch, places, unseen)
            for rows in batch.pieces(len(self.owners)):
                values = blank(table.checked_numbers(batch, columns, rows))
                if codes:
                    values = self._with_categories(values, numeric, codes, rows)
                if not gaps_allowed and (gaps := np.isnan(values)).any():
                    row, column = np.argwhere(gaps)[0]
                    raise _no_gaps(table, batch, rows.start + row, places[self.owners[column]])
                yield self._scaled(values)

        step = max(_WIDENING * BATCH_CELLS // len(self.owners), 1)
        for whole in table.batches():
            self._check_units(table, whole, places)
            for start in range(0, len(whole), step):
                rows = np.arange(start, min(start + step, len(whole)))
                batch = whole if len(rows) == len(whole) else whole.take(rows)
                yield batch, scaled(batch)
        for code, met in sorted(blank.met.items()):
            names = listed([self.names[numeric[n]] for n in sorted(met)])
            add_note(
                table.notes,
                f"Took {code:.10g} in {names} for missing, as it is far outside the other values. "
                "If it is a real number, fit with --no-missing-codes.",
            )

    def _check_units(self, table: Table, batch: Batch, places: Sequence[int]) -> None:
        for feature, place in zip(self.features, places, strict=True):
            unit = batch.notations[place].unit
            if unit != feature.unit and not (feature.categories or units_agree(unit, feature.unit)):
                given, fitted = (quoted(u) if u else "plain numbers" for u in (unit, feature.unit))
                raise InputError(
                    f"In {table.name}, column {quoted(feature.name)} is in {given}, "
                    f"but the model was fitted in {fitted}. Convert it first."
                )

    def _category_codes(
        self, batch: Batch, places: Sequence[int], unseen: Counter[str] | None
    ) -> dict[int, Array]:
        codes = {}
        for number, (feature, place) in enumerate(zip(self.features, places, strict=True)):
            if feature.categories:
                codes[number] = feature.categories.codes(batch.columns[place])
                if unseen is not None:
                    unseen[feature.name] += int((codes[number] == feature.width).sum())
        return codes

    def _with_categories(
        self, numbers: Array, numeric: list[int], codes: dict[int, Array], rows: slice
    ) -> Array:
        values = np.zeros((len(numbers), len(self.owners)))
        values[:, self.starts[numeric]] = numbers
        for number, of_batch in codes.items():
            own, start, width = of_batch[rows], self.starts[number], self.features[number].width
            known = np.flatnonzero((own >= 0) & (own < width))
            values[known, start + own[known]] = 1
            values[own < 0, start : start + width] = np.nan
        return values

    @np.errstate(over="ignore")  # the engine names a value that has become infinite
    def _scaled(self, values: Array) -> Array:
        offsets, spreads = self._scaling
        shifted = values - offsets
        return np.divide(shifted, spreads, out=shifted).astype(self.dtype, copy=False)


def _no_gaps(table: Table, batch: Batch, row: int, column: int) -> InputError:
    is_code = np.isfinite(number := batch.numbers([column])[row, 0])
    return InputError(
        f"{table.place(batch.row_numbers[row], table.columns[column])}: "
        f"{f'{number:.10g} marks a missing cell' if is_code else 'the cell is missing'}. "
        "Only `kentroid fit` with the euclidean or manhattan metric can use such a row; "
        "fill it in or --exclude the column."
    )
