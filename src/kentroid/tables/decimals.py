"""Whether a column's numbers are written 1,234.5 or 1.234,5."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.cells import decimal_votes, quoted
from kentroid.tables.table import ReadOptions, end_to_end


def decimal_marks(
    head: pl.DataFrame, names: Sequence[str], options: ReadOptions, separator: str = ","
) -> list[str]:
    """Each column's decimal mark: as its own cells show, or else as the other columns' do."""
    marks = [options.decimal or "."] * head.width
    text = [place for place, dtype in enumerate(head.dtypes) if dtype == pl.String]
    if options.decimal or not text or not head.height:
        return marks
    columns = head.gather_every(head.height // max(2**15 // len(text), 20) + 1).get_columns()
    cells = end_to_end([columns[place] for place in text])
    if separator != ";" and not cells.str.contains(",", literal=True).any():
        return marks
    votes = decimal_votes(cells, len(text))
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
