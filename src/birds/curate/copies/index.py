"""128-bit codes, and finding the near ones without comparing all pairs.

A code is filed under its first 16 bits, its word. A search visits that word and the words
that differ from it in the code's least certain bits. Nothing is trained, so a code's place does
not depend on the rest of the collection.
"""

import faiss
import numpy as np

from birds.curate.copies.sketch import Array

BITS = 128
WORD_BITS = 16
_WORDS = 1 << WORD_BITS
# A word this crowded says little, and reading all of it would make the cost quadratic.
_FULLEST_WORD = 2000


def to_codes(values: Array) -> Array:
    """The signs of each row's `BITS` values, as eight words."""
    return np.packbits(values > 0, axis=-1, bitorder="little").view("<u2")


def least_certain(values: Array, count: int) -> Array:
    """The `count` bits of each row's first word that an edit is most likely to flip."""
    return np.abs(values[:, :WORD_BITS]).argsort(axis=1)[:, :count].astype(np.uint8)


def nearest(codes: Array, among: Array) -> tuple[Array, Array]:
    """For a few codes, the Hamming distance to the nearest of a few others, and which that is."""
    faiss.omp_set_num_threads(1)
    distances, found = faiss.knn_hamming(_as_bytes(codes), _as_bytes(among), 1)
    return distances[:, 0], found[:, 0]


def _as_bytes(codes: Array) -> Array:
    return np.ascontiguousarray(codes).view(np.uint8)


class CodeIndex:
    def __init__(self) -> None:
        self._lists = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(BITS), BITS, _WORDS)
        self._lists.is_trained = True
        self._sizes = np.zeros(_WORDS, np.int64)

    def add(self, codes: Array, ids: Array) -> None:
        room = self._sizes[codes[:, 0]] < _FULLEST_WORD
        codes, ids = np.ascontiguousarray(codes[room]), ids[room].astype(np.int64)
        words = codes[:, 0].astype(np.int64)
        self._sizes += np.bincount(words, minlength=_WORDS)
        pointers = map(faiss.swig_ptr, (codes.view(np.uint8), ids, words))
        self._lists.add_core(len(codes), *pointers)

    def search(self, codes: Array, uncertain: Array, count: int) -> tuple[Array, Array]:
        """The Hamming distances and ids of each code's nearest; the id is -1 past the last."""
        words = codes[:, :1].astype(np.int64)
        for bit in uncertain.T.astype(np.int64):
            words = np.hstack((words, words ^ (1 << bit)[:, None]))
        faiss.omp_set_num_threads(1)  # Holds for this thread alone; callers are parallel already.
        self._lists.nprobe = words.shape[1]
        return self._lists.search_preassigned(_as_bytes(codes), count, words, None)
