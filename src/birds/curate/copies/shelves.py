"""Indexes of many pictures, kept in the cache so that a few new ones need not rebuild them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from birds.curate.copies.index import CodeIndex, word_length
from birds.curate.copies.keypoints import KEYPOINT
from birds.curate.copies.sketch import Array
from birds.curate.copies.store import METHOD, Store, batches

_SLOTS = ("a", "b")  # A project searches both its originals and their crops.
_WORTH_KEEPING = 4000  # Pictures.
_MOST_STALE, _MOST_UNSAVED = 0.05, 0.1


@dataclass(frozen=True)
class Shelf:
    """An entry's id is its picture's place in `keys` and, in the last byte, its angle."""

    index: CodeIndex
    keys: list[str]


def open_shelf(store: Store, keys: Sequence[str], read: Callable[[str], Array]) -> Shelf:
    """An index of what `read` gives for `keys`, which may hold a few other pictures too."""
    sample = [read(key) for key in keys[:: len(keys) // 64 + 1]]
    bits = word_length(len(keys) * sum(map(len, sample)) // len(sample))
    method = f"{METHOD}/{read.__name__}-index"
    if not store.lasting or len(keys) < _WORTH_KEEPING:
        return _extended(Shelf(CodeIndex(bits), []), keys, read)
    wanted = set(keys)
    labels = {slot: json.loads(store.cache.get(method, slot) or b"{}") for slot in _SLOTS}
    shared = {slot: len(wanted.intersection(labels[slot].get("keys", ()))) for slot in _SLOTS}
    slot = max(_SLOTS, key=shared.__getitem__)
    label, shelf = labels[slot], Shelf(CodeIndex(bits), [])
    if not shared[slot]:
        slot = min(_SLOTS, key=lambda slot: len(labels[slot].get("keys", ())))
    elif label["bits"] == bits and shared[slot] >= (1 - _MOST_STALE) * len(label["keys"]):
        pieces = (store.cache.get(method, f"{slot}{n}") or b"" for n in range(label["pieces"]))
        shelf = Shelf(CodeIndex(bits, pieces), label["keys"])
    new = sorted(wanted.difference(shelf.keys))
    shelf = _extended(shelf, new, read)
    if len(new) > _MOST_UNSAVED * len(keys):
        parts = shelf.index.pack()
        label = {"keys": shelf.keys, "bits": bits, "pieces": len(parts)}
        rows = [(f"{slot}{n}", part) for n, part in enumerate(parts)]
        store.cache.put(method, [(slot, json.dumps(label).encode()), *rows])
    return shelf


def joined(numbers: Sequence[int], records: Sequence[Array]) -> tuple[Array, Array]:
    """Several pictures' records as one array, and the picture's number for each."""
    owners = np.repeat(np.array(numbers, np.int64), [len(part) for part in records])
    return owners, np.frombuffer(b"".join(part.data for part in records), records[0].dtype)


def _extended(shelf: Shelf, new: Sequence[str], read: Callable[[str], Array]) -> Shelf:
    keys = [*shelf.keys, *new]
    for numbers in batches(range(len(shelf.keys), len(keys))):
        owners, records = joined(numbers, [read(keys[number]) for number in numbers])
        angles = records["angle"] if records.dtype == KEYPOINT else 0
        shelf.index.add(records["code"], owners << 8 | angles)
    return Shelf(shelf.index, keys)
