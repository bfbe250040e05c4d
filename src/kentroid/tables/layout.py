"""Finds the table in a sheet or text file: below its titles, above its totals and padding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.cells import decimal_votes, parse_numbers, quoted
from kentroid.tables.table import Array, Batch, ReadOptions

HEAD_ROWS = 200  # the layout is judged from this many rows
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal)\s*:?\s*", re.I)


@dataclass(frozen=True)
class Layout:
    header: int | None  # the row of column names
    first_row: int  # the first row of data
    notes: list[str]


def find_layout(head: Sequence[Sequence[str]], has_header: bool | None) -> Layout:
    """Where the names and the data start, given the first rows, which are not all blank."""
    width = max(map(len, head))
    cells = np.full((len(head), width), "", object)
    for place, row in enumerate(head):
        cells[place, : len(row)] = [cell.strip() for cell in row]
    filled = cells != ""
    values, is_word = _numbers_and_words(cells)
    is_number = ~np.isnan(values)

    used = np.flatnonzero(filled.any(axis=1))
    body = used[len(used) // 2 :]
    numeric = is_number[body].sum(axis=0) > is_word[body].sum(axis=0)
    numbers, words = is_number[:, numeric].sum(axis=1), is_word[:, numeric].sum(axis=1)
    is_full = 2 * filled.sum(axis=1) > filled[body].any(axis=0).sum()
    is_data = is_full & (numbers > 0) & (numbers >= words)

    top = used[np.cumsum(is_data[used]) == 0]  # the rows above the first that is plainly data
    if not numeric.any():
        top = used[np.cumsum(is_full[used]) <= 1]
    candidates = [row for row in top if words[row] or not numeric.any()]
    # The header has the most different names. Among equals, it is the first below any blank row.
    blanks_above = np.cumsum(~filled.any(axis=1))
    header = max(
        candidates, key=lambda row: (_name_count(cells[row]), blanks_above[row]), default=None
    )
    first_data = next(iter(used[is_data[used]]), None)
    if first_data is not None and (header is None or not is_full[header]):
        if has_header or _numbers_are_names(values[first_data:, numeric], words[first_data]):
            header = first_data
    elif header is not None and not numeric.any() and not has_header:
        recurs = (cells[header + 1 :] == cells[header]).any(axis=0) & filled[header]
        has_header = has_header if 2 * recurs.sum() <= filled[header].sum() else False

    if header is None or has_header is False or not (is_full[header] or first_data is None):
        first_row = next((row for row in used if is_full[row] or numbers[row]), used[0])
        notes = _skipped(cells, used[used < first_row])
        return Layout(None, int(first_row), [*notes, "No header: the first row is data."])

    # Units, or a second line of names, have no numbers and say nothing under the text columns.
    below = header + 1
    has_units = (
        below in top
        and not numbers[below]
        and 2 * words[below] > numeric.sum() * (not filled[below, ~numeric].size)
        and not (filled[below] & ~numeric & is_word[below]).any()
        and not any(cell[:1].isdigit() for cell in cells[below])
    )
    skipped = [*used[used < header], *([below] if has_units else [])]
    return Layout(int(header), int(below + has_units), _skipped(cells, skipped))


def _numbers_and_words(cells: Array) -> tuple[Array, Array]:
    """Each cell's value under either decimal mark, and which cells are neither number nor gap."""
    flat = pl.Series(cells.ravel().tolist(), dtype=pl.String)
    values, words = parse_numbers(flat, ".")
    is_word = np.zeros(cells.size, bool)
    if len(words):
        values[words], still_words = parse_numbers(flat.gather(words), ",")
        is_word[words[still_words]] = True
    return values.reshape(cells.shape), is_word.reshape(cells.shape)


def _name_count(row: Array) -> int:
    return len({cell for cell in row if cell and not cell.endswith(":")})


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


def decimal_marks(
    head: pl.DataFrame, names: Sequence[str], options: ReadOptions, separator: str = ","
) -> list[str]:
    """Each column's decimal mark: as its own cells show, or else as the other columns' do."""
    marks = [options.decimal or "."] * head.width
    text = [place for place, dtype in enumerate(head.dtypes) if dtype == pl.String]
    if options.decimal or not text or not head.height:
        return marks
    columns = head.head(max(2**16 // head.width, 20)).get_columns()
    votes = decimal_votes([columns[place] for place in text])
    table_lean = int(np.sign(votes[:, 0] - votes[:, 1]).sum())
    for place, (points, commas, either_point, either_comma) in zip(text, votes, strict=True):
        lean = points - commas or table_lean
        # Between commas, 1,234 is a thousand; between semicolons, neither mark can be presumed.
        doubts = either_comma * (separator != ",") + either_point * (separator == ";")
        if not lean and doubts:
            example = columns[place].filter(columns[place].str.contains(r"\d[.,]\d"))[0]
            raise InputError(
                f"In column {quoted(names[place])}, {quoted(example)} could be a decimal or a "
                "number in the thousands. Give the decimal mark with --decimal . or --decimal ,"
            )
        marks[place] = "," if lean < 0 else "."
    return marks


def without_footer(batches: Iterator[Batch], notes: list[str]) -> Iterator[Batch]:
    """The batches, less the empty rows and the totals that spreadsheets leave below the data."""
    held: list[Batch] = []  # the last batch with any data, then the wholly empty ones after it
    for batch in filter(len, batches):
        if _has_cells(batch.frame.head(1)).any() or _has_cells(batch.frame).any():
            yield from held
            held = []
        held.append(batch)
    if not held:
        return
    last = held[0]
    rows = len(last)
    if not _has_cells(last.frame.tail(1)).any():
        rows = int(np.flatnonzero(_has_cells(last.frame)).max(initial=-1)) + 1
        # In a table with other gaps, one last row of nothing but gaps is a row like any other.
        if rows == sum(map(len, held)) - 1 and last.frame[:rows].null_count().to_numpy().any():
            rows = len(last)
    if rows > 2 and _is_total(last, rows - 1):
        rows -= 1
        if (note := f"Skipped row {last.row_numbers[rows]}, a row of totals.") not in notes:
            notes.append(note)
    yield last if rows == len(last) else last.take(np.arange(rows))


def _has_cells(frame: pl.DataFrame) -> Array:
    cells = pl.concat([column.cast(pl.String) for column in frame.get_columns()])
    filled = cells.str.contains(r"\S").fill_null(False).to_numpy()
    return np.logical_or.reduce(filled.reshape(frame.width, frame.height))


def _is_total(batch: Batch, row: int) -> bool:
    """Whether a row is labeled as a total and is as large as one: Total is a firm's name too."""
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in batch.frame.row(row)):
        return False
    values = batch.numbers(range(batch.frame.width))
    sums = np.abs(np.nansum(values[:row], axis=0))
    is_whole_table = batch.row_numbers[0] <= HEAD_ROWS
    ratios = np.abs(values[row, sums > 0]) / sums[sums > 0]
    return bool(((ratios > 0.99) & ((ratios < 1.01) | ~is_whole_table)).any())
