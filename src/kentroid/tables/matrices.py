"""A matrix built from blocks of rows: in memory, or if large in a file that vanishes with it."""

import tempfile
from collections.abc import Iterator

import numpy as np

from kentroid.kernels.arrays import Array

MATRIX_BYTES = 2**29  # a larger matrix is kept in a temporary file


def stack(blocks: Iterator[Array], shape: tuple[int, int], dtype: str) -> Array:
    if shape[0] * shape[1] * np.dtype(dtype).itemsize > MATRIX_BYTES:
        return _on_disk(blocks, shape, dtype)
    matrix, start = np.empty(shape, dtype), 0
    for block in blocks:
        matrix[start : start + len(block)] = block
        start += len(block)
    return matrix


def _on_disk(blocks: Iterator[Array], shape: tuple[int, int], dtype: str) -> Array:
    # Written, not mapped and filled: a full disk is then an error and not a crash.
    with tempfile.TemporaryFile(prefix="kentroid-") as file:
        for block in blocks:
            try:
                file.write(np.ascontiguousarray(block, dtype).data)
                file.flush()
            except OSError as error:
                advice = f"{error.strerror} (set TMPDIR to use another folder)"
                raise OSError(error.errno, advice, tempfile.gettempdir()) from error
        return np.memmap(file, dtype, "r", shape=shape)
