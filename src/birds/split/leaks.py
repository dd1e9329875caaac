"""Counting leaks: held-out images whose group also has a member in another split."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from birds.split.rules import TRAIN, home_split


def leaked(splits: Sequence[str], groups: Sequence[Hashable]) -> list[bool]:
    """For each image, whether it leaks. An image whose split is empty is in no split."""
    homes: dict[Hashable, set[str]] = defaultdict(set)
    for split, group in zip(splits, groups, strict=True):
        if split:
            homes[group].add(home_split(split))
    return [
        split not in ("", TRAIN) and len(homes[group]) > 1
        for split, group in zip(splits, groups, strict=True)
    ]


def count_leaks(splits: Sequence[str], groups: Sequence[Hashable]) -> dict[str, int]:
    """The number of leaking images in each held-out split, zeros included."""
    counts = dict.fromkeys(sorted(set(splits) - {"", TRAIN}), 0)
    for split, leaks in zip(splits, leaked(splits, groups), strict=True):
        if leaks:
            counts[split] += 1
    return counts
