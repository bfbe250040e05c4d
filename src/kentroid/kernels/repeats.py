"""Finding the rows that are bit for bit the same."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array, Labels
from kentroid.kernels.compiling import kernel
from kentroid.kernels.vectors import at

SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Kinds(NamedTuple):
    """The distinct rows seen so far, in the order they first appeared."""

    words: Array  # (most, words) uint32
    copies: Array  # (most,) int64
    places: Labels  # a hash table of 1 + a kind's number, or 0; a power of two, over `most`


@kernel
def sort_into_kinds(
    words: Array, first: int, last: int, kinds: Kinds, count: int, kind_of_row: Labels
) -> int:
    """Returns the new count of kinds, or -1 if there is no room for them."""
    mask = np.uint64(len(kinds.places) - 1)
    for row in range(first, last):
        code = np.uint64(0)
        for word in range(words.shape[1]):
            code = (
                (code << np.uint64(29) | code >> np.uint64(35)) ^ at(words, (row, word))
            ) * SCRAMBLE
        place = (code ^ code >> np.uint64(32)) * SCRAMBLE >> np.uint64(32) & mask
        while True:
            kind, word = kinds.places[place] - 1, 0
            if kind < 0:
                break
            while word < words.shape[1] and at(words, (row, word)) == at(kinds.words, (kind, word)):
                word += 1
            if word == words.shape[1]:
                break
            place = place + np.uint64(1) & mask
        if kind < 0:
            if count == len(kinds.copies):
                return -1
            kind, count = count, count + 1
            kinds.places[place] = count
            for word in range(words.shape[1]):
                kinds.words[kind, word] = at(words, (row, word))
        kind_of_row[np.uint64(row)] = kind
    # Not in the loop above, where each search would wait to learn what the last one had written.
    for row in range(first, last):
        kinds.copies[np.uint32(at(kind_of_row, row))] += 1
    return count
