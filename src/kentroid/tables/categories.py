"""The categories of a column of text or codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kentroid.kernels.arrays import Array
from kentroid.tables.batch import as_text
from kentroid.tables.cells import category_keys
from kentroid.tables.table import Table


@dataclass(frozen=True)
class Categories:
    names: tuple[str, ...]  # each as it was first spelled

    @cached_property
    def keys(self) -> pl.Series:
        return category_keys(pl.Series(self.names, dtype=pl.String))

    def codes(self, cells: pl.Series) -> Array:
        """Each cell's place among the names: -1 for a gap, one past the end for a new category."""
        keys, count = category_keys(as_text(cells)), len(self.names)
        places = pl.int_range(count, dtype=pl.Int32, eager=True)
        codes = keys.replace_strict(self.keys, places, default=count, return_dtype=pl.Int32)
        return codes.set(keys.is_null(), -1).to_numpy()


def collect_categories(
    table: Table, columns: Sequence[int], limit: int
) -> dict[int, Categories | None]:
    """Each column's categories, in sorted order; None for a column with more than `limit`."""
    spellings: dict[int, dict[str, str]] = {column: {} for column in columns}
    for batch in table.batches() if columns else ():
        for column, seen in list(spellings.items()):
            cells = as_text(batch.columns[column]).unique(maintain_order=True)
            for key, cell in zip(category_keys(cells), cells, strict=True):
                if key is not None:
                    seen.setdefault(key, cell.strip())
                if len(seen) > limit:
                    del spellings[column]
                    break
        if not spellings:
            break
    found = {
        c: Categories(tuple(seen[key] for key in sorted(seen))) for c, seen in spellings.items()
    }
    return {column: found.get(column) for column in columns}
