"""A stream's running means, and merging its clusters."""

import numpy as np

from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.compiling import inline, kernel
from kentroid.kernels.vectors import at


@kernel
def average_in(
    places: Floats, held: Floats, origin: Floats, sums: Floats, added: Floats, moved: Floats
) -> None:
    """Average sets of centers, of weights `held` (sets, k), with sums of rows about the origin."""
    for each in range(len(places)):
        for center in range(len(added)):
            old, new = places[each, center], moved[each, center]
            if not added[center]:
                for column in range(len(origin)):
                    new[column] = at(old, column)
                continue
            share = 1 / (held[each, center] + added[center])
            kept = held[each, center] * share
            for column in range(len(origin)):
                offset = (at(old, column) - at(origin, column)) * kept
                new[column] = offset + at(sums, (center, column)) * share + at(origin, column)


@kernel
def merge_cheapest(
    prices: Floats, sizes: Floats, partners: Indices, least: Floats, merges: Indices
) -> None:
    """Ward's merges, as rows of the cluster that is kept and the higher one that goes.

    `prices` is symmetric and infinite on its diagonal, with each row's `least` at its `partner`.
    """
    for merge in range(len(merges)):
        one = _lowest(least)
        kept, gone = min(one, partners[one]), max(one, partners[one])
        merges[merge, 0], merges[merge, 1] = kept, gone
        both, price = sizes[kept] + sizes[gone], prices[kept, gone]
        for other in range(len(sizes)):
            size = sizes[other]
            joint = (sizes[kept] + size) * prices[kept, other]
            joint += (sizes[gone] + size) * prices[gone, other]
            prices[kept, other] = prices[other, kept] = (joint - size * price) / (both + size)
            prices[gone, other] = prices[other, gone] = np.inf
        sizes[kept] = both
        for other in range(len(sizes)):
            if other in (kept, gone) or partners[other] in (kept, gone):
                partners[other] = _lowest(prices[other])
                least[other] = prices[other, partners[other]]


@inline
def _lowest(values: Floats) -> int:
    place = 0
    for other in range(1, len(values)):
        place = other if at(values, other) < at(values, place) else place
    return place
