"""Grouped, stratified splits and folds."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from birds.core.errors import RequestError
from birds.split.rebalance import rebalance
from birds.split.rules import TEST, TRAIN, VAL
from birds.split.tally import Shape, Tally

DEFAULT_SHARES = {TRAIN: 0.70, VAL: 0.15, TEST: 0.15}


@dataclass(frozen=True)
class Split:
    splits: list[str]  # For each image, in the order given.
    of_group: dict[Any, str]
    too_small: list[Any]  # The classes that some split has no image of.


@dataclass(frozen=True)
class Folds:
    folds: list[int]  # For each image, the fold that holds it out.
    too_small: list[Any]  # The classes that some fold has no image of.


def split_groups(
    labels: Sequence[Hashable],
    groups: Sequence[Hashable],
    shares: Mapping[str, float] = DEFAULT_SHARES,
    *,
    seed: int = 0,
    fixed: Mapping[Any, str] | None = None,
    allowed: Mapping[Any, Collection[str]] | None = None,
) -> Split:
    """Give each group one split, so that each class is shared out as `shares` asks.

    No group is divided, and the order of the images does not matter. Each class comes within
    two points of each share where the sizes of its groups allow. Groups in `fixed` (such as an
    earlier result's `of_group`) stay put, and new groups fill up around them. `allowed` limits
    a group to some of the splits.

    >>> split_groups(["cat"] * 4, [1, 1, 2, 3], {"train": 2, "val": 1, "test": 1}).splits[:2]
    ['train', 'train']
    """
    if len(labels) != len(groups):
        raise RequestError(f"Got {len(labels)} labels and {len(groups)} groups. Give one of each.")
    shares = _normalised(shares)
    limits = {**(allowed or {}), **{group: (split,) for group, split in (fixed or {}).items()}}
    shapes = _shapes(labels, groups, limits, shares, seed)
    tally = Tally(shapes.values(), shares)
    split_of = {}
    for name, shape in shapes.items():
        split_of[name] = tally.neediest(shape)
        tally.add(shape, split_of[name])
    rebalance(shapes, split_of, tally)
    splits = [split_of[str(group)] for group in groups]
    too_small = sorted((label for label in set(labels) if tally.empty_splits(str(label))), key=str)
    return Split(splits, dict(zip(groups, splits, strict=True)), too_small)


def group_folds(
    labels: Sequence[Hashable], groups: Sequence[Hashable], k: int = 5, *, seed: int = 0
) -> Folds:
    """Grouped, stratified k-fold, with the guarantees of `split_groups`."""
    if not 2 <= k <= len(set(groups)):
        raise RequestError(
            f"Cannot make {k} folds of {len(set(groups))} groups. "
            "Use 2 or more, and no more folds than groups."
        )
    split = split_groups(labels, groups, {str(fold): 1 for fold in range(k)}, seed=seed)
    return Folds(list(map(int, split.splits)), split.too_small)


def seeded_rank(name: str, seed: int) -> bytes:
    """A sort key that shuffles, and keeps each name's place whatever else is in the list."""
    return hashlib.sha256(f"{seed}/{name}".encode(errors="backslashreplace")).digest()


def _normalised(shares: Mapping[str, float]) -> dict[str, float]:
    total = sum(shares.values())
    if not (0 < total < math.inf and min(shares.values()) >= 0):
        raise RequestError(f"Shares must be numbers from 0 up, not all 0. Got {dict(shares)}.")
    return {split: share / total for split, share in sorted(shares.items()) if share > 0}


def _shapes(
    labels: Sequence[Hashable],
    groups: Sequence[Hashable],
    limits: Mapping[Any, Collection[str]],
    shares: Mapping[str, float],
    seed: int,
) -> dict[str, Shape]:
    """Each group's shape, in the order of placing: those with no choice, then the largest."""
    members: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for label, group in zip(labels, groups, strict=True):
        members[group][str(label)] += 1
    shapes = {}
    for group, sizes in members.items():
        options = tuple(split for split in shares if split in limits.get(group, shares))
        if not options:
            raise RequestError(f"Group {group} is held to {limits[group]}, which has no share.")
        shapes[str(group)] = Shape(tuple(sorted(sizes.items())), options)

    def turn(name: str) -> tuple[int, int, bytes]:
        return len(shapes[name].options), -shapes[name].size, seeded_rank(name, seed)

    return {name: shapes[name] for name in sorted(shapes, key=turn)}
