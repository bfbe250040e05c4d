"""How each column that is clustered on becomes a feature."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.categories import collect_categories
from kentroid.tables.cells import quoted
from kentroid.tables.features import Encoder, Feature
from kentroid.tables.kinds import holds_numbers
from kentroid.tables.limits import MAX_CATEGORIES, MAX_COLUMNS, check_limit
from kentroid.tables.roles import Role
from kentroid.tables.scaling import offset_and_spread
from kentroid.tables.survey import ColumnFacts, Survey
from kentroid.tables.table import Table

# A category's column holds this many standard deviations of a typical number. Then a mismatch,
# which differs in two such columns, costs what two normal values differ by on average.
_CATEGORY_WEIGHT = {"manhattan": 1 / np.sqrt(np.pi), "chebyshev": 2 / np.sqrt(np.pi)}


def number_feature(facts: ColumnFacts, scale: str) -> Feature:
    if facts.numbers is None or not holds_numbers(facts):
        raise InputError(f"Column {quoted(facts.name)} does not hold numbers.")
    offset, spread = offset_and_spread(facts.name, facts.numbers, scale)
    return Feature(facts.name, offset, spread, unit=facts.unit, missing=facts.missing)


def plan_encoder(
    table: Table, survey: Survey, roles: Sequence[Role], scale: str, metric: str
) -> Encoder:
    chosen = [place for place, role in enumerate(roles) if role.role == "feature"]
    numeric = {p: survey.columns[p] for p in chosen if not roles[p].categorical}
    features = {place: number_feature(facts, scale) for place, facts in numeric.items()}

    deviations = [f.numbers.deviation / features[p].spread for p, f in numeric.items() if f.numbers]
    typical = float(np.median(deviations)) if deviations and metric != "hamming" else 1.0
    weight = float((typical or 1.0) * _CATEGORY_WEIGHT.get(metric, 1.0))
    categorical = [place for place in chosen if place not in numeric]
    for place, categories in collect_categories(table, categorical, MAX_CATEGORIES).items():
        if categories is None or not categories.names:
            count = "no" if categories else f"more than the limit of {MAX_CATEGORIES:,}"
            raise InputError(
                f"Column {quoted(roles[place].name)} has {count} categories, so it cannot be "
                "clustered on. Leave it out with --exclude."
            )
        features[place] = Feature(roles[place].name, 0.0, 1 / weight, categories)

    width = sum(feature.width for feature in features.values())
    check_limit(width, MAX_COLUMNS, "numbers and categories to cluster on")
    # Single precision stays single: it is half the memory, and there is no accuracy to lose.
    single = numeric and all(f.dtype in (pl.Float32, pl.Float16) for f in numeric.values())
    return Encoder(tuple(features[place] for place in chosen), "float32" if single else "float64")
