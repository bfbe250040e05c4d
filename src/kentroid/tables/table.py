"""A table is something that yields batches of rows, as often as asked."""

import gzip
import itertools
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError, RowError
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import ALL_ROWS, Batch
from kentroid.tables.cells import listed, name_key, quoted
from kentroid.tables.limits import MAX_COLUMNS, check_limit

KEPT_BYTES = 2**29  # a table smaller than this is read once; a larger one, once for each pass


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None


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

    def checked_numbers(
        self, batch: Batch, columns: Sequence[int], rows: slice = ALL_ROWS
    ) -> Array:
        """A batch's numbers with NaN for gaps; any other cell is an error that names it."""
        values = batch.numbers(columns, rows)
        for column, unreadable in batch.unreadable(columns).items():
            raise self.not_a_number(batch, unreadable[0], column)
        if (infinite := np.isinf(values)).any():
            row, place = np.argwhere(infinite)[0]
            raise self.not_a_number(batch, (rows.start or 0) + row, columns[place])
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


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Turns a library's complaint about damaged input into a message."""
    try:
        yield
    except InputError:
        raise
    except (pl.exceptions.PolarsError, ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as {kind}: {reason}") from None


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
