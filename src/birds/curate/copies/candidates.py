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
from birds.curate.copies.store import BATCH, METHOD, Pair, Store, batches

# A large index has more chance matches among signatures, so those must be closer.
_SIGNATURE_DISTANCE, _CLOSER_PER_BIT = 36, 2
_SIGNATURE_NEIGHBOURS = 6
_KEYPOINT_DISTANCE = 30
_KEYPOINT_NEIGHBOURS = 8
# In a large index a keypoint's match stands out less, and chance gathers fewer votes too.
_FEWEST_VOTES, _FEWER_PER_BIT = 2.0, 0.27
_MOST_CANDIDATES = 4

_MOST_PICTURES = 2**26
# By a ballot's last 12 bits: its direction is the turn, and its length the weight.
_VOTES = np.outer(
    np.exp(1j * np.pi * np.arange(256) / 128), np.minimum((np.arange(16) + 0.5) / 12, 1)
).ravel()
_HIT = np.dtype([("asker", "<u4"), ("found", "<u4"), ("promise", "<f4")])


def candidate_pairs(
    store: Store, group_of: Mapping[str, str], asking: Set[str], *, keypoints: bool
) -> list[Pair]:
    """Pairs of one of `asking` and a picture of another group, the most promising first."""
    read, ask = (store.keypoints, _by_keypoints) if keypoints else (store.signatures, _by_signature)
    shelf = open_shelf(store, sorted(group_of), read)
    # Each batch's answer is kept under the whole question, so that a kill loses only one.
    method, hits = f"{METHOD}/{read.__name__}-hits/{digest(shelf.keys)}", []
    numbers = [n for n, key in enumerate(shelf.keys) if key in asking]
    # A large index outgrows the processor's cache, unless as many more codes share each visit.
    for batch in batches(numbers, "Searching", BATCH << shelf.index.growth):
        answer = store.cache.get(method, digest(batch))
        if answer is None:
            parts = batches(batch, size=math.ceil(len(batch) / cpu_count()))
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
    farthest = _SIGNATURE_DISTANCE - _CLOSER_PER_BIT * index.growth
    found = [np.empty((3, 0), np.int64)]
    for rows, distances, ids in index.search(
        codes["code"], codes["uncertain"], _SIGNATURE_NEIGHBOURS, flips=4
    ):
        askers = np.broadcast_to(owners[rows, None], ids.shape)
        near = (distances <= farthest) & (ids >> 8 != askers)
        found.append(
            np.array((askers[near], ids[near] >> 8, _SIGNATURE_DISTANCE - distances[near]))
        )
    askers, others, closeness = np.hstack(found)
    return _best(askers, others, closeness, _MOST_CANDIDATES)


def _by_keypoints(index: CodeIndex, numbers: Sequence[int], records: Sequence[Array]) -> Array:
    """Each keypoint votes for the pictures with one like it, and for the turn between the two."""
    owners, codes = joined(numbers, records)
    found = []
    for mirror, sign in ((np.uint32(0), 1), (MIRROR, -1)):
        angles = sign * codes["angle"].astype(np.int16)
        answers = index.search(
            codes["code"] ^ mirror, codes["uncertain"], _KEYPOINT_NEIGHBOURS, flips=2
        )
        parts = (_ballots(owners[rows], angles[rows], *nearest) for rows, *nearest in answers)
        pairs, votes = _count(np.concatenate([np.empty(0, np.uint64), *parts]))
        enough = votes > _FEWEST_VOTES - _FEWER_PER_BIT * index.growth
        found.append((*np.divmod(pairs[enough].astype(np.int64), _MOST_PICTURES), votes[enough]))
    askers, others, votes = map(np.concatenate, zip(*found, strict=True))
    return _best(askers, others, votes, 3 * _MOST_CANDIDATES)


def _ballots(askers: Array, angles: Array, distances: Array, ids: Array) -> Array:
    """Each match as one integer, which sorts far quicker than a record.

    From the top: the asker, the picture found, 8 bits for the turn and 4 for the weight.
    """
    askers, others = askers[:, None], ids >> 8
    # A match counts by how far it stands out: the letters of a shared watermark hardly do.
    lead = np.minimum(distances[:, -1:], _KEYPOINT_DISTANCE) - distances
    turns = (ids - angles[:, None]) & 255
    ballots = (askers * _MOST_PICTURES + others) << 12 | turns << 4 | np.minimum(lead, 15)
    return ballots[(distances < _KEYPOINT_DISTANCE) & (others != askers)].view(np.uint64)


def _count(ballots: Array) -> tuple[Array, Array]:
    """The pairs, and their votes: those for opposite turns cancel."""
    ballots.sort()
    pairs = ballots >> 12
    # A lone ballot is at most one vote, which is never enough.
    repeats = np.flatnonzero(pairs[1:] == pairs[:-1])
    shared = np.zeros(len(pairs), bool)
    shared[repeats] = shared[repeats + 1] = True
    pairs, starts = np.unique(pairs[shared], return_index=True)
    return pairs, np.abs(np.add.reduceat(_VOTES[ballots[shared] & 4095], starts))


def _best(askers: Array, found: Array, scores: Array, most: int) -> Array:
    """Each asker's most promising pictures, once each, as records of `_HIT`."""
    order = np.lexsort((found, -scores, askers))
    _, firsts = np.unique((askers << 32 | found)[order], return_index=True)
    order = order[np.sort(firsts)]
    ranks = np.arange(len(order)) - askers[order].searchsorted(askers[order])
    order = order[ranks < most]
    return np.rec.fromarrays((askers[order], found[order], scores[order]), dtype=_HIT)
