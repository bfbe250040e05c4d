"""Tables whose columns already have types: Parquet files, data frames and arrays."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import BATCH_CELLS, ArrayBatch, Batch, frame_of
from kentroid.tables.limits import MAX_COLUMNS, check_limit
from kentroid.tables.lists import common_length, holds_vectors, spread
from kentroid.tables.notation import find_notations
from kentroid.tables.table import ReadOptions, Table, reading

_LIST_ROWS = 1_000  # a column's lists are vectors if so many have one length
_LONG_CHUNK = 2**15  # rows that are worth a batch of their own


def read_parquet(name: str, path: Path, options: ReadOptions) -> Table:
    with reading(name, "Parquet"):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

    def rows(start: int, count: int) -> pl.DataFrame:
        with reading(name, "Parquet"):
            return scan.slice(start, count).collect()

    return _read_frame(name, names, height, rows, options)


def read_polars(name: str, frame: pl.DataFrame, options: ReadOptions) -> Table:
    return _read_frame(name, frame.columns, frame.height, frame.slice, options)


def read_pandas(frame: Any, options: ReadOptions) -> Table:
    names = [str(name) for name in frame.columns]
    cells = frame_of(_from_pandas(column) for _, column in frame.items())
    return _read_frame("the table", names, cells.height, cells.slice, options)


def _from_pandas(cells: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow, and cells that are all of one type."""
    dtype = cells.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(cells)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):  # with a mask for its gaps
        numbers = pl.Series(cells.to_numpy(dtype.numpy_dtype, na_value=0))
        return numbers.set(pl.Series(cells.isna().to_numpy()), None)
    if dtype.name == "category":
        names = pl.Series([*map(str, dtype.categories), None], dtype=pl.Categorical)
        return names.gather(cells.cat.codes.to_numpy(np.int64))  # a gap's code is -1
    if len(cells) and isinstance(cells.iloc[0], np.ndarray | list):
        with suppress(ValueError, TypeError):  # not lists of one length, so text
            if (vectors := np.stack(cells.tolist())).dtype.kind == "f" and vectors.ndim == 2:
                return pl.Series(vectors)
    text = cells.astype("string").to_numpy(object, na_value=None)
    return pl.Series(text.tolist(), dtype=pl.String)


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
        notations = None
        for start, row_numbers in _spans(height, len(names)):
            columns = rows(start, len(row_numbers)).get_columns()
            for place, places in places_of.items():
                columns += spread(columns[place], len(places), names[place])
            frame = frame_of(columns)
            notations = notations or find_notations(frame, table.columns, options.decimal)
            for chunk in _chunks(columns[0]):
                yield Batch(frame[chunk], row_numbers[chunk], notations)

    table = Table(name, names, read, places_of=places_of)
    return table


def read_array(name: str, values: Array) -> Table:
    if values.dtype.names and values.ndim == 1:
        with reading(name, "a table"):
            return read_polars(name, pl.DataFrame(np.asarray(values)), ReadOptions())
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


def _chunks(cells: pl.Series) -> list[slice]:
    """Runs of rows that lie apart in memory, as Parquet's row groups do. Joining them is a copy."""
    lengths = cells.chunk_lengths()
    if len(cells) < _LONG_CHUNK * len(lengths):
        return [slice(None)]
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _spans(height: int, width: int) -> Iterator[tuple[int, Array]]:
    """Each batch's first row and row numbers, which count from 0 where no file shows others."""
    step = max(BATCH_CELLS // max(width, 1), 1)
    for start in range(0, height if width else 0, step):
        yield start, np.arange(start, min(start + step, height))
