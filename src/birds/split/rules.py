"""Which split wins when one group is claimed by several."""

from collections.abc import Iterable

TRAIN, VAL, TEST, SHOWCASE = "train", "val", "test", "showcase"
SPLITS = (TRAIN, VAL, TEST)


def home_split(split: str) -> str:
    """The showcase is part of the test set."""
    return TEST if split == SHOWCASE else split


def lasting_winner(splits: Iterable[str]) -> str:
    """Among assignments in use: training first, since a model may have learnt from it already."""
    return min(map(home_split, splits), key=SPLITS.index)


def imported_winner(splits: Iterable[str]) -> str:
    """Among the splits that an import brings: test first, to keep the published test set."""
    return max(map(home_split, splits), key=SPLITS.index)
