"""A table's numeric columns as a matrix, with no judgement about their roles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.tables.features import Encoder, number_feature
from kentroid.tables.roles import holds_numbers
from kentroid.tables.scaling import check_scale
from kentroid.tables.survey import survey
from kentroid.tables.table import Array, Table


class NumericMatrix(NamedTuple):
    names: list[str]
    values: Array


def numeric_matrix(
    table: Table,
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    scale: str = "none",
    gaps: bool = False,
) -> NumericMatrix:
    """The named columns, or else all that hold numbers. With `gaps`, a missing cell is NaN."""
    check_scale(scale)
    facts = survey(table).columns
    numeric = [place for place, column in enumerate(facts) if holds_numbers(column)]
    excluded = set(table.find(exclude or ()))
    chosen = [p for p in (table.find(columns) if columns else numeric) if p not in excluded]
    if not chosen:
        raise InputError(f"{table.name} has no column of numbers to cluster on.")
    encoder = Encoder(tuple(number_feature(facts[place], scale) for place in chosen))
    blocks = encoder.blocks(table, gaps_allowed=gaps)
    return NumericMatrix(encoder.names, np.concatenate([block for _, block in blocks]))
