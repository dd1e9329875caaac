"""The four ways to split one set of augmented files. Pure functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from birds.split.rules import TEST, TRAIN, VAL
from birds.split.splitter import group_folds, seeded_rank, split_groups

FOLDS = 5
ASIDE = "aside"
UNUSED = ""
# The study's: a fifth for testing, then a fifth of the rest for validation.
SHARES = {TRAIN: 0.64, VAL: 0.16, TEST: 0.20}
FILE, PHOTO, GROUP = "file", "photo", "group"


@dataclass(frozen=True)
class Arm:
    """`test_by` and `val_by` name what is kept whole when each of the two is drawn."""

    name: str
    description: str
    test_by: str
    val_by: str


ARMS = (
    Arm("random-files", "Augment, then split files at random", FILE, FILE),
    Arm("study", "Test split first, validation from augmented files", PHOTO, FILE),
    Arm("siblings", "Variants kept together, web copies ignored", PHOTO, PHOTO),
    Arm("birds", "birds: whole groups", GROUP, GROUP),
)


@dataclass(frozen=True, slots=True)
class Item:
    """All that a split may know of a file."""

    label: int
    variant: str
    photo: int
    group: str


def plan_folds(items: Sequence[Item], folds: int, seed: int) -> list[dict[str, list[str]]]:
    """For each of the first `folds` rotations and each arm, the role of every item.

    All arms of a fold put the same groups aside and train on the same number of items. Every
    held-out set has each kind of variant in equal parts, as nearly as it can.
    """
    labels, groups = [item.label for item in items], [item.group for item in items]
    fold_of = group_folds(labels, groups, FOLDS, seed=seed).folds
    plans = []
    for fold in range(folds):
        pool = {at: item for at, item in enumerate(items) if fold_of[at] != fold}
        draw = FOLDS * seed + fold
        splits = _same_training_size({arm.name: _split(pool, arm, draw) for arm in ARMS}, draw)
        places = range(len(items))
        plans.append({arm: [one.get(at, ASIDE) for at in places] for arm, one in splits.items()})
    return plans


def _split(pool: Mapping[int, Item], arm: Arm, seed: int) -> dict[int, str]:
    roles = _draw(pool, arm.test_by, SHARES, seed)
    if arm.val_by == arm.test_by:
        return roles
    rest = {at: item for at, item in pool.items() if roles[at] != TEST}
    return roles | _draw(rest, arm.val_by, {TRAIN: SHARES[TRAIN], VAL: SHARES[VAL]}, seed)


def _draw(
    pool: Mapping[int, Item], unit: str, shares: Mapping[str, float], seed: int
) -> dict[int, str]:
    # Whole photos bring one variant of each kind; single files must be drawn kind by kind.
    strata = [(item.label, item.variant if unit == FILE else "") for item in pool.values()]
    units = [at if unit == FILE else getattr(item, unit) for at, item in pool.items()]
    return dict(zip(pool, split_groups(strata, units, shares, seed=seed).splits, strict=True))


def _same_training_size(splits: dict[str, dict[int, str]], seed: int) -> dict[str, dict[int, str]]:
    """Rounding leaves some arms a few more training files than others. Those go unused."""
    training = {
        arm: [at for at, role in roles.items() if role == TRAIN] for arm, roles in splits.items()
    }
    least = min(map(len, training.values()))
    for places in training.values():
        places.sort(key=lambda at: seeded_rank(f"spare/{at}", seed))
    return {arm: splits[arm] | dict.fromkeys(training[arm][least:], UNUSED) for arm in splits}
