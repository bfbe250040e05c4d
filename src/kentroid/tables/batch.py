"""Some rows of a table: their cells as typed, and as numbers."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from kentroid.kernels.arrays import Array
from kentroid.tables.cells import parse_numbers
from kentroid.tables.units import without_unit

BATCH_CELLS = 2**22
ALL_ROWS = slice(None)
_PIECE_CELLS, _FEWEST_PIECE_ROWS = 2**17, 2**10
_NUMBER_BYTES, _HANDLE_BYTES = 8, 16  # a parsed cell has a number, and one of text a handle too
_NARROW = 32  # columns; NumPy is slow along rows shorter than this
_SHORT_COLUMN = 2**14  # cells; Polars is slow on many chunks shorter than this


class Notation(NamedTuple):
    """How a column of text writes its numbers."""

    mark: str = "."  # the decimal one
    unit: str = ""


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Columns named by position, since Polars takes names such as "*" for patterns."""
    return pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])


class Batch:
    """Some rows' cells as they were typed. Columns go by position."""

    def __init__(
        self, frame: pl.DataFrame, row_numbers: Array, notations: Sequence[Notation] = ()
    ) -> None:
        self.frame = frame
        self.row_numbers = row_numbers  # as the user would look them up
        self.notations = notations or [Notation()] * frame.width
        self._values: dict[int, Array] = {}
        self._unreadable: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def columns(self) -> list[pl.Series]:
        return self.frame.get_columns()

    @property
    def dtypes(self) -> list[pl.DataType]:
        return self.frame.dtypes

    @property
    def nbytes(self) -> int:
        """The memory held once parsed."""
        row = sum(_NUMBER_BYTES + _HANDLE_BYTES * (dtype == pl.String) for dtype in self.dtypes)
        return int(self.frame.estimated_size()) + row * len(self)

    def take(self, rows: Array) -> "Batch":
        return Batch(self.frame[rows], self.row_numbers[rows], self.notations)

    def cell(self, row: int, column: int) -> object:
        return self.columns[column][int(row)]

    def pieces(self, width: int) -> list[slice]:
        """Runs of rows whose numbers stay in the cache while several passes are made over them."""
        step = max(_PIECE_CELLS // max(width, 1), _FEWEST_PIECE_ROWS)
        return [slice(start, start + step) for start in range(0, len(self), step)]

    def numbers(self, columns: Sequence[int], rows: slice = ALL_ROWS) -> Array:
        """These columns as a matrix, NaN where a cell is missing or unreadable."""
        self._parse([column for column in columns if column not in self._values])
        by_column = np.array([self._values[column][rows] for column in columns], np.float64)
        return by_column.reshape(len(columns), len(self.row_numbers[rows])).T

    def unreadable(self, columns: Sequence[int]) -> dict[int, Array]:
        """By column, any rows whose cell is neither a number nor a gap, once `numbers` has run."""
        found = self._unreadable
        return {column: found[column] for column in columns if column in found} if found else {}

    def _parse(self, columns: Sequence[int]) -> None:
        text: dict[Notation, list[int]] = {}
        for column in columns:
            cells = self.columns[column]
            if cells.dtype in (pl.Float32, pl.Float64):
                self._values[column] = cells.to_numpy()
            elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
                self._values[column] = cells.cast(pl.Float64).to_numpy()
            else:
                text.setdefault(self.notations[column], []).append(column)
        for (mark, unit), group in text.items():
            cells = end_to_end([self.columns[column] for column in group])
            values, unreadable = parse_numbers(without_unit(cells, unit), mark)
            self._values.update(zip(group, values.reshape(len(group), -1), strict=True))
            ends = np.searchsorted(unreadable, np.arange(1, len(group)) * len(self))
            for column, places in zip(group, np.split(unreadable, ends), strict=True):
                if len(places):
                    self._unreadable[column] = places % len(self)


class ArrayBatch(Batch):
    """Rows of a matrix, which need no parsing and become a frame only to be written."""

    def __init__(self, values: Array, row_numbers: Array) -> None:
        self.values = values
        self.row_numbers = row_numbers
        self.notations = [Notation()] * values.shape[1]
        self._unreadable = {}

    @cached_property
    def frame(self) -> pl.DataFrame:  # type: ignore[override]
        native = self.values.dtype.newbyteorder("=")
        return frame_of(map(pl.Series, np.ascontiguousarray(self.values.T, dtype=native)))

    @property
    def dtypes(self) -> list[pl.DataType]:
        return ArrayBatch(self.values[:0, :1], self.row_numbers).frame.dtypes * self.values.shape[1]

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def take(self, rows: Array) -> Batch:
        return ArrayBatch(self.values[rows], self.row_numbers[rows])

    def numbers(self, columns: Sequence[int], rows: slice = ALL_ROWS) -> Array:
        chosen = self.values[rows]
        if list(columns) != list(range(chosen.shape[1])):
            chosen = chosen.take(columns, axis=1)
        dtype = np.float32 if chosen.dtype == np.float32 else np.float64
        return chosen.astype(dtype, "F" if len(columns) < _NARROW else "K", copy=False)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as the text that would show them."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        shown = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, shown, pl.String)
    return cells.cast(pl.String)


def end_to_end(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns as one run of text, so that a wide table costs no more than a long one."""
    return pl.concat(map(as_text, columns), rechunk=len(columns[0]) < _SHORT_COLUMN)
