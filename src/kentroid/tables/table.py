"""A table is something that yields batches of rows, as often as asked."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.engine.errors import InputError, RowError
from kentroid.tables.cells import listed, name_key, parse_numbers, quoted
from kentroid.tables.limits import MAX_COLUMNS, check_limit

BATCH_CELLS = 2**22
KEPT_BYTES = 2**29  # a table smaller than this is read once; a larger one, once for each pass

Array = NDArray[Any]


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Columns named by position, since Polars takes names such as "*" for patterns."""
    return pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])


class Batch:
    """Some rows' cells as they were typed. Columns go by position."""

    def __init__(
        self, frame: pl.DataFrame, row_numbers: Array, marks: Sequence[str] | None = None
    ) -> None:
        self.frame = frame
        self.row_numbers = row_numbers  # as the user would look them up
        self.marks = marks or "." * frame.width  # each column's decimal mark
        self._parsed: dict[int, tuple[Array, Array]] = {}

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
        """The memory held once parsed: besides its text, a cell has a handle and a number."""
        return int(self.frame.estimated_size()) + 24 * len(self) * self.frame.width

    def take(self, rows: Array) -> "Batch":
        return Batch(self.frame[rows], self.row_numbers[rows], self.marks)

    def cell(self, row: int, column: int) -> object:
        return self.columns[column][int(row)]

    def numbers(self, columns: Sequence[int]) -> Array:
        """These columns as a matrix, NaN where a cell is missing or unreadable."""
        self._parse([column for column in columns if column not in self._parsed])
        by_column = np.array([self._parsed[column][0] for column in columns])
        return by_column.reshape(len(columns), len(self)).T

    def unreadable(self, column: int) -> Array:
        """The rows whose cell is neither a number nor a gap, once `numbers` has read the column."""
        return self._parsed[column][1]

    def _parse(self, columns: Sequence[int]) -> None:
        text: dict[str, list[int]] = {}
        for column in columns:
            cells = self.columns[column]
            if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
                self._parsed[column] = cells.cast(pl.Float64).to_numpy(), np.empty(0, np.intp)
            else:
                text.setdefault(self.marks[column], []).append(column)
        for mark, group in text.items():
            cells = end_to_end([self.columns[column] for column in group])
            values, unreadable = parse_numbers(cells, mark)
            ends = np.searchsorted(unreadable, np.arange(1, len(group)) * len(self))
            by_column = zip(values.reshape(len(group), -1), np.split(unreadable, ends), strict=True)
            for column, (numbers, places) in zip(group, by_column, strict=True):
                self._parsed[column] = numbers, places % max(len(self), 1)


class ArrayBatch(Batch):
    """Rows of a matrix, which need no parsing and become a frame only to be written."""

    def __init__(self, values: Array, row_numbers: Array) -> None:
        self.values = values
        self.row_numbers = row_numbers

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

    def numbers(self, columns: Sequence[int]) -> Array:
        every_column = list(columns) == list(range(self.values.shape[1]))
        chosen = self.values if every_column else self.values.take(columns, axis=1)
        return chosen if chosen.dtype == np.float32 else chosen.astype(np.float64, copy=False)

    def unreadable(self, column: int) -> Array:
        return np.empty(0, np.intp)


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
    return pl.concat(map(as_text, columns), rechunk=len(columns[0]) < 2**14)


