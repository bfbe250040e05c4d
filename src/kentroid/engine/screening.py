"""Putting rows and centers into the form a screen reads, and what each screen costs."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Labels
from kentroid.kernels.cpu import FUSED_DOT, LANES, REGISTER
from kentroid.kernels.dots import SIGNED_BYTE_LIMIT
from kentroid.kernels.rounded import (
    BYTE_OFFSET,
    LONGEST,
    RADIUS,
    SCALE,
    SQUARE,
    Rounded,
    RoundedScreen,
    round_points,
    words_for,
)
from kentroid.kernels.screens import CENTERS_AT_ONCE, FloatScreen, Frame, stage_rows
from kentroid.kernels.table import Table, aligned_zeros, padded

# A screen goes by the bytes it spends on a cell.
BYTES, SHORTS, FLOATS = 1, 2, 4
NOTHING = np.empty(0, np.int32)


def float_cycles(columns: int) -> float:
    return estimate_cycles(FLOATS, columns)


def estimate_cycles(width: int, columns: int) -> float:
    """Rough cycles to estimate one row against one center."""
    if width == FLOATS:
        return (columns + 2.5) / (2 * REGISTER)
    instructions = 1 if FUSED_DOT else 2 if width == BYTES else 1.3
    return (columns * width / 4 * instructions + 5) / (2 * REGISTER)


def load_cycles(width: int, columns: int) -> float:
    """To bring one row from memory into its lane."""
    return 4 + columns * 0.7 if width == FLOATS else 3 + words_for(columns, width) * 0.6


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
    return scanning + compared * (120 + columns / 8) + rechecked * (60 + 2 * columns)


def rounded_rows(table: Table, frame: Frame, width: int, workers: Workers) -> Rounded:
    rows = _blank(len(table.cells), table, width)
    limit, offset = (127, BYTE_OFFSET) if width == BYTES else (LONGEST, 0)

    def round_span(_: int, span: tuple[int, int]) -> None:
        staged = aligned_zeros((1, len(frame.origin)), np.float32)
        round_points(table, NOTHING, frame, span, limit, offset, staged, rows, NOTHING)

    _share(round_span, table, workers)
    return rows


def float_screen(frame: Frame, centers: Table, label_of_slot: Labels) -> FloatScreen:
    staged = np.empty((padded(len(label_of_slot), CENTERS_AT_ONCE), len(frame.origin)), np.float32)
    stage_rows(centers, label_of_slot, frame, staged)
    staged[len(label_of_slot) :] = np.inf
    return FloatScreen(frame, staged, centers.cells.shape[1])


def rounded_screen(
    frame: Frame, rows: Rounded, centers: Table, label_of_slot: Labels, size: int, workers: Workers
) -> RoundedScreen:
    """The screen for centers in groups of `size` slots."""
    (k, columns), width = centers.cells.shape, rows.cells.itemsize
    slots = _blank(padded(k, CENTERS_AT_ONCE), centers, width)
    sums = np.zeros(len(slots.words), np.int32)
    limit, offset = (SIGNED_BYTE_LIMIT, BYTE_OFFSET) if width == BYTES else (LONGEST, 0)
    staged = aligned_zeros((k, padded(columns, LANES)), np.float32)

    def round_span(_: int, span: tuple[int, int]) -> None:
        round_points(centers, label_of_slot, frame, span, limit, 0, staged, slots, sums)

    _share(round_span, centers, workers)
    slots.facts[k:, SQUARE] = np.inf
    terms = -offset * sums, -2 * slots.facts[:, SCALE], slots.facts[:, SQUARE].copy()
    facts = slots.facts[:k].take((SQUARE, RADIUS), axis=1)
    length, radius = np.sqrt(facts[:, 0], out=facts[:, 0]), facts[:, 1]
    relative_radius = float((radius / np.maximum(length - radius, radius / 2**20)).max())
    groups = np.maximum.reduceat(facts, np.arange(0, k, size))
    cell_words = -(-columns * width // 4)
    return RoundedScreen(rows, slots, staged, cell_words, *terms, groups, relative_radius)


def _share(
    round_span: Callable[[int, tuple[int, int]], None], table: Table, workers: Workers
) -> None:
    count, columns = table.cells.shape
    workers.map(round_span, workers.split(count, count * rounding_cycles(columns)))


def _blank(count: int, table: Table, width: int) -> Rounded:
    words = aligned_zeros((count, words_for(table.cells.shape[1], width)), np.int32)
    return Rounded(words, words.view(f"i{width}"), words.view(np.float32))
