"""Finds the table in a sheet or text file: its names and its first row, below any titles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kentroid.kernels.arrays import Array
from kentroid.tables.cells import parse_numbers, quoted

HEAD_ROWS = 200  # the layout is judged from this many rows


@dataclass(frozen=True)
class Layout:
    header: int | None  # the row of column names
    first_row: int  # the first row of data
    notes: list[str]


def find_layout(rows: Sequence[Sequence[str]], has_header: bool | None) -> Layout:
    """Where the names and the data start, given the first rows, which are not all blank."""
    head = _Head(rows)
    find = head.names_over_numbers if head.numeric.any() else head.names_over_text
    header = None if has_header is False else find(bool(has_header))
    if header is None:
        is_data = (head.is_full | (head.numbers > 0))[head.used]
        first_row = int(head.used[is_data.argmax()])
        notes = _skipped(head.cells, head.used[head.used < first_row])
        return Layout(None, first_row, [*notes, "No header: the first row is data."])
    units = [header + 1] if head.is_units(header + 1) else []
    skipped = [*head.used[head.used < header], *units]
    return Layout(header, header + 1 + len(units), _skipped(head.cells, skipped))


class _Head:
    """A table's first rows. The lower half of them shows what its data looks like."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.cells = np.full((len(rows), max(map(len, rows))), "", object)
        for place, row in enumerate(rows):
            self.cells[place, : len(row)] = [cell.strip() for cell in row]
        self.filled = self.cells != ""
        self.values, self.is_word = _numbers_and_words(self.cells)
        self.used = np.flatnonzero(self.filled.any(axis=1))
        self.body = self.used[len(self.used) // 2 :]

        is_number = ~np.isnan(self.values)
        self.numeric = is_number[self.body].sum(axis=0) > self.is_word[self.body].sum(axis=0)
        # For each row, what it has in the numeric columns:
        self.numbers = is_number[:, self.numeric].sum(axis=1)
        self.words = self.is_word[:, self.numeric].sum(axis=1)
        # The corner above a column of row names is often left empty.
        counts = self.filled[:, 1:].sum(axis=1) + self.filled.any(axis=1)
        self.is_full = 2 * counts > self.filled[self.body].any(axis=0).sum()

    def names_over_numbers(self, insist: bool) -> int | None:
        first_data = self._first_data_row()
        above = self.used[self.used < first_data]
        header = self._likeliest(above[(self.words > 0)[above] & self.is_full[above]])
        if header is not None or first_data == len(self.cells):
            return header
        values, words = self.values[first_data:, self.numeric], self.words[first_data]
        return first_data if insist or _numbers_are_names(values, words) else None

    def names_over_text(self, insist: bool) -> int | None:
        header = int(self.used[self.is_full[self.used].argmax()])
        recurs = (self.cells[header + 1 :] == self.cells[header]).any(axis=0) & self.filled[header]
        return header if insist or 2 * recurs.sum() <= self.filled[header].sum() else None

    def is_units(self, row: int) -> bool:
        """Units have words over the numbers, and say nothing over the text. Or a rule of dashes."""
        if row >= len(self.cells) or not self.filled[row].any():
            return False
        marks = self.cells[row, self.filled[row]]
        if not any(cell.strip("-=:+") for cell in marks):
            # Short dashes alone may be a row of gaps, but such a row would have a name.
            lacks_text = (self.is_word[self.body].all(axis=0) & ~self.filled[row]).any()
            return bool(lacks_text) or max(map(len, marks)) > 2
        if self.numbers[row] or self.is_word[row, ~self.numeric].any():
            return False
        return bool(self.words[row]) and not any(cell[:1].isdigit() for cell in self.cells[row])

    def _first_data_row(self) -> int:
        is_data = self.is_full & (self.numbers > 0) & (self.numbers >= self.words)
        # Export details such as "Rows, 344" are not data when a row of names comes after them.
        names = (self.is_full & (self.words == self.numeric.sum())).argmax()
        is_set_apart = self.filled[names].sum() > 2 or not self.filled[names - 1].any()
        if is_set_apart and names <= self.body[0] and (self.filled[:names].sum(axis=1) <= 2).all():
            is_data[:names] = False
        return int(is_data.argmax()) if is_data.any() else len(is_data)

    def _likeliest(self, rows: Array) -> int | None:
        """The row with the most different names; among equals, the first below any blank row."""
        blanks_above = np.cumsum(~self.filled.any(axis=1))

        def merit(row: int) -> tuple[int, int]:
            names = {cell for cell in self.cells[row] if cell and not cell.endswith(":")}
            return len(names), blanks_above[row]

        return max(rows.tolist(), key=merit, default=None)


def _numbers_and_words(cells: Array) -> tuple[Array, Array]:
    """Each cell's value under either decimal mark, and which cells are neither number nor gap."""
    flat = pl.Series(cells.ravel().tolist(), dtype=pl.String)
    values, words = parse_numbers(flat, ".")
    is_word = np.zeros(cells.size, bool)
    if len(words):
        values[words], still_words = parse_numbers(flat.gather(words), ",")
        is_word[words[still_words]] = True
    return values.reshape(cells.shape), is_word.reshape(cells.shape)


def _numbers_are_names(values: Array, words: int) -> bool:
    """Whether the first row counts columns, years or wavelengths, unlike the rows below it."""
    names, body = values[0], values[1:]
    body, names = body[:, ~np.isnan(names)], names[~np.isnan(names)]
    if not len(body) or len(names) + words < 2:
        return False
    steps = np.diff(names)
    if ((names >= 1900) & (names <= 2100) & (names % 1 == 0)).all() and (steps != 0).all():
        return bool(((body >= 1900) & (body <= 2100)).mean(axis=0).max() < 0.2)
    if names[0] == 0 and (steps == 1).all() and len(names) > 1:
        return bool(len(names) > 3 or (np.nan_to_num(body[:, 1:]) % 1 != 0).mean() > 0.5)
    rises = (np.diff(body, axis=1) > 0).mean() if len(steps) else 1.0
    return bool(len(names) >= 10 and (steps > 0).all() and rises < 0.75)


def _skipped(cells: Array, rows: Sequence[int] | Array) -> list[str]:
    if not len(rows):
        return []
    text = quoted(" ".join(filter(None, cells[rows[0]])))
    more = f", and {len(rows) - 1} more above the data" if len(rows) > 1 else ""
    return [f"Skipped row {rows[0] + 1}, {text}{more}."]
