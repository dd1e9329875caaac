"""From candidate pairs to links, looking at as few pairs as will settle the groups."""

import json
from collections import Counter
from collections.abc import Sequence

from birds.curate.copies.alignment import by_matches
from birds.curate.copies.evidence import COPY, Verdict
from birds.curate.copies.grouping import Grouping, Partition
from birds.curate.copies.sketch import Sketch
from birds.curate.copies.store import METHOD, Pair, Store, batches
from birds.curate.copies.verdicts import judge_by_frame, judge_by_keypoints

_HOPEFUL_WAVES = 2
_TRIES_PER_GROUP_PAIR = 3


def link(store: Store, grouping: Grouping, pairs: Sequence[Pair], *, keypoints: bool) -> None:
    """Judge the pairs, the most promising first, except those that others have joined already."""
    leader = grouping.copies.leader
    failed: list[Pair] = []
    waves = 0
    while pairs:
        tries = Counter(frozenset(map(leader, pair)) for pair in failed)
        hoped_for, in_wave = Partition(), set()
        wave: list[Pair] = []
        later: list[Pair] = []
        for pair in pairs:
            sides = frozenset(map(leader, pair))
            if len(sides) == 1 or tries[sides] >= _TRIES_PER_GROUP_PAIR:
                continue
            # At first, leave out a pair that would be joined if those before it held.
            needed = hoped_for.join(*sides) if waves < _HOPEFUL_WAVES else sides not in in_wave
            (wave if needed else later).append(pair)
            in_wave.add(sides)
        verdicts = _judge(store, wave, keypoints, "Comparing pictures")
        for pair in sorted(verdicts, key=lambda pair: -verdicts[pair].score):
            grouping.offer(pair, verdicts[pair])
        failed += [pair for pair in wave if leader(pair[0]) != leader(pair[1])]
        pairs, waves = later, waves + 1


def are_copies(store: Store, pair: Pair) -> bool:
    if _judge(store, [pair], keypoints=False):
        return True
    store.add_keypoints(pair)
    return any(verdict.kind == COPY for verdict in _judge(store, [pair], keypoints=True).values())


def _judge(
    store: Store, pairs: Sequence[Pair], keypoints: bool, description: str | None = None
) -> dict[Pair, Verdict]:
    """The verdicts on those pairs that are related at all."""
    method = f"{METHOD}/{'spot' if keypoints else 'frame'}-verdict"
    stored = {pair: store.cache.get(method, "".join(pair)) for pair in pairs}
    for batch in batches([pair for pair in pairs if stored[pair] is None], description):
        cases = [
            (list(map(store.packed_sketch, pair)), list(map(store.keypoints, pair * keypoints)))
            for pair in batch
        ]
        judged = dict(zip(batch, store.workers.map(_judge_case, cases), strict=True))
        store.cache.put(method, (("".join(pair), value) for pair, value in judged.items()))
        stored.update(judged)
    return {pair: Verdict(*json.loads(value)) for pair, value in stored.items() if value}


def _judge_case(case: tuple[list[bytes], list]) -> bytes:
    packed, keypoints = case
    if not keypoints:
        verdict = judge_by_frame(*map(Sketch.unpack, packed))
    elif transforms := list(by_matches(*keypoints)):
        first, second = map(Sketch.unpack, packed)
        verdict = judge_by_keypoints(first, second, transforms)
    else:
        verdict = None
    return json.dumps(verdict).encode() if verdict else b""
