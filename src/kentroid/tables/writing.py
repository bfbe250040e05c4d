"""Writes a table back with each row's cluster, a batch at a time."""

import datetime
import io
import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO

import polars as pl

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import Batch, as_text, frame_of
from kentroid.tables.cells import quoted
from kentroid.tables.limits import check_limit
from kentroid.tables.survey import glance, survey
from kentroid.tables.table import Table, free_name

FORMATS = ("csv", "parquet", "xlsx")
_OTHER_FORMATS = ("feather", "gz", "html", "json", "jsonl", "npy", "ods", "tsv", "xls", "zip")
_HELD_BYTES = 2**28  # of rows on their way to Parquet; the rest wait on disk
_EXCEL_DIGITS = 10**15  # it rounds whole numbers from here up

# A spreadsheet runs a cell that starts with one of = @ + - (or their full-width forms),
# unless it is a signed number.
_FORMULA = r"^[\t\r]|^\s*[=@+\-\uff1d\uff20\uff0b\uff0d]"
_SIGNED_NUMBER = r"^ *[+-]+[\d.,'\s\p{Sc}]*([eE][+-]?\d+)?%?\s*$"
_PLAIN_NUMBER = r"^[^\d]*$|^\s*[+-]?(0|[1-9][\d.,]*)?([.,]\d*)?([eE][+-]?\d+)?\s*$"


def format_of(path: Path) -> str:
    extension = path.suffix.lower().removeprefix(".")
    if extension in _OTHER_FORMATS:  # CSV under such a name would mislead
        raise InputError(f"Cannot write .{extension} files. Use .csv, .parquet or .xlsx.")
    return extension if extension in FORMATS else "csv"


def check_format(file_format: str, rows: int = 0, columns: int = 0) -> None:
    if file_format not in FORMATS:
        raise InputError(f"The format must be {', '.join(FORMATS)}, not {quoted(file_format)}.")
    if file_format == "xlsx":
        advice = "Use --format csv or parquet."
        check_limit(rows, 2**20 - 1, "rows for an Excel sheet", advice)
        check_limit(columns, 2**14 - 1, "columns for an Excel sheet", advice)


def label_column(table: Table) -> str:
    taken = {name.casefold() for name in table.columns}
    return free_name("cluster", taken.__contains__)


def write_labeled(
    file: IO[bytes],
    table: Table,
    labeled: Iterable[tuple[Batch, Array]],
    file_format: str,
    labels_only: bool = False,
) -> None:
    """Every row's cells as typed, then its cluster, which is empty for a label of -1."""
    names = [*([] if labels_only else table.own_columns), label_column(table)]
    check_format(file_format, columns=len(names) - 1)
    types = {} if file_format == "csv" or labels_only else _number_types(table)

    def frames() -> Iterator[pl.DataFrame]:
        for batch, labels in labeled:
            columns = [] if labels_only else batch.columns[: len(names) - 1]
            for (place, dtype), values in zip(
                types.items(), batch.numbers(list(types)).T, strict=True
            ):
                columns[place] = pl.Series(values, nan_to_null=True).cast(dtype)
            clusters = pl.Series(labels, dtype=pl.Int32)
            yield frame_of([*columns, clusters.set(clusters < 0, None)])

    write = {"csv": _write_csv, "parquet": _write_parquet, "xlsx": _write_xlsx}[file_format]
    write(file, names, frames())


def _number_types(table: Table) -> dict[int, pl.DataType]:
    """The columns of text that lose nothing as numbers, for formats that have types."""
    types: dict[int, pl.DataType] = {}
    columns, numeric = glance(table, next(table.batches()))
    if all(columns[place].dtype != pl.String for place in numeric):
        return types
    for place, column in enumerate(survey(table).columns):
        numbers = column.numbers
        if column.glance is None or not numbers or not numbers.count or column.unreadable:
            continue
        if column.glance.str.contains(_PLAIN_NUMBER).all():
            if not numbers.whole:
                types[place] = pl.Float64()
            elif max(-numbers.low, numbers.high) < _EXCEL_DIGITS:
                types[place] = pl.Int64()
    return types


def _guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    shown = frame_of(
        cells if cells.dtype.is_numeric() else as_text(cells) for cells in frame.get_columns()
    )
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    # Few cells are suspect, and one cheap pattern clears most columns.
    suspects = shown.select(text.str.contains(r"^(?:[^\w.-]|-[\d.]*[^\d.])").any())
    if not suspects.to_numpy().any():
        return shown
    return shown.with_columns(pl.when(runs).then("'" + text).otherwise(text).name.keep())


def _write_csv(file: IO[bytes], names: list[str], frames: Iterator[pl.DataFrame]) -> None:
    for number, frame in enumerate(frames):
        text = io.BytesIO()  # Python writes it out, since Polars' errors do not say which they are
        if number == 0:  # not sooner, so that a refused table prints nothing
            header = _guarded(pl.DataFrame({"0": names})).transpose()
            header.write_csv(text, include_header=False)
        # A lone empty cell needs quotes, or its row would be a blank line.
        empty = '""' if frame.width == 1 else ""
        _guarded(frame).write_csv(text, include_header=False, null_value=empty)
        file.write(text.getbuffer())


def _folder_beside(file: IO[bytes]) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".kentroid-", dir=Path(file.name).parent)


def _write_parquet(file: IO[bytes], names: list[str], frames: Iterator[pl.DataFrame]) -> None:
    # Polars cannot append to Parquet, but it can stream several parts into one.
    with _folder_beside(file) as folder:
        parts, size = [], 0.0
        for number, frame in enumerate(frames):
            frame.columns = names
            size += frame.estimated_size()
            if size <= _HELD_BYTES:
                parts.append(frame.lazy())
            else:
                frame.write_ipc(path := Path(folder, str(number)))
                parts.append(pl.scan_ipc(path, glob=False))
        try:
            pl.concat(parts).sink_parquet(file, compression="snappy")
        except pl.exceptions.ComputeError as error:  # which is how it reports a full disk
            raise OSError(None, str(error).rpartition("IO error: ")[2]) from error


def _is_excel_number(cell: object) -> bool:
    if isinstance(cell, int):
        return abs(cell) < _EXCEL_DIGITS
    return isinstance(cell, float | Decimal) and math.isfinite(cell)


def _write_xlsx(file: IO[bytes], names: list[str], frames: Iterator[pl.DataFrame]) -> None:
    import xlsxwriter

    with _folder_beside(file) as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True}
        book = xlsxwriter.Workbook(file, settings)
        sheet = book.add_worksheet("labeled")
        sheet.freeze_panes(1, 0)
        dates = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        rows = itertools.chain([names], (row for frame in frames for row in frame.iter_rows()))
        for row, cells in enumerate(rows):
            check_format("xlsx", row)
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif _is_excel_number(cell):
                    sheet.write_number(row, column, cell)
                elif type(cell) in dates:
                    sheet.write_datetime(row, column, cell, dates[type(cell)])
                elif cell is not None:  # as a string it stays text, whatever it starts with
                    check_limit(len(str(cell)), 32_767, "characters for an Excel cell")
                    sheet.write_string(row, column, str(cell))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
