"""Putting rows and centers into the form a screen reads, and choosing which screen pays."""

import numpy as np

from kentroid.engine.threads import Workers
from kentroid.kernels import cpu
from kentroid.kernels.arrays import Array, Labels, Singles
from kentroid.kernels.norms import Norm, Squares
from kentroid.kernels.screens import (
    BYTE_ZERO,
    CENTERS_AT_ONCE,
    MOST_BYTE_COLUMNS,
    RADIUS,
    SQUARE,
    ByteScreen,
    FloatScreen,
    Frame,
    round_to_bytes,
    stage_rows,
    words_for,
)
from kentroid.kernels.shuffles import SIGNED_LIMIT
from kentroid.kernels.table import Table, aligned_zeros, padded

FEWEST_BYTE_COLUMNS = 24


def float_cycles(columns: int) -> float:
    """Rough cycles to estimate one row against one center."""
    return (columns + 3) / (2 * cpu.REGISTER)


def byte_cycles(columns: int) -> float:
    return (columns / (4 if cpu.FUSED_BYTE_DOT else 2) + 7) / (2 * cpu.REGISTER)


def reference_cycles(columns: int) -> float:
    return 8 + columns / 2


def bytes_can_pay(norm: Norm, columns: int, k: int, passes: int) -> bool:
    """Whether the passes would save more than rounding the rows costs, were no row rechecked."""
    if not (cpu.FAST_BYTE_DOT and isinstance(norm, Squares)):
        return False
    saved = k * (float_cycles(columns) - byte_cycles(columns)) + columns / 4
    return FEWEST_BYTE_COLUMNS <= columns <= MOST_BYTE_COLUMNS and passes * saved > columns + 60


def bytes_paid(columns: int, estimated: int, rechecked: int, group_size: int) -> bool:
    """Whether a pass saved more on its estimates than it spent on rechecks."""
    saved = float_cycles(columns) - byte_cycles(columns) + columns / 4 / group_size
    return estimated * saved > rechecked * (reference_cycles(columns) + 30)


def rows_as_bytes(table: Table, frame: Frame, workers: Workers) -> Array:
    words = aligned_zeros((len(table.cells), words_for(table.cells.shape[1])), np.int32)
    _round(table, frame, words, 127, BYTE_ZERO, workers)
    return words


def float_screen(frame: Frame, centers: Table, label_of_slot: Labels) -> FloatScreen:
    staged = np.empty((padded(len(label_of_slot), CENTERS_AT_ONCE), len(frame.origin)), np.float32)
    stage_rows(centers, label_of_slot, frame, staged)
    staged[len(label_of_slot) :] = np.inf
    return FloatScreen(frame, staged)


def byte_screen(
    frame: Frame, rows: Array, centers: Table, label_of_slot: Labels, workers: Workers
) -> tuple[ByteScreen, Singles, float]:
    """The screen, each slot's radius, and the largest radius as a share of its center's length."""
    k = len(label_of_slot)
    by_label = np.zeros((k, rows.shape[1]), np.int32)
    _round(centers, frame, by_label, SIGNED_LIMIT, 0, workers)
    words = np.zeros((padded(k, CENTERS_AT_ONCE), rows.shape[1]), np.int32)
    words[:k] = by_label[label_of_slot]
    facts = words.view(np.float32)
    facts[k:, SQUARE] = np.inf
    sums = words.view(np.int8)[:, : len(frame.origin)].sum(axis=1, dtype=np.int32)
    radius = facts[:k, RADIUS]
    least_length = np.maximum(np.sqrt(facts[:k, SQUARE]) - radius, radius / 2**20)
    return ByteScreen(rows, words, facts, -BYTE_ZERO * sums), radius, (radius / least_length).max()


def _round(
    table: Table, frame: Frame, words: Array, limit: int, zero: int, workers: Workers
) -> None:
    def round_rows(_: int, span: tuple[int, int]) -> None:
        staged = aligned_zeros((1, len(frame.origin)), np.float32)
        cells, facts = words.view(np.int8), words.view(np.float32)
        round_to_bytes(table, frame, *span, limit, zero, staged, cells, facts)

    workers.map(round_rows, workers.split(len(words), table.cells.size + 60 * len(words)))
