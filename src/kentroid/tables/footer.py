"""The rows below a table's data that are not part of it."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from kentroid.tables.layout import HEAD_ROWS
from kentroid.tables.table import Array, Batch, end_to_end

_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal)\s*:?\s*", re.I)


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
    filled = end_to_end(frame.get_columns()).str.contains(r"\S").fill_null(False).to_numpy()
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
