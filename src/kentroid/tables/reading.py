"""Any file, frame or array as a Table."""

import gzip
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.batch import Batch
from kentroid.tables.cells import quoted
from kentroid.tables.delimited import read_delimited
from kentroid.tables.frames import read_array, read_pandas, read_parquet, read_polars
from kentroid.tables.table import ReadOptions, Table, reading

__all__ = ["ReadOptions", "read_table"]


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
        return read_pandas(source.to_frame() if source.ndim == 1 else source, options)
    if isinstance(source, pl.DataFrame):
        return read_polars("the table", source, options)
    with reading("the table", "an array"):
        values = np.asarray(source)
    return read_array("the array", values)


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
        with reading(name, "a NumPy array of numbers"):
            values = np.load(path, mmap_mode="r", allow_pickle=False)
        return read_array(name, values)
    if signature.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return read_parquet(name, path, options)
    if signature.startswith(b"\x1f\x8b"):
        return read_delimited(name, lambda: _unzipped(name, path), options)
    return read_delimited(name, lambda: path.open("rb"), options)


@contextmanager
def _unzipped(name: str, path: Path) -> Iterator[IO[bytes]]:
    with reading(name, "compressed text"), gzip.open(path) as stream:
        yield cast(IO[bytes], stream)
