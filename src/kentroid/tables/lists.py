"""Columns whose cells are lists of numbers, such as embeddings: each place is a column too."""

import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.cells import quoted


def holds_vectors(dtype: pl.DataType) -> bool:
    """Lists of whole numbers are ids or tokens more often than measurements."""
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float()


def common_length(cells: pl.Series) -> int:
    """The length that all these lists have, or 0."""
    if isinstance(cells.dtype, pl.Array):
        return cells.dtype.size
    lengths = cells.list.len().drop_nulls().unique()
    return lengths.item() if len(lengths) == 1 else 0


def spread(cells: pl.Series, length: int, name: str) -> list[pl.Series]:
    """A column for each place in the lists."""
    if isinstance(cells.dtype, pl.List):
        if (cells.list.len() != length).any():
            raise InputError(f"Column {quoted(name)} must hold {length} numbers in every row.")
        cells = cells.list.to_array(length)
    return cells.arr.to_struct().struct.unnest().get_columns()
