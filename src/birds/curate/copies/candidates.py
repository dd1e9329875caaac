"""The pairs of pictures that are worth a close look."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence, Set

import numpy as np

from birds.core.files import digest
from birds.core.parallel import cpu_count, parallel_map
from birds.curate.copies.index import CodeIndex
from birds.curate.copies.keypoints import MIRROR
from birds.curate.copies.shelves import joined, open_shelf
from birds.curate.copies.sketch import Array
from birds.curate.copies.store import METHOD, Pair, Store, batches

# A large index has more chance matches among signatures, so those must be closer.
_SIGNATURE_DISTANCE, _CLOSER_PER_BIT = 36, 2
_SIGNATURE_NEIGHBOURS = 6
_KEYPOINT_DISTANCE = 30
_KEYPOINT_NEIGHBOURS = 8
# In a large index a keypoint's match stands out less, and chance gathers fewer votes too.
_FEWEST_VOTES, _FEWER_PER_BIT = 2.0, 0.27
_MOST_CANDIDATES = 4

_HIT = np.dtype([("asker", "<u4"), ("found", "<u4"), ("promise", "<f4")])


def candidate_pairs(
    store: Store, group_of: Mapping[str, str], asking: Set[str], *, keypoints: bool
) -> list[Pair]:
    """Pairs of one of `asking` and a picture of another group, the most promising first."""
    read, ask = (store.keypoints, _by_keypoints) if keypoints else (store.signatures, _by_signature)
    shelf = open_shelf(store, sorted(group_of), read)
    # Each batch's answer is kept under the whole question, so that a kill loses only one.
    method, hits = f"{METHOD}/{read.__name__}-hits/{digest(shelf.keys)}", []
    for batch in batches([n for n, key in enumerate(shelf.keys) if key in asking], "Searching"):
        answer = store.cache.get(method, digest(batch))
        if answer is None:
            size = math.ceil(len(batch) / cpu_count())
            parts = [batch[at : at + size] for at in range(0, len(batch), size)]
            questions = [(part, [read(shelf.keys[number]) for number in part]) for part in parts]
            found = parallel_map(lambda question: ask(shelf.index, *question), questions, chunk=1)
            answer = b"".join(part.tobytes() for part in found)
            store.cache.put(method, [(digest(batch), answer)])
        hits += np.frombuffer(answer, _HIT).tolist()
    ranked = sorted((-score, shelf.keys[asker], shelf.keys[other]) for asker, other, score in hits)
    pairs: dict[Pair, None] = {}
    taken: Counter[str] = Counter()
    for _, asker, other in ranked:
        apart = other in group_of and group_of[other] != group_of[asker]
        if apart and taken[asker] < _MOST_CANDIDATES:
            taken[asker] += 1
            pairs[min(asker, other), max(asker, other)] = None
    return list(pairs)


def _by_signature(index: CodeIndex, numbers: Sequence[int], records: Sequence[Array]) -> Array:
    owners, codes = joined(numbers, records)
    owners, codes = owners[codes["asks"]], codes[codes["asks"]]
    distances, ids = index.search(codes["code"], codes["uncertain"], _SIGNATURE_NEIGHBOURS, flips=4)
    farthest = _SIGNATURE_DISTANCE - _CLOSER_PER_BIT * index.growth
    rows, columns = np.nonzero((distances <= farthest) & (ids >> 8 != owners[:, None]))
    closeness = _SIGNATURE_DISTANCE - distances[rows, columns]
    return _best(owners[rows], ids[rows, columns] >> 8, closeness, _MOST_CANDIDATES)


def _by_keypoints(index: CodeIndex, numbers: Sequence[int], records: Sequence[Array]) -> Array:
    """Each keypoint votes for the pictures with one like it, and for the turn between the two."""
    owners, codes = joined(numbers, records)
    found = []
    for mirror, sign in ((np.uint32(0), 1), (MIRROR, -1)):
        distances, ids = index.search(
            codes["code"] ^ mirror, codes["uncertain"], _KEYPOINT_NEIGHBOURS, flips=2
        )
        rows, columns = np.nonzero((distances < _KEYPOINT_DISTANCE) & (ids >> 8 != owners[:, None]))
        # A match counts by how far it stands out: the letters of a shared watermark hardly do.
        usual = np.minimum(distances[rows, -1], _KEYPOINT_DISTANCE)
        weights = np.minimum((usual - distances[rows, columns] + 0.5) / 12, 1)
        hits = ids[rows, columns]
        turns = (hits & 255) - sign * codes["angle"][rows].astype(int)
        pairs, pair_of = np.unique(owners[rows] << 32 | hits >> 8, return_inverse=True)
        across, along = (
            np.bincount(pair_of, weights * part(turns * np.pi / 128), len(pairs))
            for part in (np.cos, np.sin)
        )
        votes = np.hypot(across, along)
        enough = votes > _FEWEST_VOTES - _FEWER_PER_BIT * index.growth
        found.append((pairs[enough] >> 32, pairs[enough] & 0xFFFFFFFF, votes[enough]))
    askers, others, votes = map(np.concatenate, zip(*found, strict=True))
    return _best(askers, others, votes, 3 * _MOST_CANDIDATES)


def _best(askers: Array, found: Array, scores: Array, most: int) -> Array:
    """Each asker's most promising pictures, once each, as records of `_HIT`."""
    order = np.lexsort((found, -scores, askers))
    _, firsts = np.unique((askers << 32 | found)[order], return_index=True)
    order = order[np.sort(firsts)]
    ranks = np.arange(len(order)) - askers[order].searchsorted(askers[order])
    order = order[ranks < most]
    return np.rec.fromarrays((askers[order], found[order], scores[order]), dtype=_HIT)
