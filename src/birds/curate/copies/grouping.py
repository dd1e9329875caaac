"""Joining links into groups, without letting one link join what does not belong together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import nlargest
from itertools import cycle

from birds.curate.copies.evidence import COPY, SCENE, Verdict
from birds.curate.copies.store import Grade, Pair

_FAINT = 0.25
_LARGE_GROUP = 32
_LARGE_SCENE = 16


class Partition:
    """Disjoint sets that can list their members. A picture is alone until it is joined."""

    def __init__(self) -> None:
        self._members: dict[str, list[str]] = {}

    def members(self, key: str) -> list[str]:
        return self._members.get(key) or [key]

    def leader(self, key: str) -> str:
        members = self._members.get(key)
        return members[0] if members else key

    def join(self, first: str, second: str) -> bool:
        """False if they were together already."""
        if self.leader(first) == self.leader(second):
            return False
        larger, smaller = sorted((self.members(first), self.members(second)), key=len, reverse=True)
        larger += smaller
        self._members.update(dict.fromkeys((larger[0], *smaller), larger))
        return True

    def names(self, keys: Iterable[str]) -> dict[str, str]:
        """The least member of each one's set."""
        least: dict[str, str] = {}
        return {key: least.setdefault(self.leader(key), key) for key in sorted(keys)}


class Grouping:
    def __init__(
        self, grades: Mapping[str, Grade], apart: Iterable[Pair], are_copies: Callable[[Pair], bool]
    ) -> None:
        self.copies = Partition()
        self.links: dict[Pair, Verdict] = {}
        self._grades = grades
        self._are_copies = are_copies
        self._apart = list(apart)
        self._parts_shown: dict[str, list[Sequence[float]]] = defaultdict(list)
        self._enclosed: set[str] = set()

    def accept(self, pair: Pair, verdict: Verdict) -> None:
        self.links[pair] = verdict
        if verdict.kind == COPY:
            self.copies.join(*pair)
            self._enclosed.update(_enclosed(pair, verdict))
            for key, region in zip(pair, verdict.regions, strict=True):
                if _overlap(region, region) < 0.7:
                    self._parts_shown[key].append(region)

    def offer(self, pair: Pair, verdict: Verdict) -> None:
        """Accept the link as it is, as a mere scene, or not at all."""
        if self.copies.leader(pair[0]) == self.copies.leader(pair[1]):
            return
        if verdict.kind == COPY:
            if self._hangs_on_faint_picture(pair) or self._hangs_on_logo(pair, verdict):
                return
            if self._joins_collage(pair, verdict):
                self._apart.append(pair)
            if self._kept_apart(pair) or not self._confirmed(pair):
                verdict = verdict._replace(kind=SCENE, edits=[])
        self.accept(pair, verdict)

    def scenes(self) -> tuple[Partition, dict[Pair, Verdict]]:
        """The coarser sets, and the links that made both kinds. Large sets need two links."""
        scenes, seen = Partition(), set()
        used = {pair: verdict for pair, verdict in self.links.items() if verdict.kind == COPY}
        for pair in used:
            scenes.join(*pair)
        for pair in sorted(self.links, key=lambda pair: (-self.links[pair].score, pair)):
            sides = frozenset(map(scenes.leader, pair))
            small = min(len(scenes.members(key)) for key in pair) <= _LARGE_SCENE
            if (small or sides in seen) and scenes.join(*pair):
                used[pair] = self.links[pair]
            seen.add(sides)
        return scenes, used

    def _hangs_on_faint_picture(self, pair: Pair) -> bool:
        """What is left of a washed-out picture may fit several photos, so it gets one only."""
        faintest = min(self._grades[key].unclipped for key in pair)
        return faintest < _FAINT and all(
            any(self._grades[member].unclipped > 2 * faintest + 0.02 for member in members)
            for members in map(self.copies.members, pair)
        )

    def _hangs_on_logo(self, pair: Pair, verdict: Verdict) -> bool:
        """A picture that is a small part of several others is a logo, so it too gets one only."""
        groups = map(self.copies.members, _enclosed(pair, verdict))
        return any(not self._enclosed.isdisjoint(members) for members in groups)

    def _joins_collage(self, pair: Pair, verdict: Verdict) -> bool:
        """Whether another picture has matched a different part of one of the two."""
        return any(
            _overlap(region, other) < 0.15 * min(_overlap(region, region), _overlap(other, other))
            for key, region in zip(pair, verdict.regions, strict=True)
            for other in self._parts_shown.get(key, ())
        )

    def _kept_apart(self, pair: Pair) -> bool:
        leader = self.copies.leader
        sides = {leader(pair[0]), leader(pair[1])}
        return any(leader(a) in sides and {leader(a), leader(b)} == sides for a, b in self._apart)

    def _confirmed(self, pair: Pair) -> bool:
        """A large group grows only if its best pictures agree: a film drifts frame by frame."""
        groups = [self.copies.members(key) for key in pair]
        if sum(map(len, groups)) <= _LARGE_GROUP:
            return True
        if min(map(len, groups)) > 3:
            groups = [[member for member in group if member not in pair] for group in groups]
        best = (
            nlargest(3, group[: 2 * _LARGE_GROUP], lambda key: (self._grades[key].quality, key))
            for group in groups
        )
        ours, theirs = map(cycle, best)
        witnesses = ((min(keys), max(keys)) for keys in zip(ours, theirs, strict=False))
        agree = (witness == pair or self._are_copies(witness) for witness in witnesses)
        return next(agree) or (next(agree) and next(agree))


def _enclosed(pair: Pair, verdict: Verdict) -> list[str]:
    """The one of the two, if either, that is a small part of the other."""
    ours, theirs = (_overlap(region, region) for region in verdict.regions)
    return [pair[int(ours < theirs)]] if 4 * min(ours, theirs) < max(ours, theirs) else []


def _overlap(box: Sequence[float], other: Sequence[float]) -> float:
    across, down = (min(box[at + 2], other[at + 2]) - max(box[at], other[at]) for at in (0, 1))
    return max(across, 0) * max(down, 0)
