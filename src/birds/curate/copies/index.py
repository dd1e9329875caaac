"""128-bit codes, and finding the near ones without comparing all pairs.

A code is filed under its first bits, its word. A search visits that word and the words that
differ from it in the code's least certain bits. Words lengthen as the index grows, so that each
holds about a dozen codes at any size. Nothing is trained.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import faiss
import numpy as np

from birds.curate.copies.sketch import Array

BITS = 128
UNCERTAIN_BITS = 9  # Enough that a word of any length holds as many as a search flips.
_SHORTEST_WORD, _LONGEST_WORD = 15, 20
_CODES_PER_WORD = 16
# A word this crowded says little, and reading all of it would make the cost quadratic.
_FULLEST_WORD = 500
# Common codes fill their words at any length, so a long word's crowded neighbours are passed over.
_LONG_WORD, _FULLEST_NEIGHBOUR = 18, 128
_SLICE = 8192
_PIECE = 2**22  # Bytes; SQLite limits the size of a value.


def to_codes(values: Array) -> Array:
    """The signs of each row's `BITS` values, as four integers."""
    return np.packbits(values > 0, axis=-1, bitorder="little").view("<u4")


def least_certain(values: Array) -> Array:
    """The bits of each row's longest word that an edit is most likely to flip."""
    return np.abs(values[:, :_LONGEST_WORD]).argsort(axis=1)[:, :UNCERTAIN_BITS].astype(np.uint8)


def nearest(codes: Array, among: Array) -> tuple[Array, Array]:
    """For a few codes, the Hamming distance to the nearest of a few others, and which that is."""
    faiss.omp_set_num_threads(1)
    distances, found = faiss.knn_hamming(_as_bytes(codes), _as_bytes(among), 1)
    return distances[:, 0], found[:, 0]


def _as_bytes(codes: Array) -> Array:
    return np.ascontiguousarray(codes).view(np.uint8)


def word_length(codes: int) -> int:
    """The bits that suit an index of so many codes."""
    return min(max((codes // _CODES_PER_WORD).bit_length(), _SHORTEST_WORD), _LONGEST_WORD)


class CodeIndex:
    def __init__(self, bits: int, packed: Iterable[bytes] | None = None) -> None:
        """An empty index, or the one whose pieces `pack` gave."""
        self._bits = bits
        self._sizes = np.zeros(1 << bits, np.int64)
        self._lists: Any  # The stubs lack the calls that take ready-made words.
        if packed is None:
            self._lists = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(BITS), BITS, 1 << bits)
            self._lists.is_trained = True
        else:
            data = np.frombuffer(b"".join(packed), np.uint8)
            self._sizes += data[: self._sizes.nbytes].view(np.int64)
            self._lists = faiss.deserialize_index_binary(data[self._sizes.nbytes :])

    @property
    def growth(self) -> int:
        """The bits, up to 3, by which its words have lengthened since it became a large index."""
        return max(0, self._bits + 1 - _LONG_WORD)

    def pack(self) -> list[memoryview]:
        whole = faiss.serialize_index_binary(self._lists).data
        parts = (whole[start : start + _PIECE] for start in range(0, len(whole), _PIECE))
        return [self._sizes.data, *parts]

    def add(self, codes: Array, ids: Array) -> None:
        words = self._words(codes)
        order = words.argsort(kind="stable")  # Memory is quicker to visit in order.
        taken = order[self._sizes[words[order]] < _FULLEST_WORD]
        codes, ids, words = (x.take(taken, axis=0) for x in (_as_bytes(codes), ids, words))
        np.add.at(self._sizes, words, 1)
        self._lists.add_core(len(codes), *map(faiss.swig_ptr, (codes, ids, words)))

    def search(
        self, codes: Array, uncertain: Array, count: int, flips: int
    ) -> Iterator[tuple[Array, Array, Array]]:
        """For a few thousand of the codes at a time, in no useful order: their places in `codes`,
        and the Hamming distances and ids of their nearest. The id is -1 past the last.
        """
        faiss.omp_set_num_threads(1)  # Holds for this thread alone; callers are parallel already.
        self._lists.nprobe = 1 << flips
        own_words = self._words(codes)
        codes, uncertain = _as_bytes(codes), np.ascontiguousarray(uncertain)
        # In the order of their words, most codes find the lists still in the processor's cache.
        order = own_words.argsort()
        for start in range(0, len(order), _SLICE):
            rows = order[start : start + _SLICE]
            words = self._visited(own_words[rows], uncertain.take(rows, axis=0), flips)
            asked = codes.take(rows, axis=0)
            distances, ids = self._lists.search_preassigned(asked, count, words, None)
            yield rows, distances, ids

    def _visited(self, own_words: Array, uncertain: Array, flips: int) -> Array:
        in_word = uncertain < self._bits
        chosen = in_word & (in_word.cumsum(axis=1, dtype=np.uint8) <= flips)
        words = own_words[:, None]
        for bit in uncertain[chosen].reshape(-1, flips).T.astype(np.int64):
            words = np.hstack((words, words ^ (1 << bit)[:, None]))
        if self.growth:
            words[:, 1:][self._sizes[words[:, 1:]] > _FULLEST_NEIGHBOUR] = -1
        return words

    def _words(self, codes: Array) -> Array:
        return codes[:, 0].astype(np.int64) % len(self._sizes)
