"""A table's numeric columns as a matrix, with little judgement about their roles."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.features import Encoder
from kentroid.tables.kinds import Kind, holds_numbers, kind_of
from kentroid.tables.planning import number_feature
from kentroid.tables.scaling import check_scale
from kentroid.tables.survey import ColumnFacts, survey, survey_with_codes
from kentroid.tables.table import Table

IDS_AND_DATES = frozenset([Kind.LABEL, Kind.DATE])  # unscaled, they would decide every run


@dataclass(frozen=True)
class NumericColumns:
    table: Table
    rows: int
    facts: list[ColumnFacts]

    @property
    def names(self) -> list[str]:
        return [facts.name for facts in self.facts]

    def matrix(self, scale: str = "none", gaps: bool = False) -> Array:
        """With `gaps`, a missing cell is NaN."""
        check_scale(scale)
        encoder = Encoder(tuple(number_feature(facts, scale) for facts in self.facts))
        return encoder.matrix(self.table, self.rows, gaps)


def numeric_columns(
    table: Table,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    missing_codes: bool = True,
    left_out: Container[Kind] = IDS_AND_DATES,
) -> NumericColumns:
    """The named columns, or else all that hold numbers and are not of a kind that is left out."""
    found = survey_with_codes(table) if missing_codes else survey(table)
    places = table.find(columns or ()) or [
        place
        for place, facts in enumerate(found.columns)
        if holds_numbers(facts) and kind_of(facts, found.rows)[0] not in left_out
    ]
    excluded = set(table.find(exclude or ()))
    if not (chosen := [found.columns[place] for place in places if place not in excluded]):
        raise InputError(
            f"{table.name} has no column of measurements to cluster on. Name some with --columns."
        )
    return NumericColumns(table, found.rows, chosen)