@dataclass
class Table:
    name: str
    columns: list[str]
    read: Callable[[], Iterator[Batch]]
    notes: list[str] = field(default_factory=list)  # what the reader skipped or assumed
    path: Path | None = None
    # By a column of lists, the columns that hold its places. They follow the table's own.
    places_of: dict[int, range] = field(default_factory=dict)
    _kept: list[Batch] | None = None

    def __post_init__(self) -> None:
        check_limit(len(self.columns), MAX_COLUMNS, f"columns in {self.name}")
        self.has_names = any(self.columns)
        self.columns = _distinct_names(self.columns)

    @property
    def own_columns(self) -> list[str]:
        return self.columns[: len(self.columns) - sum(map(len, self.places_of.values()))]

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in at least one batch."""
        if self._kept is not None:
            yield from self._kept
            return
        kept: list[Batch] = []
        size = 0
        for batch in filter(len, self.read()):
            size += batch.nbytes
            kept = [*kept, batch] if size <= KEPT_BYTES else []
            yield batch
        if not size:
            raise InputError(f"{self.name} has no rows of data.")
        self._kept = kept or None

    def find(self, names: str | Sequence[str]) -> list[int]:
        """The positions of named columns. A name may be several, with commas between them."""
        exact = {name: place for place, name in enumerate(self.columns)}
        wanted = [
            part.strip()
            for name in map(str, [names] if isinstance(names, str | int) else names)
            for part in ([name] if name in exact else name.split(","))
        ]
        found = self.match([name for name in wanted if name])
        return list(dict.fromkeys(p for one in found for p in self.places_of.get(one, [one])))

    def match(self, names: Sequence[str]) -> list[int]:
        """The position of each name: as spelled, or else ignoring case and spacing."""
        exact = {name: place for place, name in enumerate(self.columns)}
        loose: dict[str, list[int]] = {}
        for name in exact.keys() - set(names):
            loose.setdefault(name_key(name), []).append(exact[name])
        found = [[exact[n]] if n in exact else loose.pop(name_key(n), []) for n in names]
        if absent := [name for name, places in zip(names, found, strict=True) if len(places) != 1]:
            raise InputError(
                f"{self.name} has no column named {listed(absent)}. "
                f"Its columns are {listed(self.columns, 30)}."
            )
        return [places[0] for places in found]

    def take(self, rows: Array) -> Iterator[tuple[Array, Batch]]:
        """Those of `rows` that are in each batch, and their cells."""
        start = 0
        for batch in self.batches():
            if len(within := rows[(rows >= start) & (rows < start + len(batch))]):
                yield within, batch.take(within - start)
            start += len(batch)

    def row_number(self, row: int) -> int:
        """The number by which the user knows a row: its place in the file, header included."""
        _, batch = next(self.take(np.array([row])))
        return int(batch.row_numbers[0])

    def place(self, row_number: int, column: str | None = None) -> str:
        where = f"{self.name}, row {row_number}"
        return where if column is None else f"{where}, column {quoted(column)}"

    def not_a_number(self, batch: Batch, row: int, column: int) -> InputError:
        place = self.place(batch.row_numbers[row], self.columns[column])
        return InputError(
            f"{place}: {quoted(batch.cell(row, column))} is not a usable number. "
            "Correct or empty the cell, or fit with --exclude to leave the column out."
        )

    def checked_numbers(self, batch: Batch, columns: Sequence[int]) -> Array:
        """A batch's numbers with NaN for gaps; any other cell is an error that names it."""
        values = batch.numbers(columns)
        for column in columns:
            if len(rows := batch.unreadable(column)):
                raise self.not_a_number(batch, rows[0], column)
        if (infinite := np.isinf(values)).any():
            row, place = np.argwhere(infinite)[0]
            raise self.not_a_number(batch, row, columns[place])
        return values

    @contextmanager
    def naming_rows(self, matrix_columns: Sequence[str], first_row: int = 0) -> Iterator[None]:
        """Restates the engine's complaint about a matrix row in the table's own terms."""
        try:
            yield
        except RowError as error:
            column = None if error.column is None else matrix_columns[error.column]
            place = self.place(self.row_number(first_row + error.row), column)
            raise InputError(f"{place} {error.problem}") from None


def add_note(notes: list[str], note: str) -> None:
    """Once, however often the table is read."""
    if note not in notes:
        notes.append(note)


def free_name(name: str, taken: Callable[[str], bool], joint: str = "_", start: int = 2) -> str:
    """The name itself, or else the first of name_2, name_3... that is not taken."""
    numbered = (f"{name}{joint}{number}" for number in itertools.count(start))
    return next(option for option in itertools.chain([name], numbered) if not taken(option))


def _distinct_names(typed: Sequence[str]) -> list[str]:
    names = [name.strip() or f"column_{place + 1}" for place, name in enumerate(typed)]
    taken, seen = set(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[place] = free_name(name, taken.__contains__, start=seen[name])
            taken.add(names[place])
    return names
