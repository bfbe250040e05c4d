"""Making room for a screen, and what each screen costs."""

import numpy as np

from kentroid.kernels.cpu import FUSED_DOT, LANES, REGISTER
from kentroid.kernels.frames import Frame
from kentroid.kernels.rounded import RoundedScreen, Slots
from kentroid.kernels.rounding import Rounded, runs_for, words_for
from kentroid.kernels.screens import CENTERS_AT_ONCE, FloatScreen
from kentroid.kernels.table import aligned_arrays, padded

# A screen goes by the bytes it spends on a cell.
BYTES, SHORTS, FLOATS = 1, 2, 4
# Work on one row at a time was timed with sixteen values to a register.
SLOWDOWN = 16 / REGISTER


def float_cycles(columns: int) -> float:
    return estimate_cycles(FLOATS, columns)


def estimate_cycles(width: int, columns: int) -> float:
    """Rough cycles to estimate one row against one center."""
    if width == FLOATS:
        return (columns + 2.5) / (2 * REGISTER)
    instructions = 1 if FUSED_DOT else 1.45 if width == BYTES else 1.3
    return (columns * width / 4 * instructions + 5) / (2 * REGISTER)


def load_cycles(width: int, columns: int) -> float:
    """To bring one row from memory into its lane."""
    if width == FLOATS:
        return (4 + columns * 0.7) * SLOWDOWN
    return 3 + words_for(columns, width) * 0.6


def rounding_cycles(columns: int) -> float:
    return 40 + 1.5 * columns


def reference_cycles(columns: int) -> float:
    return 8 + columns / 2


def pass_cycles(
    width: int,
    columns: int,
    loaded: float,
    estimated: float,
    compared: float = 0,
    rechecked: float = 0,
) -> float:
    scanning = loaded * load_cycles(width, columns) + estimated * estimate_cycles(width, columns)
    return scanning + compared * (120 + columns / 8) * SLOWDOWN + rechecked * (60 + 2 * columns)


def float_screen(frame: Frame, k: int, columns: int) -> FloatScreen:
    centers = np.empty((padded(k, CENTERS_AT_ONCE), len(frame.origin)), np.float32)
    centers[k:] = np.inf
    return FloatScreen(frame, centers, columns)


def rounded_screen(
    frame: Frame, k: int, columns: int, group_count: int, rows: Rounded, rows_ready: bool
) -> RoundedScreen:
    width, count = rows.cells.itemsize, padded(k, CENTERS_AT_ONCE)
    runs = runs_for(columns, width)
    shapes = (k, padded(columns, LANES)), (runs, count), (count,), (count,), (group_count, 3)
    staged, offsets, factors, squares, groups = aligned_arrays(shapes, np.float32)
    squares[k:] = np.inf
    centers = room_to_round(count, columns, width)
    slots = Slots(centers, staged, offsets.view(np.int32), factors, squares, groups)
    return RoundedScreen(frame, rows, rows_ready, slots, -(-columns * width // 4))


def room_to_round(count: int, columns: int, width: int) -> Rounded:
    (words,) = aligned_arrays([(count, words_for(columns, width))], np.int32, np.empty)
    return Rounded(words, words.view(f"i{width}"), words.view(np.float32))
