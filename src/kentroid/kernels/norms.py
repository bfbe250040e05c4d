"""The norms that kernels are specialised for. A metric is one of these on prepared rows.

A norm folds a pair's differences, on floats or on vectors, into a *score*: its length to `power`.
"""

from typing import NamedTuple, TypeAlias

from kentroid.kernels.compiling import by_kind, inline
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    lane_largest_size,
    lane_sum,
    larger_size,
    multiply_add,
    square_root,
)


class Squares(NamedTuple):
    power: int = 2

    def fold(self, score: Vector, difference: Vector) -> Vector:
        return score + difference * difference

    def fold_quickly(self, score: Vector, difference: Vector) -> Vector:
        return multiply_add(difference, difference, score)

    def across_lanes(self, scores: Vector) -> float:
        return lane_sum(scores)


class Absolutes(NamedTuple):
    power: int = 1

    def fold(self, score: Vector, difference: Vector) -> Vector:
        return score + absolute(difference)

    def fold_quickly(self, score: Vector, difference: Vector) -> Vector:
        return score + absolute(difference)

    def across_lanes(self, scores: Vector) -> float:
        return lane_sum(scores)


class Largest(NamedTuple):
    power: int = 1

    def fold(self, score: Vector, difference: Vector) -> Vector:
        return larger_size(absolute(difference), score)

    def fold_quickly(self, score: Vector, difference: Vector) -> Vector:
        return larger_size(absolute(difference), score)

    def across_lanes(self, scores: Vector) -> float:
        return lane_largest_size(scores)


Norm: TypeAlias = Squares | Absolutes | Largest


@by_kind
def fold(norm: Norm, score: Vector, difference: Vector) -> Vector:
    """The score with one more difference, rounded the same way on every CPU."""


@by_kind
def fold_quickly(norm: Norm, score: Vector, difference: Vector) -> Vector:
    """As `fold`, for estimates, whose last bit is free."""


@by_kind
def across_lanes(norm: Norm, scores: Vector) -> Vector:
    """One score from the partial scores in a vector."""


@inline
def length_of(norm: Norm, score: Vector) -> Vector:
    """The distance that obeys the triangle inequality."""
    return square_root(score) if norm.power == 2 else score


@inline
def score_of(norm: Norm, length: Vector) -> Vector:
    return length * length if norm.power == 2 else length
