"""The distance from every row to every center, in the precision of the table asked for."""

from typing import NamedTuple

from kentroid.kernels.arrays import Array
from kentroid.kernels.compiling import kernel
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.norms import Norm, length_of
from kentroid.kernels.screens import CENTERS_AT_ONCE, estimate_floats
from kentroid.kernels.table import Table, strip_at
from kentroid.kernels.vectors import convert, lane_sum, lanes_of, store, store_part


class Ruler(NamedTuple):
    tiles: Array  # (batches * columns, LANES): the centers, one in each lane
    root: bool  # whether to turn scores into lengths
    factor: float  # to apply after that


@kernel
def fill_distances(
    norm: Norm, table: Table, ruler: Ruler, first: int, last: int, staged: Array, out: Array
) -> bool:
    """Fill a range of `out`'s rows, and return whether all of it was finite.

    The float screen's loop serves here with its roles swapped: centers in lanes, four rows at once.
    """
    columns, k = table.cells.shape[1], out.shape[1]
    bad_scores = lanes_of(out.dtype.type(0))  # stays zero unless it meets an infinity or a NaN
    for start in range(first, last, len(staged)):
        count = min(len(staged), last - start)
        for row in range(count):
            for column in range(0, columns, STRIP):
                values = strip_at(table, start + row, column)
                store(staged, (row, column), convert(values, staged.dtype))
        for center in range(0, k, LANES):
            tile = center // LANES * columns
            for row in range(0, count, CENTERS_AT_ONCE):
                scores = estimate_floats(norm, ruler.tiles, tile, columns, staged, row)
                for i in range(CENTERS_AT_ONCE):
                    if row + i < count:
                        found = length_of(norm, scores[i]) if ruler.root else scores[i]
                        store_part(out, (start + row + i, center), k - center, found * ruler.factor)
                        bad_scores += scores[i] * 0.0
    return lane_sum(bad_scores) == 0
