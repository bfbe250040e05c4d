"""How each column writes its numbers: as 1,234.5 or 1.234,5, and with what unit."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.batch import Notation, end_to_end
from kentroid.tables.cells import decimal_votes, quoted
from kentroid.tables.units import MAY_HAVE_UNIT, column_unit, units_beside, without_unit

_CELLS, _FEWEST_ROWS = 2**15, 20  # that are looked at


def find_notations(
    head: pl.DataFrame, names: Sequence[str], mark: str | None, separator: str = ","
) -> list[Notation]:
    """Going by a table's first rows, and the decimal `mark` if the user gave one."""
    notations = [Notation(mark or ".")] * head.width
    text = [place for place, dtype in enumerate(head.dtypes) if dtype == pl.String]
    if not text or not head.height:
        return notations
    few = head.gather_every(head.height // max(_CELLS // len(text), _FEWEST_ROWS) + 1).get_columns()
    columns = [few[place].alias(names[place]) for place in text]
    units = _units(columns)
    bare = list(map(without_unit, columns, units))
    marks = mark * len(text) if mark else _decimal_marks(bare, separator)
    for place, notation in zip(text, map(Notation, marks, units), strict=True):
        notations[place] = notation
    return notations


def _units(columns: list[pl.Series]) -> list[str]:
    if not (all_cells := end_to_end(columns)).str.contains(MAY_HAVE_UNIT).any():
        return [""] * len(columns)
    beside, height = units_beside(all_cells), len(columns[0])
    has_any = np.logical_or.reduce(beside.is_not_null().to_numpy().reshape(-1, height), axis=1)
    return [
        column_unit(cells, beside.slice(place * height, height)) if has_any[place] else ""
        for place, cells in enumerate(columns)
    ]


def _decimal_marks(columns: list[pl.Series], separator: str) -> str:
    """Each column's mark: as its own cells show, or else as the other columns' do."""
    cells = end_to_end(columns)
    if separator != ";" and not cells.str.contains(",", literal=True).any():
        return "." * len(columns)
    votes, marks = decimal_votes(cells, len(columns)), ""
    table_lean = int(np.sign(votes[:, 0] - votes[:, 1]).sum())
    for column, (points, commas, either_point, either_comma) in zip(columns, votes, strict=True):
        lean = points - commas or table_lean
        # Between commas, 1,234 is a thousand; between semicolons, neither mark can be presumed.
        doubts = either_comma * (separator != ",") + either_point * (separator == ";")
        if not lean and doubts:
            example = column.filter(column.str.contains(r"\d[.,]\d"))[0]
            raise InputError(
                f"In column {quoted(column.name)}, {quoted(example)} could be a decimal or a "
                "number in the thousands. Give the decimal mark with --decimal . or --decimal ,"
            )
        marks += "," if lean < 0 else "."
    return marks
