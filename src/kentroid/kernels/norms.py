"""The norms that kernels are specialised for. A metric is one of these on prepared rows.

A norm folds a pair's differences, on floats or on vectors, into a *score*: its length to `power`.
"""

from typing import NamedTuple, TypeAlias

from kentroid.kernels.compiling import by_kind
from kentroid.kernels.vectors import (
    Vector,
    absolute,
    lane_max,
    lane_sum,
    larger,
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

    def length_of(self, score: Vector) -> Vector:
        return square_root(score)

    def score_of(self, length: Vector) -> Vector:
        return length * length


class Absolutes(NamedTuple):
    power: int = 1

    def fold(self, score: Vector, difference: Vector) -> Vector:
        return score + absolute(difference)

    def length_of(self, score: Vector) -> Vector:
        return score

    fold_quickly = fold
    across_lanes = Squares.across_lanes
    score_of = length_of


class Largest(NamedTuple):
    power: int = 1

    def fold(self, score: Vector, difference: Vector) -> Vector:
        # `larger` drops a NaN; the product brings it back, as the sums of the other norms would.
        return larger(absolute(difference), score) + difference * 0.0

    def fold_quickly(self, score: Vector, difference: Vector) -> Vector:
        return larger(absolute(difference), score)

    def across_lanes(self, scores: Vector) -> float:
        return lane_max(scores) + lane_sum(scores * 0.0)

    length_of = score_of = Absolutes.length_of


Norm: TypeAlias = Squares | Absolutes | Largest


@by_kind
def fold(norm: Norm, score: Vector, difference: Vector) -> Vector:
    """The score with one more difference, rounded the same way on every CPU."""


@by_kind
def fold_quickly(norm: Norm, score: Vector, difference: Vector) -> Vector:
    """As `fold`, for finite estimates, whose last bit is free."""


@by_kind
def across_lanes(norm: Norm, scores: Vector) -> Vector:
    """One score from the partial scores in a vector."""


@by_kind
def length_of(norm: Norm, score: Vector) -> Vector:
    """The distance that obeys the triangle inequality."""


@by_kind
def score_of(norm: Norm, length: Vector) -> Vector:
    """The reverse of `length_of`."""
