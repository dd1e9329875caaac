"""The pairs of pictures that are worth a close look."""

from collections.abc import Callable, Sequence, Set

import numpy as np

from birds.core.parallel import parallel_map
from birds.curate.copies.index import CodeIndex
from birds.curate.copies.keypoints import KEYPOINT, MIRROR
from birds.curate.copies.sketch import Array
from birds.curate.copies.store import Pair, batches

_SIGNATURE_DISTANCE = 36
_SIGNATURE_NEIGHBOURS = 6
_KEYPOINT_DISTANCE = 30
_KEYPOINT_NEIGHBOURS = 8
_FEWEST_VOTES = 2.0
_MOST_CANDIDATES = 4
_ASKED_AT_ONCE = 32

# The number of the picture that asked, the number of the one found, and how promising they are.
Candidates = tuple[Array, Array, Array]


def candidate_pairs(
    keys: Sequence[str],
    asking: Set[str],
    read: Callable[[str], Array],
    ask: Callable[[CodeIndex, Sequence[int], Sequence[Array]], Candidates],
    group_of: Callable[[str], str],
) -> list[Pair]:
    """Pairs of one of `asking` and one of the sorted `keys`, the most promising first.

    Pictures that are in one group already take no place from the others.
    """
    if not asking:
        return []
    sample = keys[:: len(keys) // 64 + 1]
    index = CodeIndex(len(keys) * sum(len(read(key)) for key in sample) // len(sample))
    for numbers in batches(range(len(keys))):
        _file_codes(index, numbers, [read(keys[number]) for number in numbers])
    found: list[Candidates] = []
    for batch in batches([n for n, key in enumerate(keys) if key in asking], "Searching"):
        parts = [
            batch[start : start + _ASKED_AT_ONCE] for start in range(0, len(batch), _ASKED_AT_ONCE)
        ]
        questions = [(part, [read(keys[number]) for number in part]) for part in parts]
        found += parallel_map(lambda question: ask(index, *question), questions, chunk=1)
    askers, others, scores = map(np.concatenate, zip(*found, strict=True))
    groups = np.unique([group_of(key) for key in keys], return_inverse=True)[1]
    new = groups[askers] != groups[others]
    askers, others, scores = _best(askers[new], others[new], scores[new], _MOST_CANDIDATES)
    ends = np.sort((askers, others), axis=0)
    ranked = ends.T[np.lexsort((*ends, -scores))].tolist()
    return list(dict.fromkeys((keys[lesser], keys[greater]) for lesser, greater in ranked))


def _file_codes(index: CodeIndex, numbers: Sequence[int], records: Sequence[Array]) -> None:
    """An entry's id is its picture's number and, in the last byte, its angle if it has one."""
    owners, joined = _joined(numbers, records)
    angles = joined["angle"] if joined.dtype == KEYPOINT else 0
    index.add(joined["code"], owners << 8 | angles)


def by_signature(index: CodeIndex, numbers: Sequence[int], records: Sequence[Array]) -> Candidates:
    owners, joined = _joined(numbers, records)
    owners, joined = owners[joined["asks"]], joined[joined["asks"]]
    distances, ids = index.search(
        joined["code"], joined["uncertain"], _SIGNATURE_NEIGHBOURS, extra_flips=2
    )
    rows, columns = np.nonzero((distances <= _SIGNATURE_DISTANCE) & (ids >> 8 != owners[:, None]))
    closeness = _SIGNATURE_DISTANCE - distances[rows, columns]
    return _best(owners[rows], ids[rows, columns] >> 8, closeness, _MOST_CANDIDATES)


def by_keypoints(index: CodeIndex, numbers: Sequence[int], records: Sequence[Array]) -> Candidates:
    """Each keypoint votes for the pictures with one like it, and for the turn between the two."""
    owners, joined = _joined(numbers, records)
    found = []
    for mirror, sign in ((np.uint32(0), 1), (MIRROR, -1)):
        codes = joined["code"] ^ mirror
        distances, ids = index.search(codes, joined["uncertain"], _KEYPOINT_NEIGHBOURS)
        rows, columns = np.nonzero((distances < _KEYPOINT_DISTANCE) & (ids >> 8 != owners[:, None]))
        # A match counts by how far it stands out: the letters of a shared watermark hardly do.
        usual = np.minimum(distances[rows, -1], _KEYPOINT_DISTANCE)
        weights = np.minimum((usual - distances[rows, columns] + 0.5) / 12, 1)
        hits = ids[rows, columns]
        turns = (hits & 255) - sign * joined["angle"][rows].astype(int)
        pairs, pair_of = np.unique(owners[rows] << 32 | hits >> 8, return_inverse=True)
        across, along = (
            np.bincount(pair_of, weights * part(turns * np.pi / 128), len(pairs))
            for part in (np.cos, np.sin)
        )
        votes = np.hypot(across, along)
        enough = votes > _FEWEST_VOTES
        found.append((pairs[enough] >> 32, pairs[enough] & 0xFFFFFFFF, votes[enough]))
    askers, others, votes = map(np.concatenate, zip(*found, strict=True))
    return _best(askers, others, votes, 4 * _MOST_CANDIDATES)


def _joined(numbers: Sequence[int], records: Sequence[Array]) -> tuple[Array, Array]:
    owners = np.repeat(np.array(numbers, np.int64), [len(part) for part in records])
    return owners, np.frombuffer(b"".join(records), records[0].dtype)


def _best(askers: Array, found: Array, scores: Array, most: int) -> Candidates:
    """Each asker's most promising pictures, once each."""
    order = np.lexsort((found, -scores, askers))
    _, firsts = np.unique((askers << 32 | found)[order], return_index=True)
    order = order[np.sort(firsts)]
    ranks = np.arange(len(order)) - askers[order].searchsorted(askers[order])
    order = order[ranks < most]
    return askers[order], found[order], scores[order]
