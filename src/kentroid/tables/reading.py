"""Any file, frame or array as a Table."""

import gzip
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.cells import quoted
from kentroid.tables.decimals import decimal_marks
from kentroid.tables.delimited import read_delimited
from kentroid.tables.limits import MAX_COLUMNS, check_limit
from kentroid.tables.lists import common_length, holds_vectors, spread
from kentroid.tables.table import (
    BATCH_CELLS,
    Array,
    ArrayBatch,
    Batch,
    ReadOptions,
    Table,
    frame_of,
)

__all__ = ["ReadOptions", "read_table"]

_LIST_ROWS = 1_000  # a column's lists are vectors if so many have one length


def read_table(source: Any, options: ReadOptions | None = None) -> Table:
    """`source` is a path, "-" for standard input, a pandas or Polars frame, or an array."""
    options = options or ReadOptions()
    if options.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be . or , and not {quoted(options.decimal)}.")
    if isinstance(source, str) and source == "-":
        return _read_stream("standard input", sys.stdin.buffer, options)
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source).expanduser(), options)
    if isinstance(source, pl.Series):
        source = source.to_frame()
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, dict):
        source = pl.DataFrame(source, strict=False)
    if hasattr(source, "iloc"):
        return _read_pandas(source.to_frame() if source.ndim == 1 else source, options)
    if isinstance(source, pl.DataFrame):
        return _read_frame("the table", source.columns, source.height, source.slice, options)
    with _reading("the table", "an array"):
        values = np.asarray(source)
    return _read_array("the array", values)


def _read_path(path: Path, options: ReadOptions) -> Table:
    try:
        with path.open("rb") as stream:
            if not path.is_file():  # a pipe, as from <(command)
                return _read_stream(path.name, stream, options)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    table = _read_file(path.name, path.absolute(), options)
    table.path = path
    read, place = table.read, path.absolute()
    version = _version(place)

    def read_unchanged() -> Iterator[Batch]:
        # Labels from one pass are written beside the rows of another, so all must see one file.
        for batch in read():
            if _version(place) != version:
                raise InputError(f"{path} changed while it was being read. Work on a copy of it.")
            yield batch

    table.read = read_unchanged
    return table


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _read_stream(name: str, stream: IO[bytes], options: ReadOptions) -> Table:
    """A table is read more than once, so a stream is kept in a file for as long as it lives."""
    folder = tempfile.TemporaryDirectory(prefix="kentroid-", ignore_cleanup_errors=True)
    path = Path(folder.name, "input")
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    table = _read_file(name, path, options)
    weakref.finalize(table, folder.cleanup)
    return table


def _read_file(name: str, path: Path, options: ReadOptions) -> Table:
    with path.open("rb") as stream:
        signature = stream.read(6)
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from kentroid.tables.workbook import read_workbook

        return read_workbook(name, path.read_bytes(), options)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet to choose.")
    if signature == b"\x93NUMPY":
        with _reading(name, "a NumPy array of numbers"):
            values = np.load(path, mmap_mode="r", allow_pickle=False)
        return _read_array(name, values)
    if signature.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return _read_parquet(name, path, options)
    if signature.startswith(b"\x1f\x8b"):
        return read_delimited(name, lambda: _unzipped(name, path), options)
    return read_delimited(name, lambda: path.open("rb"), options)


@contextmanager
def _unzipped(name: str, path: Path) -> Iterator[IO[bytes]]:
    with _reading(name, "compressed text"), gzip.open(path) as stream:
        yield cast(IO[bytes], stream)


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    """Turns a library's complaint about damaged input into a message."""
    try:
        yield
    except InputError:
        raise
    except (pl.exceptions.PolarsError, ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as {kind}: {reason}") from None


def _read_parquet(name: str, path: Path, options: ReadOptions) -> Table:
    with _reading(name, "Parquet"):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

    def rows(start: int, count: int) -> pl.DataFrame:
        with _reading(name, "Parquet"):
            return scan.slice(start, count).collect()

    return _read_frame(name, names, height, rows, options)


def _read_pandas(frame: Any, options: ReadOptions) -> Table:
    """Converts column by column, as Polars' own conversion needs PyArrow and uniform types."""

    def converted(cells: Any) -> pl.Series:
        if cells.dtype.kind in "biufmM" and isinstance(cells.dtype, np.dtype):
            return pl.Series(cells.to_numpy(), nan_to_null=True)
        if cells.dtype.kind == "O" and len(cells) and isinstance(cells.iloc[0], np.ndarray | list):
            with suppress(ValueError, TypeError):  # not lists of one length, so text
                if (vectors := np.stack(cells.tolist())).dtype.kind == "f" and vectors.ndim == 2:
                    return pl.Series(vectors)
        text = cells.astype("string").to_numpy(object, na_value=None)
        dtype = pl.Categorical if cells.dtype.name == "category" else pl.String
        return pl.Series(text.tolist(), dtype=dtype)

    names = [str(name) for name in frame.columns]
    cells = frame_of(converted(column) for _, column in frame.items())
    return _read_frame("the table", names, cells.height, cells.slice, options)


def _read_frame(
    name: str,
    names: list[str],
    height: int,
    rows: Callable[[int, int], pl.DataFrame],
    options: ReadOptions,
) -> Table:
    names, places_of = list(names), {}
    if vectors := [place for place, dtype in enumerate(rows(0, 0).dtypes) if holds_vectors(dtype)]:
        head = rows(0, _LIST_ROWS).get_columns()
        for place in vectors:
            if length := common_length(head[place]):
                check_limit(len(names) + length, MAX_COLUMNS, f"columns in {name}")
                places_of[place] = range(len(names), len(names) + length)
                names += [f"{names[place]}[{index}]" for index in range(length)]

    def read() -> Iterator[Batch]:
        marks = None
        for start, row_numbers in _spans(height, len(names)):
            columns = rows(start, len(row_numbers)).get_columns()
            for place, places in places_of.items():
                columns += spread(columns[place], len(places), names[place])
            frame = frame_of(columns)
            marks = marks or decimal_marks(frame, table.columns, options)
            yield Batch(frame, row_numbers, marks)

    table = Table(name, names, read, places_of=places_of)
    return table


def _read_array(name: str, values: Array) -> Table:
    if values.dtype.names and values.ndim == 1:
        with _reading(name, "a table"):
            frame = pl.DataFrame(np.asarray(values))
        return _read_frame(name, frame.columns, frame.height, frame.slice, ReadOptions())
    if values.ndim not in (1, 2) or values.dtype.kind not in "biuf" or values.itemsize > 8:
        raise InputError(
            f"Expected a file name, a data frame or rows of real numbers, but {name} has "
            f"shape {values.shape} and type {values.dtype}."
        )
    matrix = np.asarray(values[:, None] if values.ndim == 1 else values)
    check_limit(matrix.shape[1], MAX_COLUMNS, f"columns in {name}")

    def read() -> Iterator[Batch]:
        for start, row_numbers in _spans(*matrix.shape):
            yield ArrayBatch(matrix[start : start + len(row_numbers)], row_numbers)

    return Table(name, [""] * matrix.shape[1], read)


def _spans(height: int, width: int) -> Iterator[tuple[int, Array]]:
    """Each batch's first row and row numbers, which count from 0 where no file shows others."""
    step = max(BATCH_CELLS // max(width, 1), 1)
    for start in range(0, height if width else 0, step):
        yield start, np.arange(start, min(start + step, height))
