"""Which columns to cluster on, which only describe the clusters, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kentroid.engine.errors import InputError
from kentroid.tables.cells import listed, quoted
from kentroid.tables.kinds import Kind, holds_numbers, kind_of
from kentroid.tables.survey import ColumnFacts, Survey

RoleName = Literal["feature", "descriptive", "ignored", "weights"]


@dataclass(frozen=True)
class Role:
    name: str
    role: RoleName
    reason: str
    categorical: bool = False


def assign_roles(
    survey: Survey,
    chosen: Sequence[int] | None = None,
    excluded: Sequence[int] = (),
    weights: int | None = None,
    binary: bool = False,
) -> list[Role]:
    """A role for each column. `chosen`, `excluded` and `weights` are the user's overrides.

    `binary` says that the metric compares bits, so that a column of 0 and 1 is never a code.
    """
    kinds = [kind_of(facts, survey.rows) for facts in survey.columns]
    _settle_few_values(kinds, binary)
    aside = dict.fromkeys(excluded, "left out by --exclude")
    if weights is not None:
        aside[weights] = "each row's weight"
    features = _default_features(kinds, aside) if chosen is None else set(chosen) - aside.keys()

    roles = []
    for place, (facts, (kind, reason)) in enumerate(zip(survey.columns, kinds, strict=True)):
        categorical = kind in (Kind.CODE, Kind.TEXT)
        if place in aside:
            role = Role(facts.name, "weights" if place == weights else "ignored", aside[place])
        elif place in features:
            role = _feature(facts, kind, reason, named=chosen is not None)
        elif categorical:
            role = Role(facts.name, "descriptive", reason, categorical)
        elif kind is Kind.NUMBER:
            name: RoleName = "ignored" if facts.unreadable else "descriptive"
            role = Role(facts.name, name, "not named in --columns")
        else:
            role = Role(facts.name, "ignored", reason)
        roles.append(role)
    if not features:
        reasons = listed([f"{role.name}: {role.reason}" for role in roles])
        raise InputError(f"There is no column to cluster on ({reasons}). Name some with --columns.")
    return roles


def _default_features(kinds: list[tuple[Kind, str]], aside: dict[int, str]) -> set[int]:
    """The numbers; failing those the categories; failing those, whatever can be measured."""
    for wanted in ([Kind.NUMBER], [Kind.CODE, Kind.TEXT], [Kind.ROW_NUMBERS], [Kind.CONSTANT]):
        if found := {p for p, (kind, _) in enumerate(kinds) if kind in wanted and p not in aside}:
            return found
    return set()


def _feature(facts: ColumnFacts, kind: Kind, reason: str, named: bool) -> Role:
    is_numeric = holds_numbers(facts)
    if kind is Kind.EMPTY or (kind is Kind.DATE and not is_numeric):
        advice = " Turn it into a number, such as days since a date." * (kind is Kind.DATE)
        raise InputError(f"Column {quoted(facts.name)} cannot be clustered on: {reason}.{advice}")
    categorical = kind is Kind.CODE or kind is Kind.TEXT or not is_numeric
    if facts.complaint and not categorical:
        raise facts.complaint
    if facts.unit and not categorical:
        reason += f", in {facts.unit}"
    if kind is not Kind.NUMBER:
        reason += ", named in --columns" if named else ", and the table has no measurements"
    return Role(facts.name, "feature", reason, categorical)


def _settle_few_values(kinds: list[tuple[Kind, str]], binary: bool) -> None:
    """Among measurements they are codes. In a table of counts, ratings or 0/1 they are the data."""
    few = [place for place, (kind, _) in enumerate(kinds) if kind is Kind.FEW_VALUES]
    are_codes = not binary and sum(kind is Kind.NUMBER for kind, _ in kinds) > len(few)
    for place in few:
        kinds[place] = (Kind.CODE, kinds[place][1]) if are_codes else (Kind.NUMBER, "a number")
