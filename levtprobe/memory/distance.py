"""Edit distances from one sentence to several of one length, by the bit-vector method of Myers and Hyyrö.

rapidfuzz does this for Python callers; the index needs it inside its own compiled loop.
"""

import numpy as np
from numpy.typing import NDArray

from levtprobe.compiling import compiled

Words = NDArray[np.uint32]
Bits = NDArray[np.uint64]

SIDE_BY_SIDE = 32  # This many sentences are measured at once, so that the compiler can use vector instructions.


@compiled
def distances(query: Words, words: Words, starts: Bits, length: int, places: Bits) -> NDArray[np.int64]:
    """The distance from `query` to each `words[start : start + length]`.

    `places` is scratch space: one zero for each word of the vocabulary, and left so.
    """
    one, top, count = np.uint64(1), np.uint64(63), len(starts)
    result = np.full(count, length, np.int64)
    # Bit i of `up` or `down`: the distance table rises or falls from row i to row i + 1, in the current column.
    equal, up, down = np.empty(count, np.uint64), np.empty(count, np.uint64), np.empty(count, np.uint64)
    carries = np.ones((length, count), np.uint8)  # The same from column to column, in bits 0 and 1, under a block.
    for first in range(0, len(query), 64):
        block = query[first : first + 64]
        for place in range(len(block)):
            places[block[place]] |= one << np.uint64(place)
        up[:], down[:] = ~np.uint64(0), 0
        for column in range(length):
            for slot in range(count):
                equal[slot] = places[words[starts[slot] + np.uint64(column)]]
            for slot in range(count):
                carry, above, below = np.uint64(carries[column, slot]), up[slot], down[slot]
                x = equal[slot] | carry >> one
                diagonal = ((x & above) + above) ^ above | x | below
                rises, falls = below | ~(diagonal | above), diagonal & above
                carries[column, slot] = rises >> top | falls >> top << one
                rises, falls = rises << one | carry & one, falls << one | carry >> one
                up[slot], down[slot] = falls | ~(diagonal | rises), rises & diagonal
        for place in range(len(block)):
            places[block[place]] = 0
            for slot in range(count):
                result[slot] += np.int64(up[slot] >> np.uint64(place) & one)
                result[slot] -= np.int64(down[slot] >> np.uint64(place) & one)
    return result
