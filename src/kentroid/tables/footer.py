"""The rows around a table's data that are not part of it: totals, footnotes and empty rows."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from kentroid.kernels.arrays import Array
from kentroid.tables.batch import Batch, end_to_end
from kentroid.tables.layout import HEAD_ROWS
from kentroid.tables.table import add_note

_FOOTER_ROWS = 20  # at most
_UNLABELED_ROWS = 8  # fewer rows may add up to another by chance
_ROUNDING = 0.01  # how far a shown total may be from the true one
_TOTAL = r"(grand |sub-?)?(totals?|sum|summe|gesamt\w*|insgesamt|totale|totaal)\b.*|.* totals?"
_MEAN = r"(average|avg|mean|mittelwert|moyenne)\W*"
_STATISTIC = rf"{_TOTAL}|{_MEAN}|(median|min|max|minimum|maximum|count|n|sd|st\.? ?dev|std)\W*"
_FOOTNOTE = r"(sources?|notes?|quelle|fuente) ?:.*|[*©#] .*|\(\d+ rows?.*\)|```|\x1a"


def without_footer(batches: Iterator[Batch], notes: list[str]) -> Iterator[Batch]:
    """The batches, less what spreadsheets and exports leave below the data."""
    held: list[Batch] = []  # the last batch with any data, then the wholly empty ones after it
    for batch in filter(len, batches):
        if _has_cells(batch.frame.head(1)).any() or _has_cells(batch.frame).any():
            yield from held
            held = []
        held.append(batch)
    if not held:
        return
    last = held[0]
    if _is_whole_table(last) and (subtotals := _subtotals(last)):
        add_note(notes, f"Skipped {len(subtotals):,} rows of subtotals.")
        last = last.take(np.setdiff1d(np.arange(len(last)), subtotals))
    rows = _without_empty_rows(last, len(last))
    end = _end_of_data(last, rows, notes)
    # In a table with other gaps, one last row of nothing but gaps is a row like any other.
    if end == rows == sum(map(len, held)) - 1 and last.frame[:rows].null_count().to_numpy().any():
        end = len(last)
    start = int(_is_whole_table(last) and _adds_up(last, 0, slice(1, end)))
    if start:
        add_note(notes, f"Skipped row {last.row_numbers[0]}, a row of totals.")
    yield last if end - start == len(last) else last.take(np.arange(start, end))


def _has_cells(frame: pl.DataFrame) -> Array:
    filled = end_to_end(frame.get_columns()).str.contains(r"\S").fill_null(False).to_numpy()
    return np.logical_or.reduce(filled.reshape(frame.width, frame.height))


def _without_empty_rows(batch: Batch, rows: int) -> int:
    """How many of the first `rows` rows are left once the empty ones at their end are gone."""
    if _has_cells(batch.frame[rows - 1 : rows]).any():
        return rows
    return int(np.flatnonzero(_has_cells(batch.frame[:rows])).max(initial=-1)) + 1


def _says(batch: Batch, row: int, pattern: str) -> bool:
    label = next((cell for cell in batch.frame.row(row) if str(cell or "").strip()), "")
    return bool(re.fullmatch(pattern, str(label).strip(), re.IGNORECASE))


def _end_of_data(batch: Batch, rows: int, notes: list[str]) -> int:
    """Where the data in the first `rows` rows ends."""
    if rows < 3:
        return rows
    first = max(rows - _FOOTER_ROWS, 2)
    tail = batch.take(np.arange(first, rows))
    is_number = np.isfinite(tail.numbers(range(tail.frame.width)))
    end, what = rows, ""
    for row in range(rows - 1, first - 1, -1):
        if is_number[row - first].any():
            if _adds_up(batch, row, slice(row)):
                end, what = row, "a row of totals"
            elif not _says(batch, row, _STATISTIC):
                break
        elif is_number.any() and _is_footnote(batch, row):
            end, what = row, "a footnote"
    if not what:
        return rows
    more = ", and what is below it" * (end < rows - 1)
    add_note(notes, f"Skipped row {batch.row_numbers[end]}, {what}{more}.")
    return _without_empty_rows(batch, end)


def _subtotals(batch: Batch) -> list[int]:
    """The rows such as "East Total", if they each add up the group above them."""
    labels = end_to_end(batch.columns[:2]).str.contains(r"(?i)\b(sub)?total\b").fill_null(False)
    rows = np.unique(labels.arg_true().to_numpy() % len(batch)).tolist()
    found: list[int] = []
    if len(rows) > 1:
        values = np.nan_to_num(batch.numbers(range(batch.frame.width)), posinf=0, neginf=0)
        for row in rows:
            sums = values[found[-1] + 1 if found else 0 : row].sum(axis=0)
            matches = np.isclose(values[row], sums, 1e-3, 0)[values[row] != 0]
            if 2 * matches.sum() < max(len(matches), 1):
                break
            found.append(row)
    return found if len(found) >= max(len(rows) - 1, 2) else []  # the last may be the grand total


def _is_footnote(batch: Batch, row: int) -> bool:
    """Whether a row with no number is a remark, and not a record whose numbers are missing."""
    after_gap = batch.row_numbers[row] - batch.row_numbers[row - 1] > 1
    is_evenly_spaced = batch.row_numbers[row - 1] - batch.row_numbers[row - 2] > 1
    above, own = _has_cells(batch.frame[row - 1 : row + 1])
    is_set_apart = (after_gap and not is_evenly_spaced) or not above
    is_sentence = own and _says(batch, row, r"\S+ \S+ .*")
    return bool(is_set_apart and is_sentence) or _says(batch, row, _FOOTNOTE)


def _is_whole_table(batch: Batch) -> bool:
    return bool(batch.row_numbers[0] <= HEAD_ROWS)


def _adds_up(batch: Batch, row: int, others: slice) -> bool:
    """Whether a row holds the others' sums or means. A label is not enough: Total is a firm too."""
    is_total, is_mean = _says(batch, row, _TOTAL), _says(batch, row, _MEAN)
    places = range(len(batch))[others]
    if len(places) < (2 if is_total or is_mean else _UNLABELED_ROWS):
        return False
    # A few rows show whether this one could be their sum, which spares parsing the rest.
    few = batch.take(np.array([row, *places[:_FOOTER_ROWS]]))
    own, *near = few.numbers(range(few.frame.width))
    towers = np.abs(own) > np.fmax.reduce(np.abs(near)) * (1 if is_total else 2)
    columns = np.flatnonzero(np.isfinite(own) if is_mean else towers)
    if len(columns) < (1 if is_total or is_mean else 2):
        return False
    values = batch.numbers(columns.tolist())[others]
    with np.errstate(all="ignore"):
        ratios = own[columns] / np.nansum(values, axis=0)
    if is_mean:  # "Average" is a rating too, but then other rows have it
        words = (cells for cells in batch.columns if re.fullmatch(_MEAN, str(cells[row]), re.I))
        is_rating = any((cells == cells[row]).sum() > 1 for cells in words)
        return not is_rating and np.allclose(ratios * np.isfinite(values).sum(axis=0), 1, _ROUNDING)
    if is_total:
        return bool(
            (
                (ratios > 1 - _ROUNDING) & ((ratios < 1 + _ROUNDING) | (not _is_whole_table(batch)))
            ).any()
        )
    return bool(np.isclose(ratios, 1, 1e-4).sum() >= 2)
