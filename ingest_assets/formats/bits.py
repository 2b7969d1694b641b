"""A bit for each byte of a block of text, so that its bytes are judged 64 at a time."""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Numbers = NDArray[np.int64]
ONE, LAST = np.uint64(1), np.uint64(63)


def where(is_set: NDArray[np.bool_]) -> Bits:
    # With a spare word, so that the end of the block has a place too.
    bits = np.zeros(len(is_set) // 64 + 1, "<u8")
    packed = np.packbits(is_set, bitorder="little")
    bits.view(np.uint8)[: len(packed)] = packed
    return bits


def of_character(codes: NDArray[np.uint8], character: str) -> Bits:
    return where(codes == ord(character))


def after(bits: Bits, is_first: bool) -> Bits:
    moved = bits << ONE
    moved[1:] |= bits[:-1] >> LAST
    moved[0] |= np.uint64(is_first)
    return moved


def before(bits: Bits) -> Bits:
    moved = bits >> ONE
    moved[:-1] |= bits[1:] << LAST
    return moved


def between(quotes: Bits) -> Bits:
    """Set from each odd quote up to the next: a running XOR, within each word and then across them."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(shift)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> LAST)
    return inside


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def positions(bits: Bits) -> Numbers:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_))


def counts_before(bits: Bits, offsets: Numbers) -> Numbers:
    words = offsets >> 6
    through_word = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[words]
    counts: Numbers = through_word - np.bitwise_count(bits[words] >> (offsets & 63).astype(np.uint64))
    return counts
